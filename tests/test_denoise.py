"""What an analyst relies on in a result."""

import numpy as np
import pytest
from helpers import FROM_INTENSITY, db, picture, radar, rms
from scipy import ndimage

from fieldwise import Noise, denoise
from fieldwise.noise import speckle


def best_blur_error(noisy, clean):
    return min(rms(ndimage.gaussian_filter(noisy, width) - clean) for width in (0.7, 1, 1.5, 2, 3, 4))


def coverage(result, clean):
    return np.mean(abs(result.image - clean) < 1.96 * result.std)


@pytest.mark.parametrize("method", ["auto", "fast"])
@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (1, 0.35), (4, 0.55)])
def test_speckle_goes_and_backscatter_stays(rng, method, looks, correlation):
    clean, noisy = radar(rng, 256, looks, correlation)
    result = denoise(noisy, method)
    blurred = min(rms(db(ndimage.gaussian_filter(noisy, width) / clean)) for width in (1, 1.5, 2, 3, 4))
    assert rms(db(result.image / clean)) < 0.8 * blurred
    assert result.image.mean() == pytest.approx(noisy.mean(), rel=0.005)
    assert 0.9 < coverage(result, clean) < 0.995


@pytest.mark.parametrize("method", ["auto", "fast", "mixture"])
def test_gaussian(rng, method):
    clean = picture(rng)
    noisy = clean + rng.normal(0, 25, clean.shape)
    result = denoise(noisy, method)
    assert rms(result.image - clean) < 0.75 * best_blur_error(noisy, clean)
    assert 0.9 < coverage(result, clean) < 0.995


@pytest.mark.parametrize("scale", [0.01, 0.2])
def test_poisson_is_unbiased(rng, scale):
    clean = scale * picture(rng)
    noisy = rng.poisson(clean)
    result = denoise(noisy)
    assert rms(result.image - clean) < best_blur_error(noisy.astype(float), clean)
    assert result.image.mean() == pytest.approx(clean.mean(), rel=0.02)
    assert coverage(result, clean) > 0.88


@pytest.mark.parametrize("units", ["amplitude", "db"])
def test_units_do_not_change_the_result(rng, units):
    noisy = radar(rng)[1]
    plain, other = denoise(noisy), denoise(FROM_INTENSITY[units](1e4 * noisy))
    np.testing.assert_allclose(other.image, FROM_INTENSITY[units](1e4 * plain.image), rtol=2e-3)
    slope = 10 / np.log(10) / plain.image if units == "db" else 50 / np.sqrt(plain.image)
    assert np.median(other.std / (slope * plain.std)) == pytest.approx(1, rel=1e-3)


def test_point_targets_and_thin_lines_stay(rng):
    clean = np.full((256, 256), 0.1)
    rows, cols = np.indices(clean.shape)
    river, targets = abs(rows - 180 - 20 * np.sin(cols / 40)) < 1.5, np.s_[20:120:20, 20:240:20]
    clean[river], clean[targets] = 0.01, 10
    change = db(denoise(clean * speckle.simulate(clean.shape, 4, 0.3, rng=rng)).image / clean)
    assert abs(change[targets].mean()) < 1
    assert abs(change[22:120:20, 20:240:20].mean()) < 0.6
    assert abs(change[river].mean()) < 1.3


def test_dark_water_beside_a_town_keeps_its_level(rng):
    clean = np.full((256, 256), 0.005)
    clean[:, 128:] = np.exp(rng.normal(0, 1, (256, 128)))
    result = denoise(clean * rng.gamma(2, 0.5, clean.shape)).image
    assert result[:, 110:124].mean() == pytest.approx(0.005, rel=0.06)
    assert result[:, 140:].mean() == pytest.approx(clean[:, 140:].mean(), rel=0.03)


def test_missing_stays_missing_and_the_rim_is_unbiased(rng):
    clean, noisy = radar(rng, 384)
    rows, cols = np.indices(clean.shape)
    depth = cols - 60 - rows // 4
    noisy[(depth < 0) | (rng.random(clean.shape) < 0.02)] = np.nan
    result = denoise(noisy)
    np.testing.assert_array_equal(np.isnan(result.image), np.isnan(noisy))
    np.testing.assert_array_equal(np.isnan(result.std), np.isnan(noisy))
    assert abs(np.nanmean(db(result.image / clean)[depth < 3])) < 0.25


@pytest.mark.parametrize("clipped", [True, False])
def test_lake_at_the_noise_floor_is_smooth_and_keeps_its_mean_and_its_ship(rng, clipped):
    noisy = radar(rng, 384)[1]
    distance = np.hypot(*(np.indices(noisy.shape) - 190))
    floor = 0.004 * speckle.simulate(noisy.shape, 4, 0.4, rng=rng) - 0.0025
    floor = np.maximum(floor, 0) if clipped else floor
    noisy = np.where(distance < 80, floor, noisy)
    noisy[188:192, 188:192] = 0.3
    result = denoise(noisy, noise=Noise(floor=0.0025)).image
    water = result[(distance > 10) & (distance < 70)]
    assert water.mean() == pytest.approx(floor.mean(), rel=0.07)
    assert water.std() < 0.2 * floor.std()
    assert result[189:191, 189:191].mean() > 0.15


