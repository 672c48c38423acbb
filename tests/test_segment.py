"""Simulate regions, and recover them."""

import numpy as np
import pyogrio
import pytest
import shapely
import xarray as xr
from helpers import FROM_INTENSITY, db
from scipy import ndimage, spatial

from fieldwise import FieldwiseError, segment
from fieldwise.noise import speckle
from fieldwise.tasks.segmentation.statistics import RegionStatistics

SHAPE = (256, 256)
ROWS, COLS = np.indices(SHAPE)


@pytest.fixture
def fields():
    """Nine fields, and mean intensities that differ by at least 2 dB between any two."""
    rng = np.random.default_rng(1)
    centres = 43 + 85 * np.indices((3, 3)).reshape(2, -1).T + rng.uniform(-20, 20, (9, 2))
    truth = spatial.KDTree(centres).query(np.stack([ROWS, COLS], axis=-1))[1]
    return truth, 0.01 * 10 ** (0.2 * rng.permutation(9)[truth])


def misplaced(labels, truth):
    """The share of pixels outside the best match of their region, or of their field, whichever is greater."""
    table = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return 1 - min(table.max(axis=0).sum(), table.max(axis=1).sum()) / labels.size


@pytest.mark.parametrize("units", FROM_INTENSITY)
@pytest.mark.parametrize(("looks", "correlation", "most"), [(1, 0, 0.02), (4, 0.5, 0.015)])
def test_fields_under_speckle(rng, fields, units, looks, correlation, most):
    truth, clean = fields
    result = segment(FROM_INTENSITY[units](clean * speckle.simulate(SHAPE, looks, correlation, rng=rng)))
    assert (result.labels.dtype, len(result.polygons)) == (np.int32, 9)
    assert misplaced(result.labels, truth) < most
    assert shapely.get_num_coordinates(result.polygons).mean() < 10


@pytest.mark.parametrize(
    "kind", ["gaussian", "poisson", "blurred", "textured", "trend", "copies", "40 bands", "6 dates"]
)
def test_fields_under_other_conditions(rng, fields, kind):
    truth, clean = fields
    noise, level = speckle.simulate(SHAPE, 4, rng=rng), db(clean) + 22
    texture = ndimage.gaussian_filter(rng.normal(size=SHAPE), 5)
    image = {
        "gaussian": lambda: 1e6 + level + rng.normal(0, 3, SHAPE),
        "poisson": lambda: rng.poisson(2 * level),
        "blurred": lambda: ndimage.gaussian_filter(clean, 1.2) * noise,
        "textured": lambda: clean * noise * 10 ** (0.04 * texture / texture.std()),
        "trend": lambda: clean * noise * 10 ** (0.5 * (COLS / 256) ** 2 - 0.2 * ROWS / 256),
        "copies": lambda: np.stack([clean * noise] * 3),
        "40 bands": lambda: rng.normal(size=(40, 9))[:, truth] + rng.normal(0, 4, (40, *SHAPE)),
        "6 dates": lambda: clean * rng.gamma(1, 1, (6, *SHAPE)),
    }[kind]()
    labels = segment(image).labels
    assert 9 <= labels.max() <= 11
    assert misplaced(labels, truth) < 0.05


@pytest.mark.parametrize("kind", ["white", "correlated", "very correlated", "resampled", "curved trend", "constant"])
def test_nothing_there_is_one_region(rng, kind):
    image = {
        "white": lambda: rng.normal(size=SHAPE),
        "correlated": lambda: speckle.simulate(SHAPE, 1, 0.5, rng=rng),
        "very correlated": lambda: speckle.simulate(SHAPE, 1, 0.8, rng=rng),
        "resampled": lambda: np.kron(rng.gamma(4, 1, (128, 128)), np.ones((2, 2))),
        "curved trend": lambda: rng.gamma(4, 1, SHAPE) * 10 ** (0.5 * (COLS / 256) ** 2),
        "constant": lambda: np.ones(SHAPE),
    }[kind]()
    result = segment(image)
    assert result.labels.max() == 1
    assert result.polygons[0].equals(shapely.box(0, 0, 256, 256))


@pytest.mark.parametrize("difference", ["bimodal", "variance"])
def test_regions_that_differ_only_in_the_shape_of_their_distribution(rng, difference):
    truth = (np.hypot(ROWS - 90, COLS - 80) < 55) | (COLS > 190)
    noise = rng.normal(size=SHAPE)
    other = 0.95 * rng.choice([-1, 1], SHAPE) + 0.31 * noise if difference == "bimodal" else 3 * noise
    labels = segment(np.where(truth, other, noise)).labels
    assert labels.max() == 3
    assert misplaced(labels, ndimage.label(truth)[0]) < 0.02


def test_ponds_and_a_thin_river(rng):
    water = abs(ROWS - 190 - 20 * np.sin(COLS / 40)) < 1.5
    for left in (40, 120, 200):
        water[60:66, left : left + 6] = True
    result = segment(np.where(water, 0.15, 1) * speckle.simulate(SHAPE, 4, 0.3, rng=rng))
    found = (result.table["mean_1"] < 0.4)[result.labels - 1]
    assert len(result.polygons) == 6
    assert found[water].mean() > 0.85
    assert found[~water].mean() < 0.003


