"""Simulate noise, and recover it."""

import numpy as np
import pytest
from helpers import FROM_INTENSITY, picture, radar
from scipy import ndimage

from fieldwise import Noise, estimate_noise
from fieldwise.core.errors import InputError
from fieldwise.noise import speckle


@pytest.mark.parametrize("units", FROM_INTENSITY)
@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (1, 0.4), (4, 0), (4, 0.6), (12, 0.3)])
def test_speckle(rng, units, looks, correlation):
    noisy = radar(rng, 384, looks, correlation)[1]
    found = estimate_noise(FROM_INTENSITY[units](noisy * 10 ** rng.uniform(-3, 4)))
    assert (found.kind, found.units, found.sigma) == ("speckle", units, None)
    assert found.looks == pytest.approx(looks, rel=0.08)
    assert found.correlation == pytest.approx((correlation,) * 2, abs=0.05)


def test_correlation_is_between_rows_then_between_columns(rng):
    found = estimate_noise(np.repeat(speckle.simulate((128, 256), 4, rng=rng), 2, axis=0))
    assert found.correlation == pytest.approx((0.5, 0), abs=0.06)


@pytest.mark.parametrize("units", FROM_INTENSITY)
def test_crops_agree_on_units(rng, units):
    image = FROM_INTENSITY[units](radar(rng, 512)[1])
    assert {estimate_noise(image[r : r + 128, c : c + 128]).units for r in (0, 190, 384) for c in (0, 190, 384)} == {
        units
    }


@pytest.mark.parametrize(("sigma", "shift"), [(3, 0), (20, 0), (20, -1000), (50, 1e9)])
def test_white_gaussian(rng, sigma, shift):
    found = estimate_noise(picture(rng) + rng.normal(shift, sigma, (256, 256)))
    assert (found.kind, found.looks, found.units, found.correlation) == ("gaussian", None, None, (0, 0))
    assert found.sigma == pytest.approx(sigma, rel=0.05)


def test_correlated_gaussian(rng):
    noise = ndimage.gaussian_filter(rng.normal(size=(256, 256)), 0.65)
    found = estimate_noise(picture(rng) + 15 * noise / noise.std())
    assert found.sigma == pytest.approx(15, rel=0.07)
    assert found.correlation[0] == pytest.approx(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1], abs=0.06)


def test_clipping_does_not_lower_sigma(rng):
    noisy = np.clip(1.8 * picture(rng) - 130 + rng.normal(0, 20, (256, 256)), 0, 255).round().astype(np.uint8)
    assert estimate_noise(noisy).sigma == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize("scale", [0.02, 0.2])
def test_photon_counts(rng, scale):
    found = estimate_noise(rng.poisson(scale * picture(rng)))
    assert (found.kind, found.gain, found.offset) == ("poisson", 1, 0)


def test_camera_with_gain_and_offset(rng):
    counts = 300 * radar(rng, 384)[0]
    found = estimate_noise(500 + 4.0 * rng.poisson(counts))
    assert found.kind == "poisson"
    assert found.gain * (500 + 4 * counts.mean() - found.offset) == pytest.approx(16 * counts.mean(), rel=0.15)


def test_correlated_amplitude_is_not_taken_for_counts(rng):
    noisy = np.sqrt(radar(rng, 256, 4, 0.7)[1])
    for scale in np.geomspace(100, 3000, 12):
        assert estimate_noise(np.round(scale * noisy).astype(np.uint16)).units == "amplitude"


def test_bands_have_their_own_level(rng):
    clean = radar(rng)[0]
    found = estimate_noise([clean * speckle.simulate(clean.shape, looks, rng=rng) for looks in (1, 3, 9)])
    assert found.units == "intensity"
    np.testing.assert_allclose(found.looks, [1, 3, 9], rtol=0.08)
    assert found.correlation.shape == (3, 2)
    np.testing.assert_array_equal(found.band_correlation, np.eye(3))


def test_speckle_shared_between_bands(rng):
    clean, (common, first, second) = radar(rng)[0], rng.gamma(2, 0.25, (3, 256, 256))
    found = estimate_noise(clean * np.stack([common + first, common + second]))
    assert found.band_correlation[0, 1] == pytest.approx(0.5, abs=0.1)


def test_complex_is_one_look_intensity(rng):
    found = estimate_noise(rng.normal(size=(64, 64)) + 1j * rng.normal(size=(64, 64)))
    assert (found.kind, found.units, found.looks) == ("speckle", "intensity", 1)


@pytest.mark.parametrize("pattern", ["scattered", "alternate rows", "island"])
def test_missing_pixels(rng, pattern):
    noisy = radar(rng, 384)[1]
    if pattern == "island":
        noisy = np.pad(noisy[:128, :128], [(1500, 900), (700, 1700)], constant_values=np.nan)
    else:
        noisy[rng.random(noisy.shape) < 0.5 if pattern == "scattered" else np.s_[::2]] = np.nan
    found = estimate_noise(noisy)
    assert found.units == "intensity"
    assert found.looks == pytest.approx(4, rel=0.15)


