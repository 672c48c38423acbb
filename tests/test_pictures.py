"""Photographs and aerial pictures are read as viewers show them."""

import numpy as np
import pytest
import tifffile
import xarray as xr
from helpers import opened, read, write
from PIL import Image, ImageOps

import fieldwise as fw
from fieldwise import InputError


@pytest.fixture
def photo(rng):
    return rng.integers(1, 256, (30, 40, 3), np.uint8)


@pytest.mark.parametrize("form", [np.asarray, xr.DataArray, np.ma.masked_array])
@pytest.mark.parametrize("axis", [-1, 1])
def test_channels_stay_on_their_axis(tmp_path, photo, form, axis):
    expected = fw.denoise(np.moveaxis(photo, -1, 0), "fast").image
    result = fw.denoise(given := form(np.moveaxis(photo, -1, axis)), "fast", channel_axis=axis)
    np.testing.assert_array_equal(result.image, np.moveaxis(expected, 0, axis))
    result.save(tmp_path / "out.tif")
    np.testing.assert_array_equal(read(tmp_path / "out.tif"), expected)
    assert fw.segment(given, channel_axis=axis).labels.shape == (30, 40)
    with pytest.raises(InputError, match="channel_axis"):
        fw.denoise(given, channel_axis=3)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_every_exif_orientation(tmp_path, photo, ending):
    for code in range(1, 9):
        (exif := Image.Exif())[274] = code
        Image.fromarray(photo).save(path := tmp_path / f"{code}.{ending}", exif=exif, lossless=True, subsampling=0)
        with Image.open(path) as picture:
            shown = np.moveaxis(np.array(ImageOps.exif_transpose(picture)), -1, 0)
        np.testing.assert_allclose(opened(path)[0], shown, atol=3)


@pytest.mark.parametrize("ending", ["png", "gif", "tif", "bmp"])
def test_an_indexed_photograph_is_its_colours(tmp_path, photo, ending):
    (indexed := Image.fromarray(photo).quantize(200)).save(tmp_path / f"a.{ending}")
    colours = np.array(indexed.convert("RGB"))
    np.testing.assert_allclose(opened(tmp_path / f"a.{ending}")[0], np.moveaxis(colours, -1, 0), atol=1)
    Image.fromarray(photo).quantize(5).save(tmp_path / f"b.{ending}")
    with pytest.raises(InputError, match="colour palette"):
        opened(tmp_path / f"b.{ending}")


def test_a_ramp_and_white_is_zero_are_for_display(tmp_path, photo):
    green = {index: (0, index, 0) for index in range(256)}
    path = write(tmp_path / "a.tif", photo[..., 0], edit=lambda dataset: dataset.write_colormap(1, green))
    np.testing.assert_array_equal(opened(path)[0][0], photo[..., 0])
    tifffile.imwrite(tmp_path / "b.tif", deep := photo[..., 0] * np.uint16(16), photometric="miniswhite")
    np.testing.assert_array_equal(opened(tmp_path / "b.tif")[0][0], deep)


def test_a_fourth_band_is_data_unless_it_is_a_mask(tmp_path, rng):
    bands = rng.normal(100, 3, (4, 80, 80)).astype(np.uint8)
    bands[3, :20] = 0
    np.testing.assert_array_equal(opened(write(tmp_path / "infrared.tif", bands))[0], bands)
    for opacity in (255, 128):
        bands[3] = np.clip(40 * (np.arange(80) - 9), 0, opacity)
        values = opened(write(tmp_path / "feathered.tif", bands))[0]
        np.testing.assert_array_equal(values, np.where(bands[3] > 0, bands[:3], np.nan))


def test_a_colour_that_marks_missing_pixels_is_not_passed_on(tmp_path, photo):
    bands = np.moveaxis(photo, -1, 0).copy()
    bands[:, :5, :5] = 1
    path = write(tmp_path / "a.tif", bands, edit=lambda dataset: dataset.update_tags(NODATA_VALUES="1 1 1"))
    values, header = opened(path)
    assert (np.isnan(values).sum(), "NODATA_VALUES" in header.tags) == (75, False)
