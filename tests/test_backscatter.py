import pickle
import zipfile
from contextlib import ExitStack

import numpy as np
import pyproj
import pytest
import rasterio
from helpers import read, write
from rasterio.transform import from_origin
from scipy import ndimage
from sentinel1 import BETA, TO_SPACE, Pass, write_product
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise.cli import app
from fieldwise.core.interpolation import bilinear, cubic
from fieldwise.core.window import Window
from fieldwise.io.readers.geocoding.scene import open_geocoded
from fieldwise.io.readers.geocoding.terrain import geoid
from fieldwise.io.readers.scene import Request
from fieldwise.noise import speckle

DEGREE = 1 / 3600


def degrees(result):
    rows, cols = np.indices(result.image.shape[1:]) + 0.5
    to_degrees = pyproj.Transformer.from_crs(result.header.crs, 4326, always_xy=True)
    return to_degrees.transform(*result.header.transform * (cols, rows))


def write_dem(path, view, heights, crs="EPSG:4979", step=DEGREE, reach=0.03):
    """`heights` is a function of the degrees east of the view's middle."""
    east = np.arange(-reach, reach, step) + step / 2
    transform = from_origin(view.lon - reach, view.lat + reach, step, step)
    return write(path, np.float32(heights(east) * np.ones((len(east), 1))), crs=crs, transform=transform)


def misplacement(folder, view, height, **options):
    """In pixels, from an image whose two polarisations hold each pixel's own line and column."""
    result = fw.backscatter(write_product(folder, view, 100 + 10 * np.indices(view.shape)), raw=True, **options)
    expected = view.seen_at(*degrees(result), height)
    inside = np.all((expected > 0) & (expected < np.reshape(view.shape, (2, 1, 1)) - 1), axis=0)
    inside &= np.isfinite(result.image[0])
    assert inside.mean() > 0.1
    return np.abs((result.image - 100) / 10 - expected)[:, inside].max()


def test_interpolation_agrees_with_scipy(rng):
    image, places = rng.random((9, 12), np.float32), rng.random((2, 5, 40), np.float32) * np.float32([[[8]], [[11]]])
    np.testing.assert_allclose(cubic(image, *places), ndimage.map_coordinates(image, places, mode="mirror"), atol=1e-5)
    np.testing.assert_allclose(bilinear(image[None], *places)[0], ndimage.map_coordinates(image, places, order=1), 1e-5)


def test_the_geoid_has_its_published_extremes():
    np.testing.assert_allclose(geoid(np.array([78.75, 147.25]), np.array([4.75, -8.25])), [-107, 85.4], atol=3)


@pytest.mark.parametrize(
    ("view", "code"),
    [
        (Pass(height=700), 32633),
        (Pass(-70.2, -33.4, heading=192), 32719),
        (Pass(179.999, 65, heading=-20), 32660),
        (Pass(40, 85.5, heading=-70), 32661),
    ],
)
def test_pixels_land_where_they_were_seen(tmp_path, view, code):
    assert misplacement(tmp_path, view, view.height) < 0.03
    header = fw.backscatter(next(tmp_path.glob("*.zip")), raw=True, variable="VH").header
    assert (header.crs.to_epsg(), header.band_names, header.transform.c % 10) == (code, ("sigma0_VH",), 0)


@pytest.mark.parametrize(
    ("crs", "stored", "step"),
    [
        ("EPSG:4979", 448.5, DEGREE),
        ("EPSG:4326", 400, DEGREE),
        ("EPSG:4326+5773", 400, DEGREE / 8),
        ("EPSG:4326+6360", 400 / 0.3048, DEGREE),
    ],
)
def test_a_dem_is_above_the_geoid_unless_it_says_otherwise(tmp_path, crs, stored, step):
    dem = write_dem(tmp_path / "dem.tif", view := Pass(), lambda east: stored + 0 * east, crs, step, reach=0.016)
    assert misplacement(tmp_path, view, 448.5, dem=dem) < 0.1


