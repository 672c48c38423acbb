"""Outputs carry the input's header, and never cost the user a file."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from helpers import GRID, picture, radar, read, write
from rasterio.rpc import RPC

from fieldwise import FieldwiseError, Noise, denoise, denoise_file


@pytest.fixture
def scene(tmp_path, rng):
    def describe(dataset):
        dataset.descriptions, dataset.units = ("=first", "<second>"), ("m2/m2",) * 2
        dataset.update_tags(ORBIT="37")
        dataset.update_tags(2, wavelength="0.055", STATISTICS_MEAN="9")

    noisy = np.stack([radar(rng, 128)[1] for _ in range(2)]).astype(np.float32)
    return write(tmp_path / "in.tif", noisy, edit=describe)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "cog", "layout"), [("a.TIFF", False, None), ("a.tif", True, "COG"), ("a.cog.tif", False, "COG")]
)
def test_geotiff_holds_the_result_and_the_header(tmp_path, scene, name, cog, layout):
    denoise_file(scene, tmp_path / name, std=tmp_path / "std.tif", cog=cog)
    expected = denoise(scene)
    with rasterio.open(tmp_path / name) as out:
        np.testing.assert_array_equal(out.read(), expected.image)
        assert (out.dtypes[0], out.profile["compress"], out.profile["tiled"]) == ("float32", "deflate", True)
        assert np.isnan(out.nodata)
        assert (out.crs, out.transform) == (GRID["crs"], GRID["transform"])
        assert (out.descriptions, out.units) == (("=first", "<second>"), ("m2/m2",) * 2)
        assert (out.tags()["ORBIT"], out.tags(2)) == ("37", {"wavelength": "0.055"})
        assert out.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == layout
    np.testing.assert_array_equal(read(tmp_path / "std.tif"), expected.std)
    assert set(contents(tmp_path)) == {"in.tif", name, "std.tif"}


@pytest.mark.parametrize("name", ["out.tif", "out.cog.tif", "out.png"])
def test_rpcs_are_kept(tmp_path, rng, name):
    polynomials = {f"{axis}_{part}_coeff": [1.0] + [0.0] * 19 for axis in ("line", "samp") for part in ("num", "den")}
    ranges = {f"{axis}_{part}": 2.0 for axis in ("height", "lat", "long", "line", "samp") for part in ("off", "scale")}
    source = write(tmp_path / "in.tif", rng.normal(size=(40, 40)), rpcs=RPC(**polynomials, **ranges))
    denoise_file(source, tmp_path / name)
    with rasterio.open(source) as given, rasterio.open(tmp_path / name) as out:
        assert out.rpcs == given.rpcs


@pytest.mark.parametrize("bands", [1, 3])
def test_png_keeps_the_grey_levels_of_a_picture(tmp_path, rng, bands):
    noisy = np.clip(picture(rng, 96) + rng.normal(0, 10, (bands, 96, 96)), 0, 255).astype(np.uint8)
    denoise_file(noisy, tmp_path / "out.png")
    np.testing.assert_array_equal(read(tmp_path / "out.png"), np.clip(denoise(noisy).image, 0, 255).round().squeeze())


def test_png_of_other_values_records_its_stretch_and_its_gaps(tmp_path, rng):
    noisy = radar(rng, 128)[1]
    noisy[:10] = np.nan
    denoise_file(write(tmp_path / "in.tif", noisy), tmp_path / "out.png")
    with rasterio.open(tmp_path / "out.png") as out:
        np.testing.assert_array_equal(out.read_masks(1) == 0, np.isnan(noisy))
        error = out.read(1) * out.scales[0] + out.offsets[0] - denoise(noisy).image
        assert np.nanpercentile(abs(error), 97) < 0.51 * out.scales[0]
        assert out.transform == GRID["transform"]


def test_png_of_a_float_picture_keeps_its_hue_and_its_peaks(tmp_path, rng, caplog):
    image = rng.uniform(0.2, 0.7, (3, 40, 40)) * np.reshape([1, 0.5, 0.1], (3, 1, 1))
    image[:, 5, 5], image[:, 9, 9] = 1, 0
    denoise_file(image, tmp_path / "out.png", noise=Noise(sigma=0))
    np.testing.assert_allclose(read(tmp_path / "out.png"), 255 * image, atol=0.501)
    assert not caplog.messages
    image[:, 5, 5] = 1000
    denoise_file(image, tmp_path / "target.png", noise=Noise(sigma=0))
    assert np.median(read(tmp_path / "target.png")[0]) > 100 and "clips" in caplog.text


def test_mistakes_change_no_file(tmp_path, scene):
    old = write(tmp_path / "old.tif", np.ones((128, 128)))
    (tmp_path / "link.tif").symlink_to(scene)
    (tmp_path / "folder.tif").mkdir()
    rasterio.shutil.copy(scene, tmp_path / "view.vrt", driver="VRT")
    before, new = contents(tmp_path), tmp_path / "new.tif"
    for cause, inputs, output, options in [
        ("exists", scene, old, {}),
        ("exists", scene, new, {"std": old}),
        ("is an input", scene, scene, {"overwrite": True}),
        ("is an input", scene, tmp_path / "link.tif", {"overwrite": True}),
        ("is an input", tmp_path / "view.vrt", scene, {"overwrite": True}),
        ("is an input", scene, new, {"std": scene, "overwrite": True}),
        ("two outputs", scene, new, {"std": new}),
        ("not a file", scene, tmp_path / "folder.tif", {"overwrite": True}),
        ("Cannot write", scene, tmp_path / "absent" / "new.tif", {}),
        ("picks no format", scene, tmp_path / "new.docx", {}),
        ("one band or three", scene, tmp_path / "new.png", {}),
    ]:
        with pytest.raises(FieldwiseError, match=cause):
            denoise_file(inputs, output, **options)
        assert contents(tmp_path) == before
    with pytest.raises(FileExistsError, match="is an input"):
        denoise(scene).save(scene, overwrite=True)


@pytest.mark.parametrize("name", ["out.tif", "out.png"])
def test_our_own_output_is_replaced_with_its_stale_sidecars(tmp_path, scene, name):
    inputs = [scene, write(tmp_path / "third.tif", np.ones((128, 128)))]
    denoise_file(inputs, tmp_path / name)
    stale = [tmp_path / other for other in (f"{name}.ovr", "out.wld", "out.RPB")]
    for path in stale:
        path.write_text("stale")
    first = read(tmp_path / name)
    denoise_file(inputs, tmp_path / name, "fast", overwrite=True)
    assert not any(path.exists() for path in stale)
    assert not np.array_equal(read(tmp_path / name), first)


@pytest.mark.parametrize("other", ["out.jpg", "out.bmp"])
def test_a_world_file_that_another_raster_shares_is_kept(tmp_path, scene, other):
    for name in ("out.tif", other, "out.wld"):
        (tmp_path / name).write_text("earlier")
    denoise_file(scene, tmp_path / "out.tif", "fast", overwrite=True)
    assert (tmp_path / "out.wld").exists()


def test_an_interrupt_leaves_the_earlier_output_whole(tmp_path, scene):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    denoise_file(scene, tmp_path / "out.tif")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        denoise_file(scene, tmp_path / "out.tif", std=tmp_path / "std.tif", overwrite=True, tile=32, progress=interrupt)
    assert contents(tmp_path) == before


def test_double_precision_is_kept_where_single_would_undo_the_work(tmp_path, rng):
    clean = 6_378_137 + picture(rng, 128) / 100
    denoise_file(clean + rng.normal(0, 0.05, clean.shape), tmp_path / "out.tif")
    assert np.std(read(tmp_path / "out.tif") - clean) < 0.035
