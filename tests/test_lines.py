import dask.array as da
import numpy as np
import pyogrio
import pytest
import shapely
import xarray as xr
from helpers import read, write
from rasterio.control import GroundControlPoint
from scipy import ndimage

import fieldwise as fw
from fieldwise.transforms.oriented import ANGLES, Atom

ROWS, COLS = np.indices((200, 220))
RADIUS = np.hypot(ROWS - 100, COLS - 110)
TANGENT = np.degrees(np.arctan2(ROWS - 100, COLS - 110)) % 180


def ring(width, radius=70):
    return ndimage.gaussian_filter(np.clip(width / 2 + 0.5 - abs(RADIUS - radius), 0, 1), 0.5)


def lines_of(path):
    meta, _, shapes, columns = pyogrio.raw.read(path)
    return shapely.from_wkb(shapes), dict(zip(meta["fields"], columns, strict=True))


@pytest.mark.parametrize("order", [1, 2])
def test_an_atom_is_the_derivative_of_a_rotated_gaussian(order):
    down, right = np.indices((81, 81)) - 40
    found = np.zeros((16, 81, 81), np.float32)
    Atom(order, 3, 7).add_responses(1.0 * (np.hypot(down, right) == 0), np.ones(16), found)
    for response, angle in zip(found, ANGLES, strict=True):
        u, v = down * np.sin(angle) + right * np.cos(angle), right * np.sin(angle) - down * np.cos(angle)
        exact = np.exp(-((u / 3) ** 2 + (v / 7) ** 2) / 2) * (-u if order == 1 else 9 - u**2)
        assert np.corrcoef(response.ravel(), exact.ravel())[0, 1] > 0.98


@pytest.mark.parametrize("find", [fw.find_edges, fw.find_ridges])
def test_noise_and_slopes_of_light_give_nothing(rng, find):
    shape = (160, 160)
    for image in (rng.normal(9, 2, shape), rng.poisson(8, shape), rng.gamma(1, 1, shape), ROWS + 0.5 * COLS):
        assert find(image).mask.mean() < 0.001


def test_a_disc_in_speckle_has_one_thin_closed_edge(rng):
    found = fw.find_edges(np.where(RADIUS < 70, 3, 1) * rng.gamma(4, 1, RADIUS.shape))
    assert np.quantile(abs(RADIUS[found.mask] - 70), 0.95) < 1.5
    assert found.mask.sum() == pytest.approx(70 * 32**0.5, rel=0.05)
    assert np.median(abs((found.direction - TANGENT + 90) % 180 - 90)[found.mask]) < 2


def test_an_edge_of_colour_alone_is_found(rng):
    tint = np.where(RADIUS < 70, 1, -1) * np.array([4, -4, 0])[:, None, None]
    found = fw.find_edges(100 + tint + rng.normal(0, 3, tint.shape))
    assert np.sum(found.mask & (abs(RADIUS - 70) < 1.5)) > 350


@pytest.mark.parametrize(("width", "sign"), [(2, 1), (5, -1), (8, 1)])
def test_ridges_have_their_place_polarity_and_width(rng, width, sign):
    found = fw.find_ridges(sign * ring(width) + rng.normal(0, 0.2, RADIUS.shape))
    assert found.polarity == ("bright" if sign > 0 else "dark") and found.mask.sum() > 350
    assert np.quantile(abs(RADIUS[found.mask] - 70), 0.95) < 1.5
    assert np.median(found.width[found.mask]) == pytest.approx(width, rel=0.15)
    np.testing.assert_array_equal(np.isfinite(found.width), found.mask)


def test_a_step_is_no_ridge(rng):
    assert fw.find_ridges((RADIUS < 70) + rng.normal(0, 0.05, RADIUS.shape), "bright").mask.sum() < 40


@pytest.mark.parametrize("find", [fw.find_edges, fw.find_ridges])
def test_gaps_make_no_lines_and_tiles_change_none(rng, find, tmp_path):
    image = 50 + ring(4) + rng.normal(0, 0.3, RADIUS.shape)
    image[80:120, 90:130] = np.nan
    whole, lazy = find(image), find(xr.DataArray(da.from_array(image, 90), dims=("y", "x")), tile=110)
    assert not whole.mask[RADIUS < 55].any() and whole.mask.any()
    np.testing.assert_array_equal(np.isnan(whole.strength), np.isnan(image))
    np.testing.assert_array_equal(lazy.mask, whole.mask)
    lazy.save(tmp_path / "lines.tif", strength=tmp_path / "strength.tif")
    np.testing.assert_array_equal(read(tmp_path / "lines.tif"), np.isfinite(image) * (1 + whole.mask))
    np.testing.assert_allclose(read(tmp_path / "strength.tif"), whole.strength, atol=0.01)


def test_lines_are_joined_across_tiles_and_lie_on_the_map(rng, tmp_path):
    image = ring(4) + rng.normal(0, 0.1, RADIUS.shape)
    corners = [GroundControlPoint(r, c, 5e5 + 10 * c, 5e6 - 10 * r) for r in (0, 100, 200) for c in (0, 100, 220)]
    for n, placing in enumerate(({}, {"gcps": corners, "crs": "EPSG:32631"})):
        fw.find_ridges_file(write(tmp_path / f"{n}.tif", image, **placing), tmp_path / f"{n}.gpkg", tile=64)
        (line,), table = lines_of(tmp_path / f"{n}.gpkg")
        assert line.is_closed and line.length == pytest.approx(2 * np.pi * 700, rel=0.02)
        assert line.centroid.distance(shapely.Point(5e5 + 1105, 5e6 - 1005)) < 4
        assert table["width"] == pytest.approx(4, abs=0.4) and table["length"] == pytest.approx(line.length / 10)
