import json
import pickle

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import xarray as xr
from helpers import FROM_INTENSITY, GRID, picture, radar, read, write
from rasterio import features
from scipy import ndimage
from sentinel1 import Pass, write_product
from typer.testing import CliRunner

from fieldwise import FieldwiseError, detect_change, detect_change_file, find_water
from fieldwise.cli import app
from fieldwise.core.header import Header
from fieldwise.core.window import Window
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.noise import speckle
from fieldwise.tasks.change.detector import ChangeDetector
from fieldwise.tasks.change.result import change_outputs


def pair(rng, db, looks=4):
    clean, before = radar(rng, len(db), looks)
    return before, clean * 10 ** (db / 10) * speckle.simulate(clean.shape, looks, 0.4, rng=rng)


def steps(flood=-12.0, field=3.0):
    db = np.zeros((192, 192))
    db[20:70, 30:120], db[110:170, 90:160] = flood, field
    return db


def mistakes(change, db):
    """Wrong pixels, as a share of those that changed."""
    return np.sum(np.asarray(change.direction) != np.sign(db)) / np.count_nonzero(db)


def test_a_flood_hides_no_faint_change_and_probabilities_hold(rng):
    change = detect_change(*pair(rng, db := steps()))
    assert mistakes(change, db) < 0.07
    assert np.array_equal(change.mask, change.probability > 0.5)
    doubt = np.minimum(change.probability, 1 - change.probability)
    assert 0.4 < np.mean(change.mask != (db != 0)) / doubt.mean() < 2


@pytest.mark.parametrize("units", [("amplitude",) * 2, ("db", "db"), ("db", "intensity"), ("intensity", "amplitude")])
def test_units_and_calibration_do_not_matter(rng, units):
    before, after = pair(rng, steps())
    other = detect_change(FROM_INTENSITY[units[0]](before), FROM_INTENSITY[units[1]](3 * after))
    assert np.mean(other.direction != detect_change(before, after).direction) < 0.002


@pytest.mark.parametrize(
    ("looks", "correlation", "bands"), [(1, 0, 1), (1, 0.6, 1), (4, 0.7, 1), (20, 0.3, 1), (4, 0.5, 2)]
)
def test_speckle_alone_is_no_change(rng, looks, correlation, bands):
    noise = [speckle.simulate((192, 192), looks, correlation, rng=rng) for _ in range(2 * bands)]
    assert detect_change(*np.reshape(radar(rng, 192)[0] * noise, (2, bands, 192, 192))).mask.mean() < 1e-3


@pytest.mark.parametrize("bands", [1, 2])
def test_a_flood_over_most_of_the_scene_is_still_the_change(rng, bands):
    db = np.zeros((128, 128))
    db[:90] = -10
    assert mistakes(detect_change(*np.stack([pair(rng, db) for _ in range(bands)], axis=1)), db) < 0.02


def test_a_flood_stays_whole_where_it_darkens_the_ground_half_as_much(rng):
    db = steps(flood=-16, field=0)
    db[20:70, 90:120] = -8
    assert mistakes(detect_change(*pair(rng, db)), db) < 0.06


def test_a_faint_field_is_found_at_one_look(rng):
    db = np.zeros((320, 320))
    db[60:190, 100:220] = 3
    assert mistakes(detect_change(*pair(rng, db, looks=1)), db) < 0.25


def test_a_thin_strong_change_is_found(rng):
    db = np.zeros((128, 128))
    db[60:63], db[20:24, 20:24] = -12, 15
    assert mistakes(detect_change(*pair(rng, db)), db) < 0.15


def test_several_bands_under_other_light_and_a_shift(rng):
    ground = np.tensordot(rng.uniform(0.2, 1, (5, 3)), [picture(rng, 160) for _ in range(3)], 1)
    later = ndimage.shift(ground, (0, 0.4, -0.3), order=1, mode="nearest") * rng.uniform(0.7, 1.4, (5, 1, 1)) + 30
    before, after = (date + rng.normal(0, 3, ground.shape) for date in (ground, later))
    assert detect_change(before, after).mask.mean() < 1e-3
    truth = np.zeros((160, 160))
    truth[30:80, 40:100] = 1
    assert mistakes(detect_change(before, after + truth * np.reshape([30, 20, 0, -15, 10], (5, 1, 1))), truth) < 0.12


def test_a_copy_differs_only_where_it_was_edited(rng):
    truth = np.sign(steps())
    for image in (radar(rng, 192)[1], picture(rng, 192), np.full((192, 192), 5.0)):
        assert not detect_change(image, image).mask.any()
        assert mistakes(detect_change(image, image * 2**truth), truth) < 0.12


