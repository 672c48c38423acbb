"""NetCDF and Zarr cubes follow the CF conventions, by every route."""

import zipfile

import h5netcdf
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from helpers import GRID, opened, write

import fieldwise as fw
from fieldwise import InputError, Noise

PLANE = {"y": 5e6 - 10 * np.arange(12.0), "x": 5e5 + 10 * np.arange(16.0)}
UNCHANGED = {"noise": Noise(sigma=0), "method": "fast"}
I2 = np.int16


@pytest.mark.parametrize(
    ("mark", "attrs"),
    [
        (-1, {"_FillValue": I2(-2), "missing_value": I2(-1)}),
        (-3, {"missing_value": I2([-1, -3])}),
        (-5, {"valid_min": I2(0)}),
        (3001, {"valid_max": I2(3000)}),
        (-5, {"valid_range": I2([0, 3000])}),
        (-32767, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*multiple fill values")
def test_every_mark_of_missing_data(tmp_path, rng, mark, attrs):
    stored = rng.integers(0, 3001, (12, 16), I2)
    stored[0, :2], stored[3:5, 3:8] = (0, 3000), mark
    cube = xr.DataArray(stored, PLANE, name="v", attrs=attrs | {"scale_factor": 0.01, "add_offset": 5.0})
    cube.y.attrs["axis"], cube.x.attrs["axis"] = "YX"
    cube.to_netcdf(tmp_path / "a.nc", engine="scipy")
    cube.to_netcdf(tmp_path / "b.nc", engine="h5netcdf")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.nc", "a.nc")
    routes = [tmp_path / "a.nc", tmp_path / "b.nc", f"/vsizip/{tmp_path}/a.zip/a.nc"]
    routes += [xr.load_dataarray(tmp_path / "b.nc", mask_and_scale=decode) for decode in (True, False)]
    for route in routes:
        np.testing.assert_allclose(opened(route)[0][0], np.where(stored == mark, np.nan, 5 + stored / 100), rtol=1e-6)


def test_a_range_does_not_outlive_arithmetic(tmp_path):
    xr.DataArray(np.ones((12, 16)), PLANE, name="v", attrs={"valid_max": 2.0}).to_netcdf(tmp_path / "a.nc")
    assert np.all(opened(xr.load_dataarray(tmp_path / "a.nc") * 10)[0] == 10)


@pytest.mark.parametrize("ending", ["nc", "zarr"])
@pytest.mark.parametrize("calendar", ["standard", "360_day", "noleap"])
@pytest.mark.parametrize("task", [fw.denoise_file, fw.denoise_series_file])
def test_every_coordinate_comes_back_unchanged(tmp_path, rng, ending, calendar, task):
    days, depth = np.array([57.25, 59, 60]) + 0.024 / 86400, ("depth", [1.0, 5.0], {"units": "m", "positive": "down"})
    coords = {
        "time": ("time", days, {"units": "days since 2001-01-01", "calendar": calendar, "bounds": "time_bnds"}),
        "time_bnds": (("time", "nv"), days[:, None] + [0, 0.5]),
        "lat": ("lat", 40 + np.arange(12) / 50, {"units": "degrees_north", "long_name": "its own"}),
        "lon": ("lon", 3 + np.arange(16) / 50, {"units": "degrees_east"}),
        **{"depth": depth, "orbit": ("time", [7, 8, 9]), "height": ((), 2.0, {"units": "m"})},
    }
    xr.Dataset({"v": (("time", "depth", "lat", "lon"), rng.random((3, 2, 12, 16)))}, coords).to_netcdf(
        tmp_path / "a.nc"
    )
    task(tmp_path / "a.nc", tmp_path / f"b.{ending}", **UNCHANGED)
    given, written = xr.load_dataset(tmp_path / "a.nc"), xr.load_dataset(tmp_path / f"b.{ending}")
    for name in coords:
        xr.testing.assert_identical(written[name].variable, given[name].variable)
    np.testing.assert_allclose(written.v, given.v, atol=1e-6)


def test_files_of_one_variable_run_on_in_their_own_calendar(tmp_path, rng):
    paths = [tmp_path / f"{name}.nc" for name in "ab"]
    for path, days in zip(paths, ([57, 58], [59, 60]), strict=True):
        time = ("time", days, {"units": "days since 2000-01-01", "calendar": "360_day"})
        xr.DataArray(rng.random((2, 12, 16)), {"time": time} | PLANE, ("time", "y", "x"), "v").to_netcdf(path)
    fw.denoise_series_file(paths, tmp_path / "out.nc", **UNCHANGED)
    dates = xr.load_dataset(tmp_path / "out.nc").v.time.dt.strftime("%m-%d")
    assert dates.values.tolist() == ["02-28", "02-29", "02-30", "03-01"]


@pytest.mark.parametrize(
    ("system", "units", "metres"),
    [("EPSG:3413", "km", 1000), ("+proj=geos +h=35786023 +lon_0=-75 +sweep=x +ellps=GRS80", "rad", 35786023)],
)
def test_axes_in_kilometres_or_scan_angles(tmp_path, rng, system, units, metres):
    axes = {"y": -1e6 - 1000 * np.arange(12), "x": 5e5 + 1000 * np.arange(16)}
    coords = {name: (name, places / metres, {"units": units}) for name, places in axes.items()}
    image = (("y", "x"), rng.random((12, 16)), {"grid_mapping": "crs"})
    xr.Dataset({"v": image, "crs": ((), 0, pyproj.CRS(system).to_cf())}, coords).to_netcdf(tmp_path / "a.nc")
    fw.denoise_file(tmp_path / "a.nc", tmp_path / "b.nc", **UNCHANGED)
    for name in ("a.nc", "b.nc"):
        np.testing.assert_allclose(opened(tmp_path / name)[1].transform[:6], (1000, 0, 499_500, 0, -1000, -999_500))
    assert xr.load_dataset(tmp_path / "b.nc").x.units == units
    with rasterio.open(tmp_path / "a.nc") as given, rasterio.open(tmp_path / "b.nc") as written:
        assert (written.crs, written.transform) == (given.crs, given.transform)


def test_a_swath_in_a_group_is_placed_by_its_latitudes_and_longitudes(tmp_path, rng):
    (rows, cols), values = np.indices((12, 16)), rng.random((12, 16))
    lat, lon = 45 - rows / 100 + cols / 1000, 9 + cols / 100
    with h5netcdf.File(tmp_path / "a.nc", "w") as file:
        file.dimensions = {"scan": 12, "cell": 16}
        file.create_variable("navigation/lat", ("scan", "cell"), data=lat).attrs["units"] = "degrees_north"
        file.create_variable("navigation/lon", ("scan", "cell"), data=lon).attrs["units"] = "degrees_east"
        for name in ("chlorophyll", "flags"):
            file.create_variable(f"science/{name}", ("scan", "cell"), data=values)
    with pytest.raises(InputError, match=r"science/chlorophyll, science/flags\."):
        opened(tmp_path / "a.nc")
    for name in ("b.tif", "b.nc"):
        fw.denoise_file(tmp_path / "a.nc", tmp_path / name, variable="chlorophyll", **UNCHANGED)
        found, header = opened(tmp_path / name)
        np.testing.assert_allclose(found[0], values, rtol=1e-6)
        last = header.gcps[-1]
        assert (last.row, last.col, last.x, last.y) == pytest.approx((11.5, 15.5, lon[-1, -1], lat[-1, -1]))
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "b.nc").chlorophyll.lat, lat)


@pytest.mark.parametrize(("name", "driver"), [("b.zarr", "Zarr"), ("b.nc", "netCDF")])
@pytest.mark.parametrize("place", [GRID, {"crs": None, "transform": None}])
def test_the_cubes_that_gdal_writes(tmp_path, rng, name, driver, place):
    image = rng.integers(0, 256, (3, 12, 16), np.uint8)
    rasterio.shutil.copy(write(tmp_path / "a.tif", image, **place), tmp_path / name, driver=driver)
    values, header = opened(tmp_path / name)
    np.testing.assert_array_equal(values, image)
    assert {"crs": header.crs, "transform": header.transform} == place