@pytest.mark.parametrize("version", ["003.31", "002.84", "002.43"])
def test_thermal_noise_comes_off_without_bias(tmp_path, rng, version):
    view, level, old = Pass(version=version), 0.002, version < "002.90"
    speckle = rng.gamma(4, 1 / 4, view.shape)
    product = write_product(tmp_path, view, np.full(view.shape, level), speckle, old)
    raw, clean = (fw.backscatter(product, raw=raw) for raw in (True, False))
    for result in (raw, clean):
        halves = [np.nanmean(half) for half in np.array_split(result.image, 2, axis=2)]
        np.testing.assert_allclose(halves, level, rtol=0.03)
    assert np.nanmin(raw.image) < 0 and np.nanstd(clean.image) < 0.2 * np.nanstd(raw.image)
    assert clean.noise.looks == pytest.approx(4, rel=0.1)
    assert np.array_equal(np.isnan(clean.std), np.isnan(raw.image))


@pytest.mark.parametrize("heading", [-12, 192])
def test_gamma0_is_beta0_times_the_tangent_of_the_local_incidence(tmp_path, heading):
    view = Pass(heading=heading)
    dem = write_dem(tmp_path / "dem.tif", view, lambda east: 2e4 * east)
    product = write_product(tmp_path, view, 50 * BETA**2 / view.gain())
    result = fw.backscatter(product, dem=dem, radiometry="gamma0", raw=True)
    here, east, north = (
        np.array(TO_SPACE.transform(view.lon + x, view.lat + y, 2e4 * x)) for x, y in ((0, 0), (1e-4, 0), (0, 1e-4))
    )
    normal, sight = np.cross(east - here, north - here), view.satellite(view.shape[0] / 2) - here
    tangent = abs(normal @ np.cross(sight, view.ahead)) / (normal @ sight)
    assert np.nanmedian(result.image) == pytest.approx(50 * tangent, rel=0.01)


@pytest.mark.parametrize(("rise", "least", "most"), [(-200, 130, 190), (200, 400, 500)])
def test_a_cliff_hides_the_level_ground_beside_it(tmp_path, rise, least, most):
    """At 37 degrees, 200 m cast 150 m of shadow. They lay over 265 m before the cliff, and as much behind it."""
    view = Pass(heading=0)
    dem = write_dem(tmp_path / "dem.tif", view, lambda east: rise * np.clip(east / 6e-4, -0.5, 0.5), step=DEGREE / 3)
    result = fw.backscatter(write_product(tmp_path, view, np.ones(view.shape)), dem=dem, radiometry="gamma0", raw=True)
    lon, middle = degrees(result)[0], result.image.shape[1] // 2
    assert least < 10 * np.isnan(result.image[0, middle, abs(lon[middle] - view.lon) < 0.008]).sum() < most


def test_tiles_bounds_folders_and_the_command_agree(tmp_path, rng):
    view, out = Pass(), tmp_path / "out.tif"
    sigma0 = np.where(np.arange(280) < 20, np.nan, rng.uniform(0.1, 1, (2, *view.shape)))
    dem = write_dem(tmp_path / "dem.tif", view, lambda east: 150 * np.sin(east * 700))
    product = write_product(tmp_path, view, sigma0)
    whole = fw.backscatter(product, dem=dem, radiometry="gamma0", raw=True, db=True)
    with zipfile.ZipFile(product) as archive:
        archive.extractall(tmp_path)
    options = ["--dem", dem, "--radiometry", "gamma0", "--raw", "--db", "--tile", 64]
    options += ["--bounds", 12.49, 41.995, 12.51, 42.005]
    done = CliRunner().invoke(app, list(map(str, ["backscatter", product.with_suffix(".SAFE"), out, *options])))
    assert done.exit_code == 0, done.exception
    with rasterio.open(out) as part:
        left, top = map(round, ~whole.header.transform * (part.transform.c, part.transform.f))
        assert (part.descriptions, part.units) == (("gamma0_VV", "gamma0_VH"), ("dB", "dB"))
        expected = whole.image[:, top : top + part.height, left : left + part.width]
    assert np.mean(np.isclose(read(out), expected, atol=0.05, equal_nan=True)) > 0.98
    assert fw.estimate_noise(out).units == "db"


