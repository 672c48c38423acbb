"""The real images in scikit-image's wheel, against its own methods and facts that the eye can check."""

import numpy as np
import pytest
from helpers import rms
from PIL import Image
from scipy import ndimage
from skimage import color, data, feature, filters, measure, metrics, morphology, restoration, segmentation

import fieldwise as fw
from fieldwise import endoscopy, histology, watermark
from fieldwise.noise import speckle


def bands(photograph):
    return np.moveaxis(np.asarray(photograph), -1, 0)


def retina():
    """The vessels round the fovea, at half size."""
    return bands(Image.fromarray(data.retina()).reduce(2))[:, 150:550, 130:530]


def near(mask, distance=2):
    return ndimage.distance_transform_edt(~mask) <= distance


# None of these trained the denoising networks.
GREY = {"camera": lambda: data.camera()[60:316, 130:386], "coins": data.coins, "moon": lambda: data.moon()[:256, :256]}


@pytest.mark.parametrize("name", GREY)
def test_gaussian_noise_is_identified_and_removed_better_than_by_non_local_means(name, rng):
    clean = GREY[name]().astype(float)
    noisy = rng.normal(clean, 20)
    result = fw.denoise(noisy)
    assert (result.noise.kind, result.noise.sigma) == ("gaussian", pytest.approx(20, rel=0.05))
    peers = [restoration.denoise_nl_means(noisy, 5, 6, strength, sigma=20) for strength in (10, 14, 18)]
    assert rms(result.image - clean) < 0.95 * min(rms(peer - clean) for peer in peers)
    assert 0.88 < np.mean(abs(result.image - clean) < 1.96 * result.std) < 0.99


def test_photon_noise_on_a_cell_is_identified_with_its_gain(rng):
    clean = data.cell()[250:506, 290:546] + 20.0
    noisy = 3.0 * rng.poisson(clean / 3)
    result = fw.denoise(noisy)
    assert (result.noise.kind, result.noise.gain) == ("poisson", pytest.approx(3, rel=0.15))
    assert rms(result.image - clean) < min(
        rms(ndimage.gaussian_filter(noisy, width) - clean) for width in (1, 1.5, 2, 3)
    )


def test_speckle_on_a_photograph_is_identified_and_its_mean_kept(rng):
    clean = (GREY["camera"]() + 10.0) ** 2
    noisy = clean * speckle.simulate(clean.shape, 3, 0.3, rng=rng)
    result = fw.denoise(noisy)
    assert (result.noise.kind, result.noise.units) == ("speckle", "intensity")
    assert result.noise.looks == pytest.approx(3, rel=0.1)
    assert result.image.mean() == pytest.approx(clean.mean(), rel=0.02)
    boxcars = [ndimage.uniform_filter(noisy, side) for side in (3, 5, 7)]
    assert rms(np.log(result.image / clean)) < 0.7 * min(rms(np.log(boxcar / clean)) for boxcar in boxcars)


def test_colours_gain_from_each_other(rng):
    clean = bands(data.stereo_motorcycle()[0])[:, 150:342, 300:492].astype(float)
    noisy = rng.normal(clean, 25)
    apart = np.array([fw.denoise(band).image for band in noisy])
    assert rms(fw.denoise(noisy).image - clean) < 0.85 * rms(apart - clean)


@pytest.mark.parametrize("name", ["astronaut", "brick", "camera", "grass", "gravel"])
def test_a_clean_photograph_is_left_alone(name):
    clean = getattr(data, name)()[:256, :256]
    assert rms(fw.denoise(clean, channel_axis=-1 if clean.ndim == 3 else None).image - clean) < 1.5


@pytest.mark.parametrize("name", ["coins", "page", "text"])
def test_a_scan_loses_its_own_grain_and_keeps_its_edges(name):
    scan = getattr(data, name)().astype(float)
    result = fw.denoise(scan).image
    before, after = (filters.sobel(each) for each in (scan, result))
    edges, flat = before > np.quantile(before, 0.95), ndimage.maximum_filter(after, 5) < np.quantile(before, 0.5)
    assert after[edges].mean() > 0.97 * before[edges].mean()
    assert after[flat].mean() < 0.7 * before[flat].mean()


def test_camera_shake_is_undone_better_than_by_the_best_wiener_filter(rng):
    clean, kernel, inner = GREY["camera"]().astype(float), np.eye(11) / 11, np.s_[24:-24, 24:-24]
    shaken = rng.normal(ndimage.convolve(clean, kernel), 2)
    padded = np.pad(shaken, 48, "linear_ramp", end_values=shaken.mean())
    peers = [restoration.wiener(padded, kernel, b, clip=False)[48:-48, 48:-48] for b in np.geomspace(1e-3, 1, 7)]
    ours, *theirs = (rms((each - clean)[inner]) for each in (fw.deblur(shaken, kernel).image, *peers))
    assert ours < 0.8 * min(theirs)


@pytest.mark.parametrize("sigma", [0, 20])
def test_the_24_coins_are_found_as_a_watershed_with_markers_outlines_them(sigma, rng):
    coins = data.coins()
    markers = 1 * (coins < 30) + 2 * (coins > 150)
    outlined = measure.label(ndimage.binary_fill_holes(segmentation.watershed(filters.sobel(coins), markers) == 2))
    centres = [each for each in measure.regionprops(outlined) if each.area > 500]
    found = fw.find_objects(rng.normal(coins, sigma))
    assert len(found) == len(centres) == 24
    for coin in centres:
        own = found.labels == found.labels[*np.round(coin.centroid).astype(int)]
        assert np.sum(own & (outlined == coin.label)) > 0.8 * np.sum(own | (outlined == coin.label))