def test_tiles_and_chunks_change_nothing_and_gaps_stay_missing(rng):
    before, after = pair(rng, steps())
    before[40:50], after[:, :9] = np.nan, 0
    whole = detect_change(before, after)
    assert np.array_equal(np.isnan(whole.probability), np.isnan(before) | (after == 0))
    assert not whole.mask[40:50].any() and not whole.direction[40:50].any()
    lazy = detect_change(*(xr.DataArray(date, dims=("y", "x")).chunk(64) for date in (before, after)), tile=64)
    assert lazy.mask.chunks and lazy.mask.dims == ("y", "x")
    np.testing.assert_allclose(lazy.probability, whole.probability, atol=0.01)
    task = ChangeDetector.fit(np.stack([before, after])[:, None], np.zeros((1, 2)), whole.noise)
    assert pickle.loads(pickle.dumps(task)).mixture == task.mixture


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (np.ones((9, 8)), "differ in size"),
        (np.ones((2, 9, 9)), "1 and 2 bands"),
        (np.where(np.eye(9), 1, np.nan), "in common"),
    ],
)
def test_dates_that_do_not_match_are_refused(after, words):
    with pytest.raises(FieldwiseError, match=words):
        detect_change(np.where(np.eye(9), np.nan, 1), after)


@pytest.mark.parametrize("tile", [7, 16, 64])
def test_polygons_are_the_patches_whatever_the_tiles(tmp_path, rng, tile):
    field = ndimage.gaussian_filter(rng.standard_normal((50, 60)), 0.8)
    signed = np.sign(field) * (np.abs(field) > 0.1) * rng.uniform(0.5, 1, field.shape)
    with open_outputs(change_outputs((1, *field.shape), Header()), {"output": tmp_path / "out.gpkg"}) as sinks:
        for window in Window.covering(field.shape).tiles(tile):
            sinks[2].write(window, signed[None][window.index])
    _, _, outlines, (numbers, direction, pixels, _, confidence) = pyogrio.raw.read(tmp_path / "out.gpkg")
    polygons = shapely.from_wkb(outlines)
    assert shapely.is_valid(polygons).all()
    assert len(polygons) == ndimage.label(signed > 0)[1] + ndimage.label(signed < 0)[1]
    drawn = features.rasterize(zip(polygons, numbers, strict=True), field.shape)
    assert np.array_equal(drawn > 0, signed != 0) and np.array_equal(np.bincount(drawn.ravel())[1:], pixels)
    np.testing.assert_allclose(
        ndimage.mean(signed, drawn, numbers), np.where(direction == "darker", -1, 1) * confidence
    )


def test_the_command_and_the_result_write_the_same_files(tmp_path, rng):
    before, after = pair(rng, steps())
    before[:4] = np.nan
    dates = [str(write(tmp_path / f"{n}.tif", date.astype(np.float32))) for n, date in enumerate((before, after))]
    out, chance = tmp_path / "out.tif", tmp_path / "chance.tif"
    done = CliRunner().invoke(app, ["change", *dates, str(out), "--probability", str(chance), "--json"])
    change = detect_change(*dates)
    assert json.loads(done.stdout)["darker"] == np.sum(change.direction < 0) and "% of pixels changed" in done.stderr
    assert np.array_equal(read(out), np.array([1, 3, 2])[change.direction] * np.isfinite(before))
    change.save(tmp_path / "saved.tif", probability=tmp_path / "saved chance.tif")
    assert np.array_equal(read(tmp_path / "saved.tif"), read(out))
    np.testing.assert_allclose(read(tmp_path / "saved chance.tif"), read(chance), atol=1e-6)
    with rasterio.open(out) as dataset:
        assert (dataset.transform, dataset.nodata) == (GRID["transform"], 0)
    change.save(tmp_path / "saved.geojson")
    assert pyogrio.raw.read(tmp_path / "saved.geojson")[3][3].sum() == pytest.approx(100 * change.mask.sum())
    assert str(detect_change_file(dates[0], dates[0], tmp_path / "none.shp")).startswith("Nothing changed")
    assert pyogrio.read_info(tmp_path / "none.shp")["features"] == 0
    assert change.plot().axes[2].get_title() == "Change"
    for path, words in ((dates[1], "input"), (tmp_path / "out.png", "picks no format")):
        with pytest.raises(FieldwiseError, match=words):
            detect_change_file(*dates, path, overwrite=True)


@pytest.mark.parametrize(("step", "period"), [(-5.5, 24), (-4.5, 48), (-3, 192)])
def test_a_faint_change_of_a_third_of_the_scene_is_not_taken_for_its_spread(rng, step, period):
    db = np.where(np.arange(192) % period < period / 3, step, 0) * np.ones((192, 1))
    assert mistakes(detect_change(*pair(rng, db)), db) < 0.1