def test_a_geocoded_scene_goes_to_a_worker(tmp_path):
    view = Pass()
    request = Request(dem=write_dem(tmp_path / "dem.tif", view, lambda east: 1e4 * east))
    with ExitStack() as stack:
        scene = open_geocoded(str(write_product(tmp_path, view, np.ones(view.shape))), request, stack)
        window = Window.covering(scene.shape)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(scene)).read(window), scene.read(window))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": (0, 0, 1, 1)}, "bounds miss"),
        ({"dem": "far.tif"}, "does not cover"),
        ({"dem": "void.tif"}, "no pixels"),
        ({"radiometry": "beta0"}, "radiometry"),
        ({"std": "std.tif"}, "no error bars"),
        ({"output": "dem.tif", "dem": "dem.tif", "overwrite": True}, "is an input"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    product = write_product(tmp_path, view := Pass(), np.ones(view.shape))
    for name, place, height in (("dem", view, 0), ("far", Pass(20, 20), 0), ("void", view, -32768)):
        write_dem(tmp_path / f"{name}.tif", place, lambda east, height=height: height + 0 * east)
    before = set(tmp_path.iterdir())
    with pytest.raises(fw.FieldwiseError, match=words):
        fw.backscatter_file(product, **{"output": "out.tif", "raw": True} | options)
    assert set(tmp_path.iterdir()) == before


def test_a_series_takes_products_of_unlike_passes(tmp_path, rng):
    views = [Pass(date="2024-03-04"), Pass(12.503, heading=192, date="2024-03-10"), Pass(date="2024-03-16")]
    levels = np.array([0.1, 0.3, 0.1])[:, None] * [1, 0.25]
    for view, level in zip(views, levels, strict=True):
        sigma0 = level[:, None, None] * np.ones(view.shape)
        write_product(tmp_path, view, sigma0, rng.gamma(4, 1 / 4, sigma0.shape))
    result = fw.denoise_series(tmp_path, method="fast", bounds=(12.494, 41.995, 12.506, 42.005))
    assert result.header.band_names[2] == "2024-03-10 sigma0_VV"
    np.testing.assert_allclose(np.nanmean(result.image, axis=(2, 3)), levels, rtol=0.02)


def test_no_seam_is_left_on_water_where_subswaths_meet(tmp_path, rng):
    view = Pass()
    grain = np.array([speckle.simulate(view.shape, 4, 0.45, rng=rng) for _ in range(2)])
    result = fw.backscatter(write_product(tmp_path, view, np.full((2, *view.shape), 0.002), grain))
    pixels = view.seen_at(*degrees(result), 0)[1]
    for first in (143, 146, 151, 154):
        assert np.nanmean(result.image[:, (pixels > first) & (pixels < first + 2)]) == pytest.approx(0.002, rel=0.06)


def test_the_junk_along_an_old_product_is_missing_and_calm_water_is_not(tmp_path, rng):
    view = Pass()
    grain = speckle.simulate(view.shape, 4, 0.45, rng=rng)
    grain[:, :30] *= 0.03
    result = fw.backscatter(write_product(tmp_path, view, np.zeros(view.shape), grain, old=True), raw=True)
    lines, pixels = view.seen_at(*degrees(result), 0)
    assert np.isnan(result.image[0, pixels < 27]).all()
    assert np.isfinite(result.image[0, (pixels > 33) & (pixels < 278) & (lines > 1) & (lines < 238)]).all()
