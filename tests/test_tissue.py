import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from helpers import mat, read, training_squares
from scipy import ndimage
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.models.elastic_net import ElasticNet
from fieldwise.tasks.lighting.exposure import contrast
from fieldwise.tasks.tissue import study
from fieldwise.tasks.tissue.estimates import Estimate, pooled
from fieldwise.tasks.tissue.result import Measurement, Tissue

HOSTILE = "=<img src=x onerror=alert(1)>"


def micrograph(rng, share, side=192):
    """A mat that bright tissue partly covers, under a lamp of its own. Also the mask of each class."""
    image, bare = mat(rng, side, 10, rng.uniform(0, 180, 12))
    field = ndimage.gaussian_filter(rng.normal(size=image.shape), 12)
    grown = field < np.quantile(field, share) if share else np.zeros(image.shape, bool)
    lit = np.where(grown, rng.poisson(170, image.shape), image) * np.geomspace(1, rng.uniform(0.7, 1.4), side)
    return lit * rng.uniform(50, 100), {
        "fibres": (bare < 0.5) & ~grown,
        "pores": (bare >= 0.5) & ~grown,
        HOSTILE: grown,
    }


def test_the_whole_job_follows_growth_and_pools_views(rng, tmp_path):
    truths, out = {}, tmp_path / "out"
    for folder in ("images", "areas"):
        (tmp_path / folder).mkdir()
    for name, share in (("week0", 0), ("week10_view1", 0.45), ("week10_view2", 0.55), ("week2", 0.2)):
        image, truths[name] = micrograph(rng, share)
        tifffile.imwrite(tmp_path / "images" / f"{name}.tif", image.astype("u2"))
    for name in ("week0", "week2"):  # The first has no tissue, so the files number their classes differently.
        (tmp_path / "areas" / f"{name}.geojson").write_text(training_squares(rng, truths[name]))
    arguments = ["tissue", str(tmp_path / "images"), str(out), "--training", str(tmp_path / "areas")]
    done = CliRunner().invoke(app, [*arguments, "--pixel-size", "0.5", "--json"], catch_exceptions=False)
    found = json.loads(done.stdout)
    for row in found["images"]:
        if row["unit"] == "share":
            assert row["value"] == pytest.approx(truths[row["name"]][row["quantity"]].mean(), abs=0.04)
        elif row["quantity"] == "fibre diameter":
            assert (row["value"], row["unit"]) == (pytest.approx(5, rel=0.1), "µm")
    growth = [row for row in found["trend"] if row["quantity"] == HOSTILE]
    assert [(row["time"], row["images"]) for row in growth] == [("week 0", 1), ("week 2", 1), ("week 10", 2)]
    assert growth[2]["value"] == pytest.approx(0.5, abs=0.03) and growth[2]["error"] > 0.04
    assert f"'{HOSTILE}" in {
        row["quantity"] for row in csv.DictReader((out / "trend.csv").read_text("utf-8").splitlines())
    }
    page = (out / "report.html").read_text("utf-8")
    assert "<img src=x" not in page and page.count("<svg") == 2 and page.count("data:image/webp") == 12
    assert read(out / "week2.colours.png").shape == (3, 192, 192) and read(out / "week2.classes.tif").all()
    with pytest.raises(fw.OutputExistsError):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["a_Day_3", "a-14days", "b_d7"], ["day 3", "day 7", "day 14"]),
        (["W2_45deg", "week 1"], ["week 1", "week 2"]),
        (["x_2026-03-08", "x_2026-03-01"], ["2026-03-01", "2026-03-08"]),
        (["wound2", "slide_d_4"], ["", ""]),
    ],
)
def test_times_are_read_from_names(names, times):
    assert [shot.time for shot in study.shots([f"{name}.tif" for name in names], None, [], Path("out"))] == times


@pytest.mark.parametrize("text", [None, "14\n3", "\ufeffday\r\n14.0\r\n\r\n3  # the control\r\n"])
def test_given_days_order_the_images(tmp_path, text):
    (tmp_path / "days.csv").write_bytes((text or "").encode())
    found = study.shots(["a.tif", "b.tif"], tmp_path / "days.csv" if text else "14,3", [], Path("out"))
    assert [(shot.name, shot.time) for shot in found] == [("b", "day 3"), ("a", "day 14")]


