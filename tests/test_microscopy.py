"""ImageJ and OME-TIFF stacks keep their axes, names and calibration."""

import pickle

import numpy as np
import pytest
import tifffile
from helpers import opened
from scipy import ndimage

import fieldwise as fw
from fieldwise import InputError, Noise, ReadError
from fieldwise.core.window import Window
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.writers import microscopy

UNCHANGED = {"noise": Noise(sigma=0), "method": "fast"}


@pytest.fixture
def stack(rng):
    """Frames, slices, channels, rows and columns."""
    return rng.integers(100, 4000, (2, 3, 2, 20, 24), np.uint16)


def hyperstack(path, values, axes="TZCYX", **options):
    tags = {"axes": axes, "unit": "nm", "spacing": 1500, "finterval": 2, "tunit": "min"} | options.pop("tags", {})
    tifffile.imwrite(path, values, imagej=True, resolution=(1 / 250, 1 / 500), metadata=tags, **options)
    return path


def ome(path, values, axes="TZCYX", **options):
    tags = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}
    tags |= {"axes": axes, "TimeIncrement": 120, "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=tags, **options)
    return path


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"truncate": True}])
def test_a_hyperstack_comes_back_as_one(tmp_path, stack, options):
    luts = list(microscopy.RGB_LUTS[1:])
    path = hyperstack(tmp_path / "in.tif", stack, tags={"Labels": ["DAPI", "GFP"] * 6, "LUTs": luts}, **options)
    fw.denoise_file(path, tmp_path / "out.tif", tile=16, **UNCHANGED)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_allclose(file.asarray(), stack, rtol=1e-6)
        tags = file.imagej_metadata
        assert (file.series[0].axes, file.pages.first.resolution) == ("TZCYX", (4, 2))
    assert (tags["unit"], tags["spacing"], tags["finterval"], tags["Labels"][:2]) == ("um", 1.5, 120, ["DAPI", "GFP"])
    np.testing.assert_array_equal(tags["LUTs"], luts)
    result = fw.denoise(path, **UNCHANGED)
    result.save(tmp_path / "out.tif", overwrite="ours")
    assert result.image.shape == tifffile.imread(tmp_path / "out.tif").shape == stack.shape


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}, {"bigtiff": True}])
def test_ome_tiff_in_any_order_of_axes(tmp_path, stack, options):
    path = ome(tmp_path / "in.ome.tif", stack.transpose(2, 0, 1, 3, 4), "CTZYX", **options)
    fw.denoise_file(path, tmp_path / "out.ome.tif", **UNCHANGED)
    with tifffile.TiffFile(tmp_path / "out.ome.tif") as file:
        np.testing.assert_allclose(file.asarray(), stack, rtol=1e-6)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.25, 0.5, 1.5]
    assert ([channel["Name"] for channel in pixels["Channel"]], pixels["TimeIncrement"]) == (["DAPI", "GFP"], 120)
    np.testing.assert_array_equal(opened(path, variable="GFP,time=2,z=2:3")[0], stack[1, 1:, 1])
    with pytest.raises(InputError, match="DAPI, GFP"):
        opened(path, variable="time=3")


def test_a_stack_past_4_gb_is_written_and_read_by_window(tmp_path):
    header = opened(hyperstack(tmp_path / "in.tif", np.zeros((2, 8, 8), np.uint8), "TYX"))[1]
    corner, values = Window(23_990, 23_990, 24_000, 24_000), np.arange(200.0).reshape(2, 10, 10)
    for name, writer in (("a.tif", microscopy.imagej_sink), ("b.ome.tif", microscopy.ome_sink)):
        with writer(tmp_path / name, (2, 24_000, 24_000), header, "float32") as sink:  # The file is sparse.
            sink.write(corner, values)
        with open_scene(tmp_path / name, frames="together") as scene:
            np.testing.assert_array_equal(scene.read(corner), values)
        assert (tmp_path / name).stat().st_size > 2**32
        (tmp_path / name).unlink()


def test_one_of_several_positions_is_chosen(tmp_path, stack):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as file:
        for name, image in (("A1", stack[0, 0]), ("A2", stack[1, 0]), ("label image", stack[0, 0, 0, :8])):
            file.write(image, photometric="minisblack", metadata={"Name": name, "axes": "CYX"[-image.ndim :]})
    with pytest.raises(InputError, match=r"one of A1, A2\."):
        opened(tmp_path / "plate.ome.tif")
    np.testing.assert_array_equal(opened(tmp_path / "plate.ome.tif", variable="A2")[0], stack[1, 0])


def test_an_ome_tiff_in_several_files(tmp_path, stack):
    planes = "".join(
        f'<TiffData FirstC="{n}" IFD="0" PlaneCount="1"><UUID FileName="c{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in (0, 1)
    )
    paths = [tmp_path / f"c{n}.ome.tif" for n in (0, 1)]
    for n, path in enumerate(paths):
        description = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{n}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint16" SizeX="24" SizeY="20" '
            f'SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(path, stack[0, 0, n], description=description, metadata=None)
    for given in (paths[0], paths[1], paths):
        np.testing.assert_array_equal(opened(given)[0], stack[0, 0])
    paths[1].unlink()
    with pytest.raises(ReadError, match="lacks some"):
        opened(paths[0])