def test_minus_infinity_in_db_stays_missing_and_counts_as_no_power(rng):
    noisy = radar(rng, 384)[1]
    noisy[100:250, 100:250] = np.maximum(0.004 * speckle.simulate((150, 150), 4, 0.4, rng=rng) - 0.0025, 0)
    noisy[:, :3], known = 0, Noise(looks=4, floor=0.0025, correlation=0.4)
    with np.errstate(divide="ignore"):
        result = denoise(db(noisy), noise=known).image
    np.testing.assert_array_equal(np.isnan(result), noisy == 0)
    assert rms(result - db(np.maximum(denoise(noisy, noise=known).image, 1e-9))) < 0.05


def test_a_filled_hole_is_left_as_it_is(rng):
    clean, noisy = radar(rng)
    noisy[50:90, 50:90], noisy[150:190, 50:90] = 0, -5000
    result = denoise(noisy).image
    np.testing.assert_array_equal(result[noisy <= 0], noisy[noisy <= 0])
    rim = ndimage.binary_dilation(noisy <= 0, iterations=2) & (noisy > 0)
    assert abs(db(result[rim] / clean[rim]).mean()) < 0.3


def test_a_clean_image_is_left_alone(rng):
    clean = picture(rng)
    assert rms(denoise(clean).image - clean) < 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: np.full((100, 100), 7.5),
        lambda rng: np.zeros((3, 100, 100)),
        lambda rng: rng.normal(size=(9, 12)),
        lambda rng: rng.random((128, 128)) < 0.3,
        lambda rng: rng.integers(0, 6, (128, 128)),
        lambda rng: np.kron(rng.integers(0, 200, (12, 12)), np.ones((11, 11))),
    ],
    ids=["constant", "zeros", "tiny", "binary", "few values", "patches"],
)
def test_with_no_noise_an_image_comes_back_unchanged(rng, make):
    image = make(rng)
    result = denoise(image)
    np.testing.assert_array_equal(result.image, image)
    assert np.isnan(result.std).all()
    assert str(result.noise) == "no measurable noise"


@pytest.mark.parametrize(("bands", "side", "most"), [(2, 128, 0.95), (6, 128, 0.8), (300, 64, 0.6)])
def test_bands_gain_from_each_other(rng, bands, side, most):
    materials = np.stack([picture(rng, side) for _ in range(2)])
    clean = np.tensordot(rng.uniform((0.8, 0), (1.2, 0.3), (bands, 2)), materials, 1)
    sigmas = rng.uniform(15, 30, bands)
    noisy = clean + sigmas[:, None, None] * rng.normal(size=clean.shape)
    alone = np.stack(
        [denoise(band, noise=Noise(sigma=sigma)).image for band, sigma in zip(noisy[:6], sigmas, strict=False)]
    )
    assert rms((denoise(noisy).image - clean)[:6]) < most * rms(alone - clean[:6])


def test_grey_saved_as_three_bands_is_denoised_as_one(rng):
    noisy = picture(rng) + rng.normal(0, 20, (256, 256))
    assert rms(denoise(np.stack([noisy] * 3)).image - denoise(noisy).image) < 0.2


def test_a_gap_in_one_band_does_not_harm_the_other(rng):
    clean, first = radar(rng)
    second = 0.2 * clean * speckle.simulate(clean.shape, 4, 0.4, rng=rng)
    second[60:200] = np.nan
    together = denoise([first, second, np.full(clean.shape, 35.0)]).image
    assert rms(db(together[0] / clean)[60:200]) < 1.15 * rms(db(denoise(first).image / clean)[60:200])
    np.testing.assert_array_equal(np.isnan(together[1]), np.isnan(second))
    assert (together[2] == 35).all()


def test_an_enormous_value_harms_nothing_near_it(rng):
    clean = picture(rng)
    noisy = (clean + rng.normal(0, 20, clean.shape)).astype(np.float32)
    noisy[:40] = -3e35
    assert rms(denoise(noisy).image[42:] - clean[42:]) < 6


def test_zero_fill_in_an_optical_image_spoils_no_neighbour(rng):
    clean = 7000 + 60 * picture(rng)
    noisy = (clean + rng.normal(0, 600, clean.shape)).astype(np.uint16)
    noisy[:, :90] = noisy[100:140, 150:190] = 0
    result = denoise(noisy).image
    assert np.isnan(result[:, :90]).all() and not result[100:140, 150:190].any()
    assert np.isnan(denoise(noisy).std[100:140, 150:190]).all()
    assert abs((result - clean)[:, 90:93].mean()) < 60