def test_a_file_of_dates_in_digits_alone_is_not_taken_for_days(tmp_path):
    (tmp_path / "dates.txt").write_text("20260308\n20260301\n")
    found = study.shots(["a.tif", "b.tif"], str(tmp_path / "dates.txt"), [], Path("out"))
    assert [(shot.time, shot.day) for shot in found] == [("2026-03-01", 0), ("2026-03-08", 7)]


def test_the_trend_is_drawn_with_its_errors(tmp_path):
    trend = tuple(Measurement("", "", day, 1, {"$^^$": Estimate(day / 20, 0.01)}, {}) for day in (2, 14))
    (figure := Tissue(trend, trend, "pixels", ()).plot()).savefig(tmp_path / "trend.png")
    (bars,) = figure.axes[0].collections
    np.testing.assert_allclose(bars.get_segments(), [[[2, 9], [2, 11]], [[14, 69], [14, 71]]])


def test_names_give_samples_and_the_owners_of_areas():
    paths = ["rat1_week1_tilt-30.tif", "rat1_week1_view2.tif", "rat2_week1.tif", "rat2_week10.tif"]
    shots = study.shots(paths, None, [], Path("out"))
    assert [shot.sample for shot in shots] == ["rat1_week1", "rat1_week1", "rat2_week1", "rat2_week10"]
    assert list(study.drawn_on(shots, "rat2_week10_areas.geojson")) == shots[3:]
    assert list(study.drawn_on(shots, "areas.geojson")) == shots[:1]
    with pytest.raises(fw.InputError, match="name it after"):
        study.drawn_on(shots, ["a.geojson", "b.geojson"])
    with pytest.raises(fw.InputError, match="has none"):
        study.shots(["week1.tif", "control.tif"], None, [], Path("out"))


def test_pooling_averages_away_scatter_but_not_the_methods_error():
    assert pooled([Estimate(v, 0.1) for v in (1, 2, 3)])[:2] == pytest.approx((2, 3**-0.5))
    assert pooled([Estimate(1, 0.5, 0.3)] * 4).error == pytest.approx(np.hypot(0.3, 0.4 / 2))
    assert pooled([Estimate(np.nan, np.nan), Estimate(1, 0.1)])[:2] == (1, 0.1)


def test_the_net_follows_a_curved_sheet_where_a_plane_cannot(rng):
    u, v = rng.uniform(-1, 1, (2, 3000))
    points = np.column_stack([2 * u, v, 0.8 * u**2])
    net = ElasticNet.fit(points)
    place = net.places(points)
    assert net.residual < 0.7 * np.linalg.eigvalsh(np.cov(points.T))[0]
    assert min(abs(np.corrcoef(place.T, [u, v]).diagonal(2))) > 0.95


def test_one_net_gives_a_texture_one_colour_throughout_a_series(rng, tmp_path):
    first, second = (100 + rng.normal(0, np.where(np.arange(160) < edge, 2, 20), (96, 160)) for edge in (50, 110))
    second[:10, :10] = np.nan
    net = fw.ElasticMap.fit(first, second)
    one, other = net.colour(first), net.colour(second, tile=64)
    (smooth, rough), (also_smooth, also_rough) = (
        [each.place[:, 20:, part].mean(axis=(1, 2)) for part in (np.s_[:30], np.s_[130:])] for each in (one, other)
    )
    assert max(np.linalg.norm([smooth - also_smooth, rough - also_rough], axis=1)) < 0.2 * np.linalg.norm(
        smooth - rough
    )
    np.testing.assert_array_equal(np.isnan(other.image[0]), np.isnan(second))
    one.save(tmp_path / "colours.png", place=tmp_path / "place.tif")
    np.testing.assert_allclose(read(tmp_path / "colours.png"), one.image, atol=1)


@pytest.mark.parametrize(("share", "depth"), [(0, 1), (0.6, 1), (0, 0.7), (0.6, 1.4)])
def test_a_deeper_stain_is_told_from_growth(rng, share, depth):
    def logs(share):
        masks, densities = micrograph(rng, share)[1].values(), [[0.06, 0.6, 0.13], [0.02] * 3, [0.8, 0.95, 0.38]]
        return -np.tensordot(densities, np.array([*masks]) * rng.gamma(30, 1 / 30, (192, 192)), (0, 0))

    assert contrast(depth * logs(share) + 0.4, logs(0.2)) == pytest.approx(1 / depth, rel=0.1)