def test_radar_without_speckle_is_still_compared_by_its_ratio(rng):
    clean, db = radar(rng, 192)[0], steps(-6, 3)
    before, after = clean * np.exp(ndimage.gaussian_filter(rng.standard_normal((2, 192, 192)), (0, 3, 3)))
    assert mistakes(detect_change(before, after * 10 ** (db / 10)), db) < 0.1


@pytest.mark.parametrize("bands", [1, 2])
def test_a_faint_change_of_most_of_the_scene_is_found_and_not_mistaken_for_the_rest(rng, bands):
    db = np.where(np.arange(256) % 64 < 37, -2.5, 0) * np.ones((256, 1))
    assert mistakes(detect_change(*np.stack([pair(rng, db) for _ in range(bands)], axis=1)), db) < 0.15


def test_a_ramp_is_not_cut_in_halves(rng):
    assert not detect_change(*pair(rng, np.linspace(0, 2, 256) * np.ones((256, 1)))).mask.any()


def test_stronger_noise_invents_no_change_and_hides_no_flood(rng):
    looks, db = np.linspace(1, 13, 256), np.zeros((256, 256))
    db[100:140] = -8
    before, after = rng.gamma(looks, 1 / looks, (2, 256, 256))
    assert mistakes(detect_change(before, after * 10 ** (db / 10)), db) < 0.03
    counts = 20 + 2000 * (ndimage.gaussian_filter(rng.standard_normal((192, 192)), 12) > 0.02)
    assert detect_change(*rng.poisson(counts, (2, 192, 192))).mask.mean() < 2e-3


def test_one_chunked_date_is_enough_to_stay_lazy_and_named_bands_must_agree(rng):
    before, after = xr.DataArray(rng.gamma(4, 1, (2, 2, 32, 32)), {"band": ["vv", "vh"]}, ("time", "band", "y", "x"))
    assert detect_change(before, after.chunk(16)).mask.chunks
    with pytest.raises(FieldwiseError, match="as vv, vh and as vh, vv"):
        detect_change(before, after[::-1])


def test_a_flood_over_nearly_all_of_a_calibrated_chip_is_darker(rng):
    db = np.where(np.arange(256) < 238, -10, 0) * np.ones((256, 1))
    assert mistakes(detect_change(*pair(rng, db)), db) < 0.02


def test_dates_some_pixels_apart_are_aligned(rng):
    clean, db = radar(rng, 200)[0], steps()
    before, after = clean[4:196, 4:196], clean[2:194, 7:199] * 10 ** (np.roll(db, (2, -3), (0, 1)) / 10)
    change = detect_change(*(date * speckle.simulate(db.shape, 4, 0.4, rng=rng) for date in (before, after)))
    assert mistakes(change, db) < 0.06 and np.isnan(change.probability[:, :3]).all()


def test_a_fringe_is_missing_and_wind_on_a_lake_is_no_change(rng):
    before, after = (0.05 * speckle.simulate((192, 192), 5, 0.4, rng=rng) for _ in range(2))
    before[130:], after[130:] = before[130:] / 60, after[130:] / 35
    after[:, :15] *= 1e-4
    after[20:70, 60:150] /= 20
    change = detect_change(before, after)
    assert np.isnan(change.probability[:90, :15]).all() and change.mask[20:70, 60:150].mean() > 0.97
    assert change.mask[130:].mean() < 0.01 and change.mask[:, :55].mean() < 1e-3


@pytest.mark.parametrize("rows", [0, 110])
def test_dates_in_db_that_were_stretched_separately(rng, rows):
    clean, flood = np.maximum(radar(rng, 192)[0], 0.04), np.zeros((192, 192), bool)
    clean[-25:], flood[:rows] = 0.003, True
    means = clean, np.where(flood, 0.003, clean)
    dates = [np.log(mean * speckle.simulate(flood.shape, 5, 0.4, rng=rng)) for mean in means]
    change = detect_change(*(np.round(255 * (date - date.min()) / np.ptp(date)) for date in dates))
    assert np.mean(change.direction != -1 * flood) < 0.03


def test_products_are_calibrated_and_geocoded_for_change_and_for_water(tmp_path, rng):
    products = []
    for view, water in ((Pass(), 0.03), (Pass(date="2024-06-01"), 0.0015)):
        vh = np.where(np.indices(view.shape)[0] < view.shape[0] / 3, water, 0.03)
        products.append(write_product(tmp_path, view, [5 * vh, vh], rng.gamma(4, 1 / 4, (2, *view.shape))))
    change, flood = detect_change(*products), find_water(products[1], before=products[0])
    for found, probability in ((change.direction < 0, change.probability), (flood.flood, flood.probability)):
        assert found.sum() / np.isfinite(probability).sum() == pytest.approx(1 / 3, abs=0.02)
