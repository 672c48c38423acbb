import json

import numpy as np
import pyogrio
import pytest
import xarray as xr
from helpers import db, read, write
from scipy import ndimage
from typer.testing import CliRunner

from fieldwise import FieldwiseError, find_water
from fieldwise.cli import app
from fieldwise.noise import speckle

ROWS, COLS = np.indices((192, 192))
LAKE, FLOOD = np.hypot(ROWS - 50, COLS - 60) < 35, (ROWS > 120) & (COLS > 70)


def scene(rng, wet, land=-16.0, water=-27.0):
    """VV and VH, from which thermal noise was subtracted."""
    texture = 30 * ndimage.gaussian_filter(rng.standard_normal(wet.shape), 7)
    clean = 10 ** (np.where(wet, water, land + texture) / 10) * np.reshape([4.5, 1], (2, 1, 1))
    return (clean + 0.003) * [speckle.simulate(wet.shape, 5, 0.4, rng=rng) for _ in range(2)] - 0.003


def test_a_lake_is_found_in_any_units_and_bands(rng):
    image = np.maximum(scene(rng, LAKE), 1e-5)
    water = find_water(image)
    assert water.polarisation == "VH" and np.sum(water.mask != LAKE) < 0.07 * LAKE.sum()
    assert np.mean(np.square(water.probability - LAKE)) < 0.005
    for other in (find_water(db(image)), find_water(image[::-1]), find_water(image[1])):
        assert np.mean(other.mask != water.mask) < 1e-4
    for units in ("amplitude", None):
        assert np.mean(find_water(np.sqrt(image), units=units).mask != water.mask) < 1e-4
    for other in (find_water(image[0]), find_water(image, polarisation="vv")):
        assert other.polarisation == "VV" and np.sum(other.mask != LAKE) < 0.1 * LAKE.sum()


def test_a_thin_river_is_found_and_a_dark_field_leaves_no_specks(rng):
    river = abs(COLS - 60) <= 1
    found = find_water(scene(rng, river, land=np.where(COLS > 120, -19.5, -15))).mask
    assert found[river].mean() > 0.9
    assert ndimage.label(found)[1] <= 3


@pytest.mark.parametrize("land", [-13, -16, -18])
def test_dry_land_stays_dry(rng, land):
    assert find_water(scene(rng, ROWS < 0, land)).mask.mean() < 0.005


@pytest.mark.parametrize("level", [-32, -27, -24])
def test_a_sea_is_all_water_whether_calm_or_rough(rng, level):
    assert find_water(scene(rng, ROWS >= 0, water=level)).mask.mean() > 0.97


def test_the_threshold_follows_the_land(rng):
    """The same faint hollow is likelier to be water amid bright land than amid dark."""
    hollows = (abs(ROWS - 96) < 8) & (abs(COLS % 96 - 48) < 8)
    probability = find_water(scene(rng, hollows, np.where(COLS < 96, -13, -19.5), -21.5)).probability
    assert probability[92:100, 44:52].mean() > 0.5 > probability[92:100, 140:148].mean()


def test_a_field_near_the_threshold_does_not_break_into_specks(rng):
    image = scene(rng, (ROWS > 60) & (COLS > 60), water=-20.3)
    assert ndimage.label(find_water(image).mask)[1] <= 5


def test_a_sea_in_an_unnamed_band_is_not_taken_for_land(rng):
    sea = scene(rng, ROWS >= 0)[0]
    with pytest.raises(FieldwiseError, match="give its polarisation"):
        find_water(sea)
    assert find_water(sea, polarisation="VV").mask.mean() > 0.97


def test_tiles_and_chunks_change_nothing_and_a_fringe_is_missing(rng):
    image = scene(rng, LAKE | FLOOD)
    image[:, :, :6], image[:, 100:104] = 0, np.nan
    image[:, :, 6:18] *= 1e-4
    whole = find_water(image)
    assert np.isnan(whole.probability[:, :18]).all() and np.isfinite(whole.probability[:100, 20:]).all()
    assert not whole.mask[110:, :60].any()
    lazy = find_water(xr.DataArray(image, dims=("band", "y", "x")).chunk(64), tile=64)
    assert lazy.mask.chunks and lazy.summary.areas.pixels[1] == pytest.approx(whole.mask.sum(), abs=5)
    np.testing.assert_allclose(lazy.probability, whole.probability, atol=0.02)


def test_the_command_tells_a_flood_from_a_lake_and_writes_what_the_result_does(tmp_path, rng):
    now = str(write(tmp_path / "now.tif", scene(rng, LAKE | FLOOD).astype("f4")))
    before = str(write(tmp_path / "before_vh.tif", db(np.maximum(scene(rng, LAKE)[1], 1e-5)).astype("f4")))
    done = CliRunner().invoke(app, ["water", now, str(tmp_path / "out.tif"), "--before", before, "--json"])
    water, told = find_water(now, before=before), json.loads(done.stdout)
    assert np.sum(water.flood != FLOOD) < 0.04 * FLOOD.sum() and " ha are flood" in done.stderr
    assert told["hectares"] == pytest.approx(water.hectares) == pytest.approx(water.mask.sum() / 100)
    assert told["flood_hectares"] == pytest.approx(water.flood.sum() / 100)
    for name in ("saved.tif", "saved.gpkg"):
        water.save(tmp_path / name, probability=tmp_path / f"{name}.tif")
    for name in ("out.tif", "saved.tif"):
        assert np.array_equal(read(tmp_path / name), 1 + water.mask + water.flood)
    np.testing.assert_allclose(read(tmp_path / "saved.gpkg.tif"), water.probability, atol=1e-6)
    _, kind, pixels, _, _ = pyogrio.raw.read(tmp_path / "saved.gpkg")[3]
    assert (pixels.sum(), pixels[kind == "flood"].sum()) == (water.mask.sum(), water.flood.sum())
    assert "flood" in water.plot().axes[1].get_title()
    with pytest.raises(FieldwiseError, match="input"):
        water.save(before, overwrite=True)


def test_names_choose_the_band_and_what_cannot_be_read_is_refused(rng):
    image = scene(rng, LAKE)
    named = xr.DataArray([image[0] / image[1], *image], {"band": ["hh/hv", "Sigma0_HH", "hv"]}, ("band", "y", "x"))
    assert find_water(named).polarisation == "HV"
    for wrong, options, words in (
        (1e4 * image, {}, "calibrated"),
        (named.values, {}, "none is named"),
        (named, {"polarisation": "VV"}, "no VV band"),
        (image[1], {"before": image[0]}, "in common"),
    ):
        with pytest.raises(FieldwiseError, match=words):
            find_water(wrong, **options)
