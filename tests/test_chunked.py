"""Chunked xarray input, and cubes on disk."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from helpers import GRID, radar, read, write
from matplotlib import pyplot

from fieldwise import denoise, denoise_file
from fieldwise.errors import InputError, OutputExistsError, ReadError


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
    denoise_file(given, out, "fast", variable="vv", overwrite=True)
    denoise_file(out, tmp_path / "again.tif", "fast")
    assert read(tmp_path / "again.tif").shape == (150, 130)
    with pytest.raises(OutputExistsError):
        denoise_file(out, given, "fast", overwrite=ending == "zarr")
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