def test_the_snake_outlines_a_cell_in_heavy_noise(rng):
    cell = data.cell()[250:506, 290:546]
    truth = ndimage.binary_fill_holes(cell > filters.threshold_otsu(cell))
    inside = fw.snake(rng.normal(cell, 100)).labels == 2
    assert np.sum(inside & truth) > 0.9 * np.sum(inside | truth)


def test_blue_nuclei_are_found_in_immunohistochemistry():
    """Between the glands, where they are the peaks of haematoxylin that scikit-image's deconvolution gives."""
    stroma = data.immunohistochemistry()[270:370, 170:330]
    stain = ndimage.gaussian_filter(color.rgb2hed(stroma)[..., 0], 1.5)
    peaks = feature.peak_local_max(stain, 5, threshold_abs=np.quantile(stain, 0.9))
    labels = histology.find_nuclei(bands(stroma), pixel_size=0.5).labels
    assert len(peaks) > 15
    assert np.mean(labels[*peaks.T] > 0) > 0.85
    assert np.mean(labels[stain < np.median(stain)] > 0) < 0.02


def test_one_threshold_reads_a_page_once_its_light_is_evened():
    page = data.page()
    ink = page < filters.threshold_sauvola(page, 25)
    before, after = (
        np.mean((each < filters.threshold_otsu(each)) != ink) for each in (page, fw.correct_lighting(page).image)
    )
    assert after < 0.03 < 0.15 < before


def test_vessels_are_where_a_hessian_filter_puts_them():
    green = retina()[1].astype(float)
    response = filters.sato(green, (1, 2, 3))
    plain, possible = (response > np.quantile(response, share) for share in (0.95, 0.75))
    found = fw.find_ridges(green)
    assert found.polarity == "dark"
    assert np.mean(near(found.mask)[morphology.skeletonize(plain)]) > 0.9
    assert np.mean(near(possible, 1)[found.mask]) > 0.9


def test_the_strong_edges_of_a_photograph_are_found_in_noise(rng):
    clean = GREY["camera"]()
    strong, weak = (feature.canny(clean, 2, low, 2 * low) for low in (40, 8))
    found = fw.find_edges(rng.normal(clean, 25)).mask
    assert np.mean(near(found)[strong]) > 0.85
    assert np.mean(near(weak)[found]) > 0.85


def collage():
    """Three textures of one mean and variance, and where each lies."""
    textures = [each[:256, :256] for each in (data.brick(), data.grass(), data.gravel())]
    truth = np.digitize(np.arange(256) + 20 * np.sin(np.arange(256) / 30)[:, None], [85, 170])
    return np.choose(truth, [(each - each.mean()) / each.std() for each in textures]), truth + 1


def test_textures_are_classified_from_a_few_squares():
    image, truth = collage()
    training = np.zeros_like(truth)
    for top, left in np.ndindex(4, 3):
        square = np.s_[16 + 64 * top :, 24 + 92 * left :]
        training[square][:20, :20] = truth[square][:20, :20]
    result = fw.classify(image, training)
    assert np.mean((result.labels == 1) == (truth == 1)) > 0.97
    # Grass and gravel are hard to tell apart from so little: a forest on multiscale features gets 69% right.
    assert (right := np.mean(result.labels == truth)) > 0.69
    assert result.probability.max(axis=0).mean() == pytest.approx(right, abs=0.07)


def test_a_shadow_on_the_moon_is_the_only_change_under_another_exposure(rng):
    before = data.moon()[:256, :256].astype(float)
    after, shadow = before.copy(), np.zeros(before.shape, bool)
    shadow[150:190, 60:120] = True
    after[shadow] -= 25
    found = fw.detect_change(rng.normal(before, 5), rng.normal(0.8 * after + 30, 5))
    assert np.sum(found.mask & shadow) > 0.9 * np.sum(found.mask | shadow)
    assert np.all(found.direction[found.mask & shadow] == -1)


def test_a_dim_noisy_retina_comes_nearer_to_the_bright_one_than_under_any_blur(rng):
    clean = retina()
    light = 0.7 * clean / (1 + np.sum((np.indices(clean.shape[1:]) - 200) ** 2, axis=0) / 220**2)
    dim = rng.normal(light, np.sqrt(0.3 * light)).clip(0, 255).astype(np.uint8)

    def likeness(frame):
        return metrics.structural_similarity(
            frame * clean.mean() / frame.mean(), clean * 1.0, data_range=255, channel_axis=0
        )

    blurred = [ndimage.gaussian_filter(dim * 1.0, (0, width, width)) for width in (0, 1, 1.5, 2)]
    assert likeness(endoscopy.enhance(dim) * 1.0) > max(map(likeness, blurred))


def test_a_watermark_is_faint_and_outlasts_a_turn_a_crop_and_jpeg(tmp_path):
    source, marked, copy = (tmp_path / name for name in ("photo.png", "marked.png", "copy.jpg"))
    Image.fromarray(data.chelsea()).save(source)
    watermark.embed(source, marked, b"Copy 017", key="a long secret")
    with Image.open(marked) as picture:
        assert metrics.peak_signal_noise_ratio(data.chelsea(), np.asarray(picture)) > 42
        picture.rotate(7, Image.Resampling.BICUBIC).crop((30, 20, 420, 280)).save(copy, quality=75)
    found = watermark.read(copy, key="a long secret")
    assert (found.message, found.geometry.rotation) == (b"Copy 017", pytest.approx(7, abs=0.5))
    assert watermark.read(source, key="a long secret").message is None