@pytest.mark.parametrize("method", ["auto", "fast"])
@pytest.mark.parametrize("scene", ["grating", "texture", "steps", "beads"])
def test_hard_scenes_are_not_made_worse(rng, method, scene):
    rows, cols = np.indices((128, 128))
    clean = {
        "grating": lambda: 30 * np.sin(1.3 * rows + 0.9 * cols),
        "texture": lambda: rng.normal(0, 30, rows.shape),
        "steps": lambda: np.kron(rng.normal(0, 3000, (8, 8)), np.ones((16, 16))),
        "beads": lambda: 3000 * ndimage.gaussian_filter(1.0 * (rng.random(rows.shape) < 0.01), 1.2),
    }[scene]()
    result = denoise(clean + rng.normal(size=clean.shape), method, noise=Noise(sigma=1, correlation=0))
    assert rms(result.image - clean) < 1.03
    assert coverage(result, clean) > 0.88


@pytest.mark.parametrize("height", [12, 50, 5000])
def test_lone_bright_pixels_are_kept_with_honest_error_bars(rng, height):
    points = rng.random((192, 192)) < 0.003
    result = denoise(height * points + rng.normal(size=points.shape), noise=Noise(sigma=1, correlation=0))
    assert result.image[points].mean() == pytest.approx(height, abs=1)
    assert np.mean(abs(result.image - height)[points] < 1.96 * result.std[points]) > 0.85


def test_steady_targets_of_13_db_are_kept_at_one_look(rng):
    points = rng.random((192, 192)) < 0.003
    noisy = np.where(points, 1, 0.05 * rng.exponential(size=points.shape))
    result = denoise(noisy, noise=Noise(looks=1, units="intensity"))
    assert np.median(result.image[points]) > 0.5
    assert np.mean(abs(result.image - 1)[points] < 1.96 * result.std[points]) > 0.8


def test_error_bars_hold_when_bands_share_their_noise(rng):
    clean = picture(rng, 160) * np.reshape([1, 0.8, 0.5], (3, 1, 1))
    noisy = clean + rng.normal(0, 15, clean.shape[1:]) + rng.normal(0, 4, clean.shape)
    shared = np.where(np.eye(3), 1, 225 / 241)
    result = denoise(noisy, noise=Noise(sigma=241**0.5, correlation=0, band_correlation=shared))
    assert rms(result.image - clean) < 5 and coverage(result, clean) > 0.9


def test_polarisations_gain_from_each_other(rng):
    first = radar(rng)[0]
    clean = np.stack([first, 0.3 * first**1.2])
    noisy = np.array([band * speckle.simulate(band.shape, 4, 0.4, rng=rng) for band in clean])
    together, alone = denoise(noisy), np.array([denoise(band).image for band in noisy])
    assert rms(db(together.image / clean)) < 0.92 * rms(db(alone / clean))
    np.testing.assert_allclose(together.image.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), rtol=0.005)
    assert coverage(together, clean) > 0.9


@pytest.mark.parametrize("units", ["intensity", "db"])
def test_a_ratio_band_is_the_ratio_of_the_denoised_bands(rng, units):
    clean, vv = radar(rng, 128)
    vh = 0.2 * clean * speckle.simulate(clean.shape, 4, 0.4, rng=rng)
    noise, convert = Noise(units=units, looks=4, correlation=0.4), FROM_INTENSITY[units]
    result = denoise(convert(np.stack([vv, vh, vv / vh])), noise=noise)
    pair = denoise(np.stack([vv, vh]), noise=Noise(units="intensity", looks=4, correlation=0.4)).image
    assert rms(result.image / convert(np.stack([*pair, pair[0] / pair[1]])) - 1) < 0.02
    assert (result.std > 0).all()


def test_water_under_the_noise_floor_stays_positive(rng):
    clean = np.where(np.indices((160, 160))[1] % 40 < 20, 1e-4, 0.05)
    noisy = (clean + 0.003) * speckle.simulate(clean.shape, 5, 0.5, rng=rng) - 0.003
    result = denoise(noisy, noise=Noise(looks=5, units="intensity", floor=0.003))
    assert result.image.min() > 0 and coverage(result, clean) > 0.9


@pytest.mark.parametrize("method", ["auto", "fast"])
@pytest.mark.parametrize("looks", [1, 4])
def test_bright_targets_keep_their_power(rng, method, looks):
    noisy, targets = speckle.simulate((192, 192), looks, 0.35, rng=rng), np.s_[32::64, 32::64]
    noisy[targets] = np.geomspace(1e3, 1e7, 9).reshape(3, 3)
    result = denoise(noisy, method, noise=Noise(looks=looks, units="intensity", correlation=0.35))
    assert abs(db(result.image / noisy)[targets]).max() < 0.7
