"""A path names one file, a URL keeps its secrets, and damage gets one sentence."""

import http.server
import multiprocessing
import os
import pickle
import traceback
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
import tifffile
import xarray as xr
from helpers import opened, write

import fieldwise as fw
from fieldwise import FieldwiseError, Noise, ReadError
from fieldwise.core.window import Window
from fieldwise.io.readers.opening import open_scene


def every_kind(values):
    """Files of these two bands in the working directory, and addresses within them."""
    cube = xr.DataArray(values, dims=("band", "y", "x"), name="v")
    cube.to_netcdf("a.nc", engine="scipy")
    cube.to_zarr("a.zarr", zarr_format=2)
    tifffile.imwrite("pages.tif", values, metadata=None, photometric="minisblack")
    tifffile.imwrite("stack.tif", values, imagej=True, compression="zlib")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("pages.tif")
    addresses = ["GTIFF_DIR:2:pages.tif", 'NETCDF:"a.nc":v', "/vsizip/a.zip/pages.tif", "zip:a.zip!pages.tif"]
    return ["a.nc", "a.zarr", "pages.tif", "stack.tif"], addresses


@pytest.mark.parametrize("name", ["a!b", "a?b#c", "zip:a", "http:", "NETCDF:a", "{a}[0]*", "a::b", "~", 'a"b', "a.zip"])
def test_no_character_of_a_local_path_has_a_meaning(tmp_path, rng, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    files, _ = every_kind(values := rng.random((2, 8, 9), np.float32))
    Path("a.zip").unlink()
    Path(name).mkdir()
    for file in files:
        moved = Path(file).rename(Path(name, name + file))
        np.testing.assert_array_equal(opened(str(moved))[0], values)


def test_a_worker_in_another_folder_reads_the_same_files(tmp_path, rng, monkeypatch):
    for folder in ("worker", "user"):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        files, addresses = every_kind(rng.random((2, 8, 9), np.float32))
        Path("loose.vrt").write_text(
            '<VRTDataset rasterXSize="9" rasterYSize="8"><VRTRasterBand dataType="Float32"><SimpleSource>'
            '<SourceFilename relativeToVRT="0">pages.tif</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'
        )
    for name in (*files, *addresses, "loose.vrt"):
        monkeypatch.chdir(tmp_path / "user")
        with open_scene(name) as scene:
            sent, expected = pickle.dumps(scene), scene.read(Window(0, 0, 8, 9))
        monkeypatch.chdir(tmp_path / "worker")
        if name == "loose.vrt":
            with pytest.raises(ReadError, match="absolute paths"):
                pickle.loads(sent)
        else:
            np.testing.assert_array_equal(pickle.loads(sent).read(Window(0, 0, 8, 9)), expected)


@pytest.fixture
def served(tmp_path):
    """In a process of its own, since GDAL holds the interpreter's lock while it waits."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        yield f"http://me:SECRET@127.0.0.1:{server.server_port}/{{}}?expires=2031-05-06&token=SECRET.vh.nc"
        process.terminate()


def test_the_query_and_password_of_a_url_reach_no_name_date_or_message(tmp_path, rng, served):
    names = [write(tmp_path / name, rng.random((8, 9))).name for name in ("early.tif", "late.tif")]
    urls = list(map(served.format, names))
    assert opened(urls)[1].band_names == ("early", "late")
    series = fw.denoise_series(urls, noise=Noise(sigma=0))
    assert (series.header.band_names, series.header.axes[0].values) == (("early", "late"), (0, 1))
    assert "SECRET" not in repr(series.header)
    with pytest.raises(ReadError) as refusal:
        opened(served.format("absent.tif"))
    assert "SECRET" not in "".join(traceback.format_exception(refusal.value))


DRIVERS = {
    "ENVI": "dat",
    "PCIDSK": "pix",
    "EHdr": "bil",
    "HFA": "img",
    "GIF": "gif",
    "PCRaster": "map",
    "BMP": "bmp",
    "NITF": "ntf",
}
DRIVERS |= {
    "GPKG": "gpkg",
    "AAIGrid": "asc",
    "WEBP": "webp",
    "SAGA": "sdat",
    "RST": "rst",
    "netCDF": "nc",
    "COG": "tif",
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_truncated_file_is_refused_zipped_or_not(tmp_path, rng, driver):
    image = rng.integers(1, 255, (3 if driver == "WEBP" else 1, 300, 300), np.uint8)
    path = tmp_path / f"cut.{DRIVERS[driver]}"
    rasterio.shutil.copy(write(tmp_path / "plain.tif", image), path, driver=driver)
    assert opened(path)[0].shape[1:] == (300, 300)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in tmp_path.glob("cut.*"):
            archive.write(file, file.name)
    for given in (path, f"/vsizip/{tmp_path}/a.zip/{path.name}"):
        with pytest.raises(ReadError):
            opened(given)


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_tiff_that_has_lost_its_last_pages_is_refused(tmp_path, bigtiff):
    with tifffile.TiffWriter(path := tmp_path / "a.tif", bigtiff=bigtiff, byteorder=">") as file:
        for _ in range(3):
            file.write(np.ones((50, 50)), metadata=None)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(ReadError, match="shorter"):
        opened(path)


def test_truncated_raw_pixels_behind_a_virtual_file(tmp_path):
    (tmp_path / "raw.bin").write_bytes(bytes(10 + 4 * 72))
    (tmp_path / "raw.vrt").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="8"><VRTRasterBand dataType="Float32" subClass="VRTRawRasterBand">'
        '<SourceFilename relativeToVRT="1">raw.bin</SourceFilename><ImageOffset>10</ImageOffset>'
        "</VRTRasterBand></VRTDataset>"
    )
    assert not opened(tmp_path / "raw.vrt")[0].any()
    os.truncate(tmp_path / "raw.bin", 9 + 4 * 72)
    with pytest.raises(ReadError, match="shorter"):
        opened(tmp_path / "raw.vrt")


def test_a_damaged_header_gives_pixels_or_one_sentence(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every_kind(values := rng.random((2, 8, 9), np.float32))
    refusals = []
    for path in map(Path, (write("geo.tif", values), "stack.tif", "a.nc")):
        whole = np.fromfile(path, np.uint8)
        for _ in range(40):
            damaged = whole.copy()
            damaged[rng.integers(0, 350, 2)] = rng.integers(0, 256, 2)
            damaged.tofile(name := f"damaged{path.suffix}")
            try:
                with open_scene(name, frames="together") as scene:
                    scene.read(Window(0, 0, 1, 1))
            except FieldwiseError as refusal:
                refusals.append(str(refusal))
    assert len(refusals) > 10 and not any("\n" in refusal for refusal in refusals)
