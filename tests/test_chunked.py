"""Chunked xarray input, and cubes on disk."""

import dask.array as da
import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import GRID, radar, read, write
from matplotlib import pyplot
from rasterio.control import GroundControlPoint

import fieldwise as fw
from fieldwise import Noise, denoise, denoise_file
from fieldwise.core.errors import InputError, OutputExistsError, ReadError


@pytest.fixture
def cube(rng):
    bands = np.stack([radar(rng, 150)[1][:, :130] for _ in range(2)]).astype(np.float32)
    bands[:, :, :9] = 0
    coords = {"pol": ["vv", "vh"], "y": 5e6 - 5 - 10 * np.arange(150), "x": 5e5 + 5 + 10 * np.arange(130)}
    import rioxarray  # noqa: F401

    return xr.DataArray(bands, coords, ("pol", "y", "x"), "backscatter", {"orbit": "ascending"}).rio.write_crs(32631)


@pytest.mark.parametrize("chunks", [{"x": 23, "y": 37, "pol": 1}, -1])
def test_chunks_change_nothing_and_results_stay_lazy(cube, chunks, tmp_path):
    turned = cube.transpose("x", "pol", "y")
    lazy, eager = (denoise(image, "fast", tile=64) for image in (turned.chunk(chunks), turned))
    assert lazy.image.chunks and lazy.std.chunks
    xr.testing.assert_identical(lazy.image.compute(), eager.image)
    xr.testing.assert_identical(lazy.std.compute(), eager.std)
    lazy.save(tmp_path / "out.tif", std=tmp_path / "std.tif")
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), eager.image.transpose(*cube.dims))
    pyplot.switch_backend("agg")
    assert len(lazy.plot().axes) == 4


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (fw.find_water, "probability"),
        (fw.find_edges, "strength"),
        (fw.find_ridges, "width"),
        (fw.correct_lighting, "illumination"),
        (lambda image: fw.unwrap(image[0] * np.exp(0.2j * image.y)), "image"),
        (lambda image: fw.ElasticMap.fit(image).colour(image), "place"),
        (lambda image: fw.histology.separate_stains(image[[0, 1, 0]]), "amounts"),
    ],
)
def test_every_map_stays_lazy_and_on_its_grid(cube, tmp_path, function, name):
    lazy, eager = function(cube.chunk(x=50, y=70)), function(cube)
    assert getattr(lazy, name).chunks and getattr(lazy, name).rio.crs == GRID["crs"]
    xr.testing.assert_allclose(getattr(lazy, name).compute(), getattr(eager, name), atol=1e-4)
    for result, path in ((lazy, tmp_path / "lazy.tif"), (eager, tmp_path / "eager.tif")):
        result.save(path)
    with rasterio.open(tmp_path / "lazy.tif") as saved:
        assert (saved.crs, saved.transform) == (GRID["crs"], GRID["transform"])
    np.testing.assert_allclose(read(tmp_path / "lazy.tif"), read(tmp_path / "eager.tif"), atol=1e-2)


def test_a_large_chunk_is_computed_once_for_the_fit_and_once_for_both_results(cube):
    calls = []
    counted = da.from_array(cube.values).map_blocks(lambda block: calls.append(1) or block, meta=cube.values)
    result = denoise(counted, "fast", tile=64)
    assert len(calls) == 1
    da.compute(result.image, result.std)
    assert len(calls) == 2


@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_cubes_keep_their_variables_coordinates_and_place(cube, tmp_path, ending):
    given, out = tmp_path / f"in.{ending}", tmp_path / f"out.{ending}"
    dataset = cube.to_dataset("pol")
    dataset.to_zarr(given, zarr_format=2) if ending == "zarr" else dataset.to_netcdf(given)
    denoise_file(given, out, "fast", variable="vv,vh", tile=64)
    with xr.open_dataset(out, decode_coords="all") as written:
        assert (written.rio.crs, written.rio.transform()) == (GRID["crs"], GRID["transform"])
        np.testing.assert_array_equal(written[["vv", "vh"]].to_dataarray(), denoise(cube, "fast", tile=64).image)
    with pytest.raises(OutputExistsError):
        denoise_file(given, out, "fast", variable="vv")
    with pytest.raises(OutputExistsError, match="also holds vh"):
        denoise_file(given, out, "fast", variable="vv", overwrite=True)
    denoise_file(given, out, "fast", variable="vv,vh", overwrite=True)
    with pytest.raises(OutputExistsError):
        denoise_file(out, given, "fast", overwrite=ending == "zarr", variable="vv,vh")
    with pytest.raises(InputError, match="vv"):
        denoise(given, variable="hh")


