"""Fill outside a footprint, grids that differ, and areas of interest."""

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from helpers import GRID, opened, read, write
from rasterio import Affine, warp
from scipy import ndimage
from typer.testing import CliRunner

import fieldwise as fw
from fieldwise import InputError, Noise
from fieldwise.cli import app
from fieldwise.core.window import Window
from fieldwise.engine.sample import draw_sample
from fieldwise.io.readers.opening import open_scene, open_scenes, without_untagged_fill
from fieldwise.io.readers.scene import Request


def missing(image, **request):
    with open_scene(image, **request) as scene:
        return np.isnan(without_untagged_fill(scene, draw_sample(scene)).read(Window.covering(scene.shape)))


@pytest.mark.parametrize("fill", [0, 65535])
def test_fill_is_all_that_is_connected_to_the_edge(rng, fill):
    image, outside = rng.normal(900, 60, (2, 700, 1100)).astype(np.uint16), np.zeros((700, 1100), bool)
    # A hook across several tiles, most of which no straight line from an edge reaches.
    outside[600:620, :900] = outside[100:620, 880:900] = outside[100:120, 200:900] = outside[100:400, 200:230] = True
    image[:, outside] = image[:, 300:330, 500:530] = image[0, :40, :40] = fill
    np.testing.assert_array_equal(missing(image), [outside] * 2)
    assert not missing(image, nodata=np.nan).any()


def test_black_and_white_that_a_picture_fades_into_are_data(rng):
    ramp = np.linspace(-60, 200, 120) + rng.normal(0, 6, (120, 120))
    drawing = np.pad(np.full((60, 60), 200), 30)
    cells = np.maximum(ndimage.gaussian_filter(drawing * 1.0, 1.5) + rng.normal(0, 4, (120, 120)) - 20, 0).round()
    frame = np.pad(rng.normal(100, 3, (118, 118)), 1)
    for image in (
        ramp.clip(0),
        (65535 - 50 * ramp).clip(0, 65535),
        rng.poisson(0.2, (120, 120)),
        drawing,
        cells,
        frame,
    ):
        assert not missing(image).any()


def test_fill_is_no_change_and_each_date_has_its_own(rng):
    dates = rng.normal(900, 30, (3, 2, 64, 64))
    dates[1, :, :, :20] = 0
    change = fw.detect_change(dates[0], dates[1])
    assert np.isnan(change.probability[:, :20]).all() and not change.mask.any()
    np.testing.assert_array_equal(missing(dates, series=True), (dates == 0).reshape(6, 64, 64))
    assert abs(fw.denoise(dates[1], "fast").image[:, :, 20].mean() - 900) < 5


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32631", Affine(10, 0, 5e5 + 30, 0, -10, 5e6 + 20)),
        ("EPSG:32631", Affine(7, 0, 5e5 - 33, 0, -7, 5e6 + 21)),
        ("EPSG:32631", Affine(24, 7, 5e5 - 300, 7, -24, 5e6)),
        ("EPSG:4326", Affine(1e-4, 0, 2.9995, 0, -1e-4, 45.1537)),
    ],
)
def test_another_grid_is_resampled_as_gdal_does(tmp_path, rng, caplog, crs, transform):
    first, other = rng.random((40, 50)), rng.random((60, 70))
    expected = np.full((40, 50), np.nan)
    grids = {"src_crs": crs, "src_transform": transform, "dst_crs": GRID["crs"], "dst_transform": GRID["transform"]}
    warp.reproject(other, expected, **grids, dst_nodata=np.nan)
    paths = write(tmp_path / "a.tif", first), write(tmp_path / "b.tif", other, crs=crs, transform=transform)
    with open_scenes({"The image": (paths[0], Request()), "source 1": (paths[1], Request())}) as (_, scene):
        values = scene.read(Window(0, 0, 40, 50))
        np.testing.assert_array_equal(scene.read(Window(17, 21, 40, 33)), values[:, 17:, 21:33])
    assert np.isfinite(expected).mean() > 0.5
    assert np.isclose(values[0], expected, equal_nan=True).mean() > 0.98
    assert "Source 1 differs from the image" in caplog.text


