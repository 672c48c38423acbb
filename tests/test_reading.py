"""Files as users save them give the result of the plain array."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
from helpers import GRID, db, picture, radar, read, write
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from fieldwise import FieldwiseError, Noise, denoise, denoise_file, estimate_noise


@pytest.fixture
def grey(rng):
    return np.clip(picture(rng, 96) + rng.normal(0, 10, (96, 96)), 1, 255).astype(np.uint8)


def assert_same(path, array, **options):
    np.testing.assert_allclose(denoise(path, "fast", **options).image, denoise(array, "fast").image, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.tif", "COG", {}),
        ("a.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
        ("a.img", "ENVI", {"interleave": "bil"}),
        ("a.vrt", "VRT", {}),
        ("a.nc", "netCDF", {}),
        ("scène [1].PNG", "PNG", {}),
        ("a.jpg", "JPEG", {}),
    ],
)
def test_formats(tmp_path, grey, name, driver, options):
    rasterio.shutil.copy(write(tmp_path / "plain.tif", grey), tmp_path / name, driver=driver, **options)
    denoise_file(tmp_path / name, tmp_path / "out.tif")
    expected = denoise(read(tmp_path / name) if driver == "JPEG" else grey).image
    with rasterio.open(tmp_path / "out.tif") as out:
        np.testing.assert_array_equal(out.read(1), expected)
        assert (out.crs.to_epsg(), out.transform) == (32631, GRID["transform"])


@pytest.mark.parametrize("how", ["nodata", "option", "mask", "alpha", "huge nodata", "nodata and alpha"])
def test_every_way_of_marking_missing_pixels(tmp_path, grey, how):
    hole = np.zeros(grey.shape, bool)
    hole[20:40, 30:70] = True
    path, options = tmp_path / "in.tif", {"nodata": 0} if how == "option" else {}
    if "alpha" in how:
        stored = np.stack([grey, 255 * ~hole]).astype(np.uint8)
        write(path, stored, alpha="yes", nodata=0 if "nodata" in how else None)
    elif how == "mask":
        write(path, grey, edit=lambda dataset: dataset.write_mask(~hole))
    elif how == "huge nodata":
        write(path, np.where(hole, np.finfo(np.float32).min, grey), nodata=-3.4e38)
    else:
        write(path, grey * ~hole, nodata=0 if how == "nodata" else 77)
    assert_same(path, np.where(hole, np.nan, grey), **options)


def test_scale_and_offset(tmp_path, rng):
    stored = np.round(100 * db(radar(rng, 96)[1]) + 5000).astype(np.uint16)

    def scale(dataset):
        dataset.scales, dataset.offsets = [0.01], [-50]

    assert_same(write(tmp_path / "in.tif", stored, edit=scale), 0.01 * stored - 50)


def test_a_grey_palette_is_applied(tmp_path, grey):
    reverse = {index: (255 - index,) * 3 for index in range(256)}
    assert_same(write(tmp_path / "in.tif", 255 - grey, edit=lambda dataset: dataset.write_colormap(1, reverse)), grey)


def test_a_complex_pixel_is_missing_only_if_both_parts_are(tmp_path, rng):
    samples = (rng.integers(-3, 4, (64, 64)) + 1j * rng.integers(1, 9, (64, 64))).astype(np.complex64)
    samples[30, 30] = 0
    result = denoise(write(tmp_path / "in.tif", samples, dtype="complex_int16", nodata=0))
    np.testing.assert_array_equal(np.isnan(result.image), samples == 0)
    assert np.nanmean(result.image) == pytest.approx(np.mean(abs(samples) ** 2), rel=0.02)


def test_one_file_for_each_band(tmp_path, grey):
    paths = [write(tmp_path / "red.tif", grey), write(tmp_path / "nir.tif", grey.T.astype(np.float32))]
    assert_same(paths, np.stack([grey, grey.T]))
    assert denoise(paths).header.band_names == ("red", "nir")


def test_netcdf_variables(tmp_path, grey):
    coords = {"y": ("y", -np.arange(96.0), {"axis": "Y"}), "x": ("x", np.arange(96.0), {"axis": "X"})}
    cube = xr.Dataset({"blue": (("y", "x"), grey * 1.0), "green": (("y", "x"), grey * 2.0)}, coords)
    cube.to_netcdf(tmp_path / "in.nc", engine="scipy")
    assert_same(tmp_path / "in.nc", grey * 2.0, variable="green")
    for variable in (None, "red"):
        with pytest.raises(FieldwiseError, match="one of blue, green"):
            denoise(tmp_path / "in.nc", variable=variable)


def test_sentinel_1_as_it_is_delivered(tmp_path, rng):
    clean, noisy = radar(rng, 384)
    rows, cols = np.indices(clean.shape)
    depth = cols - 30 - rows // 8
    stored = np.where(depth < 0, 0, np.round(600 * np.sqrt(noisy))).astype(np.uint16)
    stored[200, 200] = 0
    points = [GroundControlPoint(r, c, 4 + c / 1e4, 52 - r / 1e4, 12.0) for r in (0, 384) for c in (0, 384)]
    noise = denoise_file(
        write(tmp_path / "in.tiff", stored, gcps=points, crs="EPSG:4326"), tmp_path / "out.tif", tile=128
    )
    assert (noise.units, noise.looks) == ("amplitude", pytest.approx(4, rel=0.08))
    with rasterio.open(tmp_path / "out.tif") as out:
        result, (kept, crs) = out.read(1), out.gcps
    assert [(p.row, p.col, p.x, p.y, p.z) for p in kept] == [(p.row, p.col, p.x, p.y, p.z) for p in points]
    assert crs == "EPSG:4326"
    np.testing.assert_array_equal(np.isnan(result), depth < 0)
    assert abs(np.nanmean(db((result / 600) ** 2 / clean)[depth < 3])) < 0.25


@pytest.mark.parametrize(
    ("name", "in_db", "units"),
    [("Sigma0_VV", False, "intensity"), ("Amplitude_VH", False, "amplitude"), ("Gamma0_VV", True, "db")],
)
def test_band_names_settle_units_that_weak_speckle_does_not_show(tmp_path, rng, name, in_db, units):
    noisy = 0.1 * rng.gamma(400, 1 / 400, (96, 96))
    path = write(tmp_path / "in.tif", db(noisy) if in_db else noisy, edit=lambda d: d.set_band_description(1, name))
    assert estimate_noise(path).units == units


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.tif", "GTiff"),
        ("a.img", "ENVI"),
        ("a.png", "PNG"),
        ("a.jpg", "JPEG"),
        ("a.jp2", "JP2OpenJPEG"),
        ("a.nc", "netCDF"),
    ],
)
def test_truncated_files_are_refused(tmp_path, grey, name, driver):
    rasterio.shutil.copy(write(tmp_path / "plain.tif", np.tile(grey, (3, 3))), tmp_path / name, driver=driver)
    with pytest.raises(OSError, match=r"whole raster file|shorter than"):
        denoise(halved(tmp_path / name))


def test_class_maps_are_refused(tmp_path, grey):
    colours = write(
        tmp_path / "colours.tif", grey % 2, edit=lambda d: d.write_colormap(1, {0: (0, 0, 255), 1: (0, 99, 0)})
    )
    with pytest.raises(FieldwiseError, match="colour palette"):
        denoise(colours)
    categories = "<CategoryNames><Category>water</Category><Category>land</Category></CategoryNames>"
    (tmp_path / "names.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{categories}</PAMRasterBand></PAMDataset>'
    )
    (tmp_path / "names.tif").write_bytes(write(tmp_path / "plain.tif", grey % 2).read_bytes())
    with pytest.raises(FieldwiseError, match="category names"):
        denoise(tmp_path / "names.tif")


@pytest.mark.parametrize(
    ("rows", "profile", "cause"),
    [
        (90, {}, "size"),
        (96, {"crs": "EPSG:32632"}, "coordinate system"),
        (96, {"transform": rasterio.Affine(10, 0, 5e5 + 5, 0, -10, 5e6)}, "position"),
    ],
)
def test_bands_on_different_grids_are_refused(tmp_path, grey, rows, profile, cause):
    with pytest.raises(FieldwiseError, match=f"differ in {cause}"):
        denoise([write(tmp_path / "a.tif", grey), write(tmp_path / "b.tif", grey[:rows], **profile)])


def test_other_bad_files_are_refused(tmp_path, grey):
    (tmp_path / "text.tif").write_text("not a raster")
    huge = (
        '<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    )
    (tmp_path / "huge.vrt").write_text(huge)
    write(tmp_path / "void.tif", 0 * grey, nodata=0)
    causes = {
        "absent.tif": "does not exist",
        "text.tif": "Cannot read",
        "huge.vrt": "limit",
        "void.tif": "missing",
        "": "folder",
    }
    for name, cause in causes.items():
        with pytest.raises(FieldwiseError, match=cause):
            denoise(tmp_path / name)


def test_colours_of_bands_are_kept(tmp_path, grey):
    order = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    denoise_file(
        write(tmp_path / "in.tif", np.stack([grey] * 3), edit=lambda d: setattr(d, "colorinterp", order)),
        tmp_path / "out.tif",
    )
    with rasterio.open(tmp_path / "out.tif") as out:
        assert list(out.colorinterp) == order


def named(path, bands, *names):
    return write(path, np.stack(bands), edit=lambda dataset: setattr(dataset, "descriptions", names))


def test_labels_that_cannot_be_one_scene_are_refused(tmp_path, rng):
    noisy = radar(rng, 64)[1]
    with pytest.raises(FieldwiseError, match="db and intensity"):
        denoise(named(tmp_path / "a.tif", [noisy, db(noisy)], "Sigma0_VV", "Sigma0_VV_db"))
    with pytest.raises(FieldwiseError, match="real and imaginary"):
        denoise(named(tmp_path / "b.tif", [noisy, noisy], "i_VV", "q_VV"))


def test_labels_give_way_to_the_pixels(tmp_path, rng):
    decibels = db(radar(rng)[1])
    assert estimate_noise(named(tmp_path / "town.tif", [decibels + 14], "Sigma0_VV")).units == "db"
    assert estimate_noise(named(tmp_path / "scaled.tif", [100 * decibels], "VV")).kind == "gaussian"
    assert estimate_noise(named(tmp_path / "phase.tif", [rng.normal(size=(99, 99))], "Phase_ifg_VV")).kind == "gaussian"


def test_pages_are_bands(tmp_path, grey):
    pages = [Image.fromarray(page) for page in (grey, grey.T, grey[::-1], grey[::4, ::4])]
    pages[0].save(tmp_path / "stack.tif", save_all=True, append_images=pages[1:])
    assert_same(tmp_path / "stack.tif", np.stack([grey, grey.T, grey[::-1]]))


def test_truncation_is_found_behind_other_data(tmp_path, grey):
    xr.Dataset(dict.fromkeys("abc", (("y", "x"), grey * 1.0))).to_netcdf(tmp_path / "in.nc", engine="scipy")
    rasterio.shutil.copy(write(tmp_path / "a.img", grey, "ENVI"), tmp_path / "a.vrt", driver="VRT")
    halved(tmp_path / "a.img")
    isce = halved(write(tmp_path / "b.slc", grey.astype(np.float32), "ISCE"))
    for path, variable in ((halved(tmp_path / "in.nc"), "c"), (tmp_path / "a.vrt", None), (isce, None)):
        with pytest.raises(OSError, match=r"whole raster file|shorter than"):
            denoise(path, variable=variable)


def test_netcdf_dates_are_kept_and_axes_found_in_any_order(tmp_path, grey):
    time = ("time", [0.0, 12.0], {"units": "days since 2020-01-01"})
    cube = xr.Dataset({"a": (("time", "lat", "lon"), [grey * 1.0] * 2)}, {"time": time}, {"license": "CC0"})
    cube.to_netcdf(tmp_path / "in.nc", engine="scipy")
    header = denoise(tmp_path / "in.nc").header
    assert (header.band_names[1], header.tags["NC_GLOBAL#license"]) == ("a time=2020-01-13", "CC0")
    for order in (("lat", "lon", "time"), ("time", "lon", "lat")):
        cube.transpose(*order).to_netcdf(tmp_path / "turned.nc", engine="scipy")
        np.testing.assert_allclose(denoise(tmp_path / "turned.nc", noise=Noise(sigma=0)).image, cube.a)


def test_a_data_array_keeps_its_control_points_and_its_scales(tmp_path, grey):
    points = [GroundControlPoint(r, c, c / 1e4, r / 1e4) for r in (0, 96) for c in (0, 96)]
    path = write(
        tmp_path / "in.tif",
        np.stack([grey, grey.T]),
        gcps=points,
        crs="EPSG:4326",
        edit=lambda d: setattr(d, "scales", [1, 3]),
    )
    with rioxarray.open_rasterio(path) as image:
        result = denoise(image)
    assert [(p.row, p.x) for p in result.header.gcps] == [(p.row, p.x) for p in points]
    assert result.image[1].mean() == pytest.approx(3 * grey.mean(), rel=0.01)
