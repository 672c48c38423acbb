import numpy as np
import pytest
import xarray as xr
from helpers import read, write
from scipy import ndimage

import fieldwise as fw

ROWS, COLS = np.indices((200, 260)) / 200
LAMP = np.exp(0.4 * ROWS) / (1 + (ROWS - 0.4) ** 2 + (COLS - 0.7) ** 2) ** 2


def cells(rng, share, inside=40, outside=100):
    field = ndimage.gaussian_filter(rng.normal(size=LAMP.shape), 7)
    return np.where(field < np.quantile(field, share), inside, outside) * rng.normal(1, 0.03, LAMP.shape)


@pytest.mark.parametrize("inside", [40, 250])
def test_the_light_follows_the_background_and_not_the_cells(rng, inside):
    image = cells(rng, 0.35, inside) * LAMP
    image[:60, :80] = np.nan
    found = fw.correct_lighting(image, tile=96)
    assert np.nanstd(np.log(found.illumination / LAMP)) < 0.01
    assert np.nanmean(np.log(found.illumination)) == pytest.approx(0, abs=0.01)
    np.testing.assert_allclose(found.image * found.illumination, image)


def test_the_light_does_not_sink_into_large_patches_but_follows_a_deep_shadow(rng):
    patches = np.where(np.sin(5 * ROWS) * np.cos(4 * COLS) > 0.3, 5, 1) * cells(rng, 0.1)
    shadow = 0.15 + 0.85 / (1 + np.exp(15 * (COLS - 1)))
    for even, light in ((patches, LAMP), (cells(rng, 0.1), shadow)):
        errors = np.log(fw.correct_lighting(even * light).illumination / light)
        assert np.ptp(np.quantile(errors, [0.02, 0.98])) < 0.03


def test_bands_share_one_light_so_colours_are_kept(rng):
    image = cells(rng, 0.3)[..., None] * LAMP[..., None] * [1, 0.5, 0.8]
    even = fw.correct_lighting(image, channel_axis=-1).image
    np.testing.assert_allclose(even / even[..., :1], np.broadcast_to([1, 0.5, 0.8], even.shape))


def test_a_series_gets_one_brightness_though_its_contents_change(rng, tmp_path):
    evens = np.array([cells(rng, share) for share in (0.15, 0.5, 0.8)])
    frames = evens * np.array([LAMP, 2 * LAMP[::-1], 0.6 + 0 * LAMP])
    fw.correct_lighting_file(
        [write(tmp_path / f"{n}.tif", f) for n, f in enumerate(frames)], tmp_path / "even.tif", series=True
    )
    named = fw.correct_lighting(xr.DataArray(frames, dims=("time", "y", "x"))).image.values
    for found in (fw.correct_lighting(frames, series=True).image, named, read(tmp_path / "even.tif")):
        assert np.std(np.log(found / evens)) < 0.02


def test_decibels_are_refused(rng):
    with pytest.raises(fw.InputError, match="dB"):
        fw.correct_lighting(rng.normal(-12, 2, (40, 40)))


def test_a_stain_that_deepens_smoothly_is_not_taken_for_light(rng):
    depth = np.exp(8 * ndimage.gaussian_filter(rng.normal(size=(128, 128)), 10) + rng.normal(0, 0.1, (128, 128)))
    section, lamp = np.exp(-np.reshape([0.27, 0.57, 0.78], (3, 1, 1)) * depth), np.geomspace(0.5, 2, 128)
    assert np.log(section[1]).std() > 0.1
    assert np.log(fw.correct_lighting(section * lamp).illumination / lamp).std() < 0.03


@pytest.mark.parametrize("bands", [1, 3])
def test_one_picture_is_no_series(tmp_path, rng, bands):
    """As when a folder is given, and each of its pictures is a job."""
    path = write(tmp_path / "frame.png", rng.integers(50, 99, (bands, 20, 20), np.uint8), "PNG")
    with pytest.raises(fw.InputError, match="name all its files"):
        fw.correct_lighting(path, series=True)