@pytest.mark.parametrize("write", [hyperstack, ome])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
def test_a_truncated_stack_is_refused(tmp_path, stack, write, options):
    whole = write(tmp_path / "in.tif", stack, **options).read_bytes()
    for share in (0.2, 0.5, 0.8):
        (tmp_path / "cut.tif").write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ReadError):
            opened(tmp_path / "cut.tif")


def test_values_do_not_pass_through_a_lookup_table(tmp_path, stack):
    lut = np.random.default_rng(0).integers(0, 2**16, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", image := stack[0, 0, 0].astype(np.uint8), imagej=True, colormap=lut)
    np.testing.assert_array_equal(opened(tmp_path / "a.tif")[0][0], image)
    hyperstack(tmp_path / "signed.tif", stack[0, 0, 0], "YX", tags={"cf": 0, "c0": -32768.0, "c1": 1.0})
    np.testing.assert_array_equal(opened(tmp_path / "signed.tif")[0][0], stack[0, 0, 0] - 32768.0)


@pytest.mark.parametrize("channels", [2, 3, 6])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_channels_last_as_python_saves_them(tmp_path, rng, channels, compression):
    image = rng.integers(0, 4000, (20, 24, channels), np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", image, compression=compression, photometric="minisblack")
    np.testing.assert_array_equal(opened(tmp_path / "in.tif")[0], np.moveaxis(image, -1, 0))


def test_rgb_frames_and_a_file_for_each_channel(tmp_path, stack):
    movie = np.moveaxis(stack[:, :, 0], 1, -1).astype(np.uint8)
    for compression in (None, "zlib"):
        path = hyperstack(tmp_path / "rgb.tif", movie, "TYXS", compression=compression)
        np.testing.assert_array_equal(opened(path, variable="time=2")[0], np.moveaxis(movie[1], -1, 0))
    paths = [hyperstack(tmp_path / f"{name}.tif", stack[0, :, n], "ZYX") for n, name in enumerate(("DAPI", "GFP"))]
    fw.denoise_file(paths, tmp_path / "out.tif", **UNCHANGED)
    np.testing.assert_allclose(tifffile.imread(tmp_path / "out.tif"), stack[0], rtol=1e-6)


def test_frames_are_not_taken_for_channels(tmp_path, stack):
    path = hyperstack(tmp_path / "in.tif", stack[0, :, 0], "ZYX")
    for task in (fw.segment, fw.classify, lambda image: fw.analyze(image, tmp_path / "out")):
        with pytest.raises(InputError, match=r"3 slices.*z=1.*channel_axis"):
            task(path)
    for choice in ({"variable": "z=1"}, {"channel_axis": 0}):
        assert fw.segment(path, **choice).table["area"].sum() == pytest.approx(20 * 24 * 0.25 * 0.5)


def test_a_stack_reaches_a_worker_in_another_folder(tmp_path, stack, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_scene(ome("in.tif", stack, compression="zlib"), frames="together") as scene:
        sent = pickle.dumps(scene)
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(pickle.loads(sent).read(Window(0, 0, 20, 24)).reshape(stack.shape), stack)


def test_each_frame_and_slice_has_its_own_objects_in_micrometres(tmp_path, rng):
    rows, cols = np.indices((96, 96))
    discs = np.array([np.hypot(rows - 30, cols - 20 - 10 * n) < 8 for n in range(6)]).reshape(2, 3, 96, 96)
    discs[:, 0] = False
    movie = rng.poisson(20 + 100 * ndimage.gaussian_filter(discs * 1.0, (0, 0, 1, 1))).astype(np.uint16)
    path = hyperstack(tmp_path / "in.tif", movie, "TZYX")
    found = fw.find_objects(path)
    assert (found.table["frame"].tolist(), found.table["slice"].tolist()) == ([0, 0, 1, 1], [1, 2, 1, 2])
    assert np.mean((found.labels > 0) != discs) < 0.005
    np.testing.assert_allclose(found.table["x"], 0.25 * np.array([30.5, 40.5, 60.5, 70.5]), atol=0.1)
    np.testing.assert_allclose(found.table["area"], np.pi * 64 * 0.25 * 0.5, rtol=0.2)
    assert found.select(frame=(1, 1)).labels.max(axis=(2, 3)).tolist() == [[0, 0, 0], [0, 1, 2]]
    assert found.plot().axes
    found.save(tmp_path / "saved.tif")
    for name in ("labels.tif", "table.csv", "cells.gpkg"):
        assert fw.find_objects_file(path, tmp_path / name, tile=64).objects == 4
    for name in ("saved.tif", "labels.tif"):
        np.testing.assert_array_equal(tifffile.imread(tmp_path / name), found.labels, strict=True)
    assert (tmp_path / "table.csv").read_text().splitlines()[-1].endswith(",1,2")