def test_a_geotiff_goes_through_a_cube_and_back(rng, tmp_path):
    scene = write(tmp_path / "in.tif", np.full((3, 20, 30), 2.5))
    denoise_file(scene, tmp_path / "out.zarr")
    back = denoise(tmp_path / "out.zarr")
    assert (back.header.crs, back.header.transform, back.image.shape) == (*GRID.values(), (3, 20, 30))
    next((tmp_path / "out.zarr/image").glob("0*")).write_bytes(b"cut")
    with pytest.raises(ReadError):
        denoise(tmp_path / "out.zarr")


POINTS = [GroundControlPoint(r, c, 4 + c / 1e3, 50 - r / 1e3) for r in (0, 20) for c in (0, 30)]


@pytest.mark.parametrize("ending", ["zarr", "nc"])
@pytest.mark.parametrize(
    "place",
    [
        {"gcps": POINTS, "crs": "EPSG:4326"},
        {"transform": rasterio.Affine(8, 6, 5e5, 6, -8, 5e6)},
        {"crs": None},
        {"crs": None, "transform": None},
    ],
)
def test_any_placement_comes_back_from_a_cube(rng, tmp_path, ending, place):
    before = denoise(write(tmp_path / "in.tif", rng.random((20, 30)), **place), noise=Noise(sigma=0))
    before.save(tmp_path / f"out.{ending}")
    after = denoise(tmp_path / f"out.{ending}", noise=Noise(sigma=0))
    np.testing.assert_allclose(after.image, before.image, rtol=1e-6)
    np.testing.assert_allclose(read(tmp_path / f"out.{ending}"), before.image, rtol=1e-6)
    with xr.open_dataset(tmp_path / f"out.{ending}", decode_coords="all") as written:
        crs = written.rio.crs
    assert crs == before.header.crs or (not before.header.crs and "pixels" in crs.to_wkt())
    assert (after.header.crs, after.header.transform) == (before.header.crs, before.header.transform)
    assert [(p.row, p.x) for p in after.header.gcps] == [(p.row, p.x) for p in before.header.gcps]


@pytest.mark.parametrize("power", [1, 1.5])
def test_latitudes_keep_their_names_their_units_and_their_rows(rng, tmp_path, power):
    lat, lon = ("lat", 40 + np.arange(20) ** power / 50, {"units": "degrees_north"}), 3 + np.arange(30) / 50
    given = xr.DataArray(rng.random((20, 30)), {"lat": lat, "lon": lon}, ("lat", "lon"), "v")
    given = given.assign_coords(depth=given * 2)
    given.to_netcdf(tmp_path / "in.nc")
    denoise_file(tmp_path / "in.nc", tmp_path / "out.nc", noise=Noise(sigma=0))
    with xr.open_dataset(tmp_path / "out.nc") as written:
        assert written.lat.units == "degrees_north"
        xr.testing.assert_allclose(written.v.drop_vars("spatial_ref", errors="ignore"), given)


def test_a_monthly_cube_has_its_dates_and_the_valid_range_that_gdal_sees(rng, tmp_path):
    stored = rng.integers(90, 110, (3, 20, 30), np.int16)
    time = ("time", [0, 1, 13.5], {"units": "months since 2023-1-1"})
    ranged = {"valid_range": np.int16([0, 100]), "scale_factor": 0.5, "_FillValue": -1}
    xr.DataArray(stored, {"time": time}, ("time", "y", "x"), "lai", ranged).to_netcdf(tmp_path / "in.nc")
    denoise_file(tmp_path / "in.nc", tmp_path / "out.nc", noise=Noise(sigma=0))
    with xr.open_dataset(tmp_path / "out.nc") as written:
        assert written.time.dt.strftime("%F").values.tolist() == ["2023-01-01", "2023-02-01", "2024-02-15"]
        np.testing.assert_array_equal(written.lai, np.where(stored > 100, np.nan, stored / 2))
    assert np.isnan(denoise(tmp_path / "in.nc", noise=Noise(sigma=0)).image).sum() == np.sum(stored > 100)