def test_a_drawing_without_noise_is_traced_exactly(fields):
    assert misplaced(segment(10 * fields[0] + 5).labels, fields[0]) < 0.002


def test_detail_and_min_area(rng):
    image = np.kron(rng.uniform(1, 2, (8, 8)), np.ones((32, 32))) * rng.gamma(4, 1, SHAPE)
    counts = [len(segment(image, detail=detail).polygons) for detail in (0.3, 1, 3)]
    assert counts[0] < counts[1] < counts[2]
    assert segment(image, detail=3, min_area=3000).table["pixels"].min() >= 3000


def test_table_holds_each_regions_statistics(rng, fields):
    amplitude = np.sqrt(fields[1] * rng.gamma(4, 0.25, (2, *SHAPE)))
    amplitude[1, :30, :50] = np.nan
    image = xr.DataArray(amplitude, {"band": ["VV", "VH"]}, ("band", "y", "x"))
    result = segment(image)
    assert result.labels.dims == ("y", "x")
    labels, table = result.labels.to_numpy(), result.table
    assert not labels[:30, :50].any()
    np.testing.assert_array_equal(table["pixels"], np.bincount(labels.ravel())[1:])
    np.testing.assert_allclose(table["area"], shapely.area(result.polygons))
    np.testing.assert_allclose(
        table["mean_VH"], [np.sqrt(np.mean(amplitude[1][labels == n] ** 2)) for n in table["region"]]
    )
    np.testing.assert_allclose(table["std_VV"], [amplitude[0][labels == n].std() for n in table["region"]])


def test_bands_with_no_pixel_in_common_are_refused(rng):
    image = rng.normal(size=(2, 64, 64))
    image[0, :32] = image[1, 32:] = np.nan
    with pytest.raises(FieldwiseError, match="every band"):
        segment(image)


@pytest.mark.parametrize(("side", "span"), [(128, 2), (128, 7), (256, 77)])
@pytest.mark.parametrize("bowl", [False, True])
def test_a_steep_trend_is_one_region(rng, side, span, bowl):
    rows, cols = np.indices((side, side)) / side
    trend = (rows - 0.5) ** 2 + (cols - 0.4) ** 2 if bowl else cols
    assert [segment(span * trend + rng.normal(size=trend.shape)).labels.max() for _ in range(6)] == [1] * 6


def test_a_faint_field_on_a_steep_trend_is_still_found(rng):
    rows, cols = np.indices((128, 128))
    field = (abs(rows - 50) < 25) & (abs(cols - 70) < 30)
    assert segment(cols / 18 + 0.6 * field + rng.normal(size=field.shape)).labels.max() == 2


@pytest.mark.parametrize(("gaps", "seed"), [("scattered", 7), ("stripes", 1), ("stripes", 7), ("stripes", 22)])
def test_regions_reach_across_narrow_gaps(fields, gaps, seed):
    (truth, clean), rng = fields, np.random.default_rng(seed)
    missing = rng.random(SHAPE) < 0.35 if gaps == "scattered" else (ROWS + COLS // 9) % 32 < 6
    labels = segment(np.where(missing, np.nan, clean * rng.gamma(4, 0.25, SHAPE))).labels
    assert labels.max() == 9
    assert misplaced(labels[~missing], truth[~missing]) < 0.02


@pytest.mark.parametrize("rows", [1, 3])
def test_a_strip_of_noise_is_one_region(rng, rows):
    assert segment(rng.normal(100, 3, (rows, 400))).labels.max() == 1


def test_regions_of_untagged_fill_in_db_keep_its_value():
    statistics = RegionStatistics(np.zeros(1), "db")
    _, sums = statistics.sums(np.array([[1, 2, 3, 3]], np.int32), np.array([[[-9999, 9999, 0, 10.0]]]))
    np.testing.assert_allclose(statistics.finish(sums)[1], [[-9999, 9999, db(5.5)]])


def test_uneven_coordinates_are_no_grid(rng):
    image = xr.DataArray(rng.normal(size=(64, 64)), {"y": np.arange(64) ** 1.3, "x": 100.0 + np.arange(64)})
    assert segment(image).polygons[0].bounds == (0, 0, 64, 64)


def test_a_small_stack_of_many_dates_gives_its_fields_and_names_its_dates(tmp_path, rng):
    fields = (np.indices((32, 32)) // np.reshape([16, 11], (2, 1, 1))).T @ [3, 1]
    clean = np.exp(0.4 * rng.standard_normal((40, 6))[:, fields] + 0.1 * rng.standard_normal((32, 32)))
    times = np.datetime64("2020-01-01") + 6 * np.arange(40)
    stack = xr.DataArray(clean * rng.gamma(5, 1 / 5, clean.shape), {"time": times}, ("time", "y", "x"))
    result = segment(stack)
    assert result.labels.max() == 6 and list(result.table)[3:6] == ["mean_20200101", "std_20200101", "mean_20200107"]
    result.save(tmp_path / "fields.shp")
    assert pyogrio.read_info(tmp_path / "fields.shp")["fields"][3:6].tolist() == ["mean_1", "std_1", "mean_2"]