def test_given_fields_are_kept_and_the_rest_estimated(rng):
    noisy = radar(rng, 384, 4, 0.5)[1]
    found = estimate_noise(noisy, noise=Noise(looks=3.5))
    assert (found.looks, found.units) == (3.5, "intensity")
    assert found.correlation == pytest.approx((0.5, 0.5), abs=0.05)
    found = estimate_noise(noisy, noise=Noise(correlation=0.5))
    assert (found.correlation, found.looks) == ((0.5, 0.5), pytest.approx(4, rel=0.08))
    assert estimate_noise(noisy, noise=Noise(units="amplitude")).looks < 1.5
    assert estimate_noise(noisy, noise=Noise(kind="gaussian")).sigma > 0
    assert estimate_noise(noisy, noise=estimate_noise(noisy)) == estimate_noise(noisy)


@pytest.mark.parametrize(
    "fields",
    [{"looks": 0}, {"sigma": -1}, {"sigma": np.nan}, {"looks": 4, "sigma": 1}, {"units": "watts"}, {"correlation": 1}],
)
def test_impossible_noise_is_refused(fields):
    with pytest.raises(InputError):
        Noise(**fields)


def test_levels_must_match_the_bands(rng):
    with pytest.raises(InputError, match="each of the 2 bands"):
        estimate_noise(rng.normal(size=(2, 64, 64)), noise=Noise(sigma=[1, 2, 3]))


@pytest.mark.parametrize("width", [24, 40, 41])
def test_an_edge_through_the_middle_of_blocks_hides_no_noise(rng, width):
    image = rng.normal(size=(256, 256))
    image[:, width:] += 50
    assert estimate_noise(image).sigma == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize(("looks", "dtype"), [(10, np.uint16), (20, float), (50, float)])
def test_intensity_of_many_looks(rng, looks, dtype):
    for _ in range(3):
        fields = np.kron(rng.uniform(500, 5000, (6, 6)), np.ones((43, 43)))
        assert estimate_noise((fields * rng.gamma(looks, 1 / looks, fields.shape)).astype(dtype)).units == "intensity"


def test_cold_temperatures_are_not_decibels(rng):
    assert estimate_noise(picture(rng) / 10 - 35 + rng.normal(size=(256, 256))).kind == "gaussian"


def test_a_scene_that_is_mostly_at_the_noise_floor_is_still_radar(rng):
    noisy = radar(rng)[1]
    noisy[:, :200] = 0.004 * speckle.simulate((256, 200), 4, 0.4, rng=rng) - 0.0035
    found = estimate_noise(noisy)
    assert (found.units, found.looks) == ("intensity", pytest.approx(4, rel=0.15))


def test_complex_samples_have_no_other_units():
    with pytest.raises(InputError, match="read as intensity"):
        estimate_noise(np.ones((30, 30), complex), noise=Noise(units="amplitude"))


@pytest.mark.parametrize("kind", ["gaussian", "speckle", "poisson"])
def test_an_object_that_crosses_most_blocks_of_a_chip_does_not_change_the_kind(kind):
    for rng in map(np.random.default_rng, range(8)):
        disc = np.hypot(*(np.indices((64, 64)) - rng.uniform(26, 38))) < rng.uniform(13, 22)
        mean = np.where(disc, rng.uniform(20, 50), 10)
        noisy = {"gaussian": rng.normal(mean, 1.6), "speckle": rng.gamma(4, mean / 4), "poisson": rng.poisson(mean)}
        assert estimate_noise(noisy[kind]).kind == kind


@pytest.mark.parametrize(("dates", "bands"), [(8, 4), (9, 2)])
def test_a_band_whose_noise_is_correlated_on_every_date_is_not_taken_for_white(rng, dates, bands):
    stack = rng.normal(size=(dates, bands, 96, 96))
    resampled = ndimage.gaussian_filter(stack[:, bands // 2 :], (0, 0, 0.7, 0.7))
    stack[:, bands // 2 :] = resampled / resampled.std()
    assert estimate_noise(stack.reshape(-1, 96, 96)).sigma == pytest.approx(1, abs=0.15)


def test_texture_on_bright_ground_is_not_noise_that_grows():
    level, kinds = np.linspace(40, 200, 256), []
    for rng in map(np.random.default_rng, range(6)):
        texture = ndimage.gaussian_filter(rng.standard_normal((256, 256)), 0.8)
        texture *= np.kron(rng.lognormal(0, 0.3, (16, 16)), np.ones((16, 16)))
        kinds.append(estimate_noise(level + level**2 / 125 * texture + rng.normal(0, 25, texture.shape)).kind)
    assert kinds.count("gaussian") >= 3


def test_fine_texture_over_white_noise_is_not_correlated_noise():
    sigmas = []
    for rng in map(np.random.default_rng, range(5)):
        texture = ndimage.gaussian_filter(rng.standard_normal((256, 256)), 0.7)
        texture *= np.kron(rng.uniform(0.5, 1.5, (16, 16)), np.ones((16, 16)))
        sigmas.append(estimate_noise(3 * texture + rng.standard_normal(texture.shape)).sigma)
    assert np.median(sigmas) == pytest.approx(1, abs=0.2)