def test_a_coarse_band_is_interpolated_and_its_fill_spoils_nothing(tmp_path):
    def wave(side):
        places = (np.arange(side) + 0.5) / side
        return 100 + 10 * np.sin(9 * places[:, None] + 5 * places)

    coarse = wave(30)
    coarse[:4] = 0
    paths = [write(tmp_path / "fine.tif", wave(60))]
    paths.append(write(tmp_path / "coarse.tif", coarse, transform=GRID["transform"] @ Affine.scale(2)))
    fine, found = opened(paths)[0]
    np.testing.assert_allclose(found[14:-6, 6:-6], fine[14:-6, 6:-6], atol=0.1)
    np.testing.assert_array_equal(found[:12], coarse[:6].repeat(2, 0).repeat(2, 1))


def test_tasks_bring_inputs_to_the_first_grid_and_say_so(tmp_path, rng):
    ground = np.kron(rng.uniform(50, 200, (4, 4)), np.ones((16, 16)))
    first = write(tmp_path / "2024-01-01.tif", ground + rng.normal(0, 3, (64, 64)))
    coarse = GRID["transform"] @ Affine.translation(16, 0) @ Affine.scale(2)
    second = write(tmp_path / "2024-02-01.tif", ground[::2, 16::2] + rng.normal(0, 3, (32, 24)), transform=coarse)
    for words in (["change", first, second], ["series", first, second], ["classify", first, "--source", second]):
        done = CliRunner().invoke(app, [*map(str, words), str(tmp_path / "out.tif"), "--overwrite"])
        assert (done.exit_code, "resampled" in done.stderr) == (0, True)
        assert read(tmp_path / "out.tif").shape[-2:] == (64, 64)
    lazy = fw.detect_change(*(rioxarray.open_rasterio(path, chunks=True) for path in (first, second)))
    assert lazy.mask.chunks and not lazy.mask.any() and np.isnan(lazy.probability[:, :16]).all()
    phase = write(tmp_path / "phase.tif", np.exp(0.1j * np.indices((64, 64))[1]).astype(np.complex64))
    coherence = write(tmp_path / "coherence.tif", np.full((32, 24), 0.9), transform=coarse)
    height = fw.estimate_height(phase, coherence, height_of_ambiguity=2 * np.pi).image
    assert np.diff(height[:, 16:]).mean() == pytest.approx(0.1, abs=0.005)
    elsewhere = write(tmp_path / "far.tif", ground, crs="EPSG:32633")
    with pytest.raises(InputError, match="do not overlap"):
        fw.detect_change(first, elsewhere)


def test_bounds_cut_files_cubes_and_data_arrays_alike(tmp_path, rng):
    image = rng.random((60, 70))
    path, unchanged = write(tmp_path / "in.tif", image), Noise(sigma=0)
    bounds = warp.transform_bounds(GRID["crs"], 4326, 5e5 + 105, 5e6 - 395, 5e5 + 295, 5e6 - 205)
    fw.denoise_file(path, tmp_path / "in.nc", noise=unchanged)
    for given in (path, tmp_path / "in.nc", rioxarray.open_rasterio(path)):
        result = fw.denoise(given, noise=unchanged, bounds=bounds)
        for name in ("out.tif", "out.nc"):
            result.save(tmp_path / name, overwrite=True)
            with rasterio.open(tmp_path / name) as written:
                assert written.transform == GRID["transform"] @ Affine.translation(10, 20)
                np.testing.assert_allclose(written.read(1), image[20:40, 10:30], rtol=1e-6)
    assert result.image.rio.transform() == result.header.transform
    assert opened(path, bounds=(-180, -90, 180, 90))[0].shape == (1, 60, 70)
    for given, bad, cause in ((path, (0, 0, 1, 1), "miss the scene"), (path, (5e5, 0, 6e5, 1), "in degrees")):
        with pytest.raises(InputError, match=cause):
            fw.denoise(given, bounds=bad)
    with pytest.raises(InputError, match="not on a map"):
        fw.denoise(image, bounds=bounds)


def test_bounds_in_the_west_and_across_the_antimeridian(tmp_path):
    lat, lon = ("lat", 9.5 - np.arange(20), {"units": "degrees_north"}), np.arange(360) + 0.5
    world = xr.DataArray(
        np.tile(lon, (20, 1)), {"lat": lat, "lon": ("lon", lon, {"units": "degrees_east"})}, ("lat", "lon")
    )
    assert opened(world, bounds=(178, -1, -178, 1))[0].tolist() == [[[178.5, 179.5, 180.5, 181.5]] * 2]
    world.rename("v").to_netcdf(tmp_path / "in.nc")
    words = ["denoise", tmp_path / "in.nc", tmp_path / "out.tif", "--sigma", 0, "--bounds", -3, -2, 0, -1]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    assert read(tmp_path / "out.tif").tolist() == [357.5, 358.5, 359.5]
