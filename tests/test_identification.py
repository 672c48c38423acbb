"""Simulate noise, and recover it."""

import io

import numpy as np
import pytest
from helpers import FROM_INTENSITY, picture, radar, rms
from PIL import Image, ImageDraw
from scipy import ndimage

from fieldwise import Noise, denoise, denoise_series, estimate_noise, segment
from fieldwise.core.errors import InputError
from fieldwise.noise import speckle
from fieldwise.noise.estimation.enlargement import native_step


@pytest.mark.parametrize("units", FROM_INTENSITY)
@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (1, 0.4), (4, 0), (4, 0.6), (12, 0.3)])
def test_speckle(rng, units, looks, correlation):
    noisy = radar(rng, 384, looks, correlation)[1]
    found = estimate_noise(FROM_INTENSITY[units](noisy * 10 ** rng.uniform(-3, 4)))
    assert (found.kind, found.units, found.sigma, found.floor, found.level) == ("speckle", units, None, 0, None)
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
    assert kinds == ["gaussian"] * 6


def test_fine_texture_over_white_noise_is_not_correlated_noise():
    sigmas = []
    for rng in map(np.random.default_rng, range(5)):
        texture = ndimage.gaussian_filter(rng.standard_normal((256, 256)), 0.7)
        texture *= np.kron(rng.uniform(0.5, 1.5, (16, 16)), np.ones((16, 16)))
        sigmas.append(estimate_noise(3 * texture + rng.standard_normal(texture.shape)).sigma)
    assert sigmas == pytest.approx([1] * 5, abs=0.2)


def grain(rng, shape, width):
    """Correlated noise of unit variance, and its correlation at lag 1."""
    noise = ndimage.gaussian_filter(rng.normal(size=shape), width, axes=(-2, -1))
    return noise / noise.std(), np.mean(noise[..., 1:] * noise[..., :-1]) / noise.var()


def colour_picture(rng):
    return 0.8 * picture(rng) + np.array([0.2, 0, -0.1])[:, None, None] * picture(rng) + 30


@pytest.mark.parametrize("units", FROM_INTENSITY)
def test_the_noise_floor_is_found_in_each_band(rng, units):
    ground, floors = np.stack([radar(rng, 384)[0] / 4] * 2), np.array([0.003, 0.0015])[:, None, None]
    ground[:, :, :130] = 0.002
    noisy = (ground + floors) * [speckle.simulate((384, 384), 5, 0.5, rng=rng) for _ in range(2)] - floors
    found = estimate_noise(FROM_INTENSITY[units](np.maximum(noisy, 1e-5)))
    assert found.units == units
    assert found.floor == pytest.approx(floors.ravel(), rel=0.25)
    assert found.looks == pytest.approx(5, rel=0.1)
    assert found.level is None and "noise floor 0.00" in str(found)


def test_the_noise_floor_of_open_water_shows_in_its_skewness(rng):
    for _ in range(4):
        found = estimate_noise(0.006 * speckle.simulate((160, 160), 5, 0.4, rng=rng) - 0.003)
        assert found.units == "intensity" and 0.003 <= found.floor < 0.0045


def test_a_given_floor_or_offset_is_used(rng):
    clean = radar(rng)[0]
    found = estimate_noise((clean + 0.3) * rng.gamma(4, 1 / 4, clean.shape) - 0.3, noise=Noise(floor=0.3))
    assert (found.floor, found.looks) == (0.3, pytest.approx(4, rel=0.05))
    found = estimate_noise(1000 + 2.5 * rng.poisson(80, clean.shape), noise=Noise(offset=1000))
    assert (found.offset, found.gain) == (1000, pytest.approx(2.5, rel=0.05))


def test_a_cameras_offset_is_found(rng):
    found = estimate_noise(1000 + 2.5 * rng.poisson(5 + 400 * radar(rng, 384)[0]) + rng.normal(0, 2, (384, 384)))
    assert (found.gain, found.offset) == (pytest.approx(2.5, rel=0.08), pytest.approx(1000 - 4 / 2.5, abs=6))


@pytest.mark.parametrize("gain", [0.25, 64])
def test_few_photons_times_a_gain(rng, gain):
    found = estimate_noise(gain * rng.poisson(0.3 + 6 * radar(rng)[0]))
    assert (found.kind, found.gain, found.offset, found.correlation) == ("poisson", gain, 0, (0, 0))


def test_a_cameras_grain_and_blotches_of_colour_are_told_apart(rng):
    (fine, fine_rho), (wide, wide_rho) = grain(rng, (256, 256), 0.7), grain(rng, (3, 256, 256), 2)
    noise = 6 * fine + 5 * (wide - wide.mean(axis=0))
    found = estimate_noise(colour_picture(rng) + noise)
    assert found.sigma == pytest.approx(noise.std(axis=(1, 2)), rel=0.2)
    assert found.band_correlation.mean() == pytest.approx(np.corrcoef(noise.reshape(3, -1)).mean(), abs=0.1)
    mixing, correlation = found.components.mixing, found.components.correlation
    np.testing.assert_allclose(mixing @ mixing.T, found.band_correlation, atol=1e-9)
    assert correlation[:, 0] == pytest.approx([fine_rho, wide_rho, wide_rho], abs=0.1)
    assert "shared between bands" in str(found)


@pytest.mark.parametrize("quality", [75, 92])
def test_noise_is_found_after_jpeg(rng, quality):
    clean, file = colour_picture(rng), io.BytesIO()
    noisy = np.moveaxis(clean + rng.normal(0, 15, clean.shape), 0, -1).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(file, "JPEG", quality=quality)
    saved = np.moveaxis(np.array(Image.open(file)), -1, 0)
    assert estimate_noise(saved).sigma == pytest.approx((saved - clean).std(axis=(1, 2)), rel=0.15)


def test_colours_with_noise_of_their_own_share_none(rng):
    found = estimate_noise(colour_picture(rng) + rng.normal(0, np.array([4, 6, 8])[:, None, None], (3, 256, 256)))
    assert found.sigma == pytest.approx([4, 6, 8], rel=0.08) and found.components is None
    np.testing.assert_array_equal(found.band_correlation, np.eye(3))


def text(rng):
    page = Image.new("L", (256, 256), 230)
    for row in range(0, 256, 12):
        ImageDraw.Draw(page).text((0, row), "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz  "), 70)), fill=30)
    return np.array(page, float)


def grating(rng):
    rows, cols = np.indices((256, 256))
    return 128 + 80 * np.sin(rng.uniform(0.5, 2) * rows + rng.uniform(0.5, 2) * cols)


def beads(rng):
    return 50 + ndimage.gaussian_filter(2000.0 * (rng.random((256, 256)) < 0.02), 1.2)


@pytest.mark.parametrize("pattern", [text, grating, beads])
def test_patterns_that_fill_the_frame_are_not_noise(rng, pattern):
    for _ in range(3):
        clean = pattern(rng)
        found = estimate_noise(clean + rng.normal(0, 5, clean.shape))
        # Dense beads can make it seem to grow with brightness.
        assert (found.sigma if found.gain is None else (found.gain * (np.median(clean) - found.offset)) ** 0.5) < 7
        assert estimate_noise(clean).sigma < 0.03 * clean.std()


def test_a_drawing_has_no_noise(rng):
    assert str(estimate_noise(np.kron(rng.integers(0, 200, (12, 12)), np.ones((21, 21))))) == "no measurable noise"


def test_level_and_correlation_differ_between_bands(rng):
    noise, rho = grain(rng, (256, 256), 0.8)
    found = estimate_noise(picture(rng) + np.stack([20 * noise, rng.normal(0, 10, noise.shape)]))
    assert found.sigma == pytest.approx([20, 10], rel=0.06)
    np.testing.assert_allclose(found.correlation, [[rho, rho], [0, 0]], atol=0.05)


def test_texture_that_many_bands_share_is_not_noise(rng):
    materials, sigmas = 20 * rng.normal(size=(3, 128, 128)), rng.uniform(1, 2, 30)
    cube = np.tensordot(rng.random((30, 3)), materials, 1) + rng.normal(0, sigmas[:, None, None], (30, 128, 128))
    assert estimate_noise(cube).sigma == pytest.approx(sigmas, rel=0.1)


def test_bands_that_were_computed_from_others_share_their_noise(rng):
    first, second = picture(rng) + rng.normal(0, 12, (2, 256, 256))
    found = estimate_noise([first, second, first, first + second])
    assert found.sigma == pytest.approx([12, 12, 12, 12 * 2**0.5], rel=0.06)
    assert found.band_correlation[0] == pytest.approx([1, 0, 1, 0.5**0.5], abs=0.03)


def test_bands_without_noise_do_not_choose_the_kind(rng):
    rows, cols = np.indices((256, 256))
    found = estimate_noise(
        [radar(rng)[1], 30 + cols / 50 + (rows / 300) ** 2, 200 + 50 * np.sin(rows / 30 + cols / 50)]
    )
    assert (found.units, found.noisy.tolist()) == ("intensity", [True, False, False])


def test_a_small_stack_is_measured_between_dates(rng):
    # On one date, this texture is just like more speckle.
    ground = 0.1 * speckle.simulate((32, 32), 4, 0.5, rng=rng)
    stack = [[ground * speckle.simulate((32, 32), looks, 0.5, rng=rng) for looks in (3, 6)] for _ in range(30)]
    found = denoise_series(10 * np.log10(stack), method="fast").noise
    assert found.units == "db"
    assert found.looks == pytest.approx([3, 6] * 30, rel=0.08)
    np.testing.assert_allclose(found.correlation, 0.5, atol=0.05)


def test_the_margin_says_how_sure_the_kind_is(rng):
    noisy = radar(rng)[1]
    assert estimate_noise(noisy).margin > 4
    assert estimate_noise(noisy, noise=Noise(units="intensity")).margin is None
    # On level ground only the skewness tells Gaussian noise from the others, so somewhere between them there is a tie.
    white = rng.normal(size=(64, 64))
    path = [estimate_noise(5 + white + bend * white**2) for bend in np.linspace(0, 0.18, 19)]
    assert path[0].kind == "gaussian" != path[-1].kind
    assert min(found.margin for found in path) < 1


def test_a_given_correlation_says_which_grain_is_noise(rng):
    image = rng.normal(size=(128, 128)) + 2 * grain(rng, (128, 128), 1)[0]
    assert estimate_noise(image).sigma == pytest.approx(5**0.5, rel=0.1)
    assert estimate_noise(image, noise=Noise(correlation=0)).sigma == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_units_of_measure_do_not_matter(rng, scale):
    noisy, speckled = picture(rng) + rng.normal(0, 9, (256, 256)), radar(rng)[1]
    assert estimate_noise(scale * noisy).sigma == pytest.approx(scale * estimate_noise(noisy).sigma, rel=1e-4)
    assert estimate_noise(scale * speckled).looks == pytest.approx(estimate_noise(speckled).looks, rel=1e-4)


def test_texture_that_bands_share_is_not_speckle(rng):
    for _ in range(3):
        ground = picture(rng, 128) * (1 + 0.08 * grain(rng, (128, 128), 0.7)[0])
        found = estimate_noise(np.round(rng.normal(rng.uniform(5, 10, (6, 1, 1)) * ground, 4)))
        assert (found.kind, found.sigma) == ("gaussian", pytest.approx(4, rel=0.1))


def test_a_tiny_chip_is_measured(rng):
    assert estimate_noise(rng.normal(100, 10, (24, 24))).sigma == pytest.approx(10, rel=0.2)


def test_many_small_layers_do_not_share_speckle_by_chance(rng):
    stack = speckle.simulate((32, 32), 4, 0.7, rng=rng) * [
        speckle.simulate((32, 32), 5, 0.7, rng=rng) for _ in range(60)
    ]
    np.testing.assert_array_equal(estimate_noise(stack).band_correlation, np.eye(60))


@pytest.mark.parametrize(("factor", "order"), [(4, 0), (5, 1), (6.5, 3), (8, 0), (8, 1)])
def test_noise_that_was_enlarged_is_found_removed_and_makes_no_regions(factor, order, rng):
    clean = np.where(np.arange(64) < 32, 10.0, 13) * np.ones((64, 1))
    truth, noisy = (
        ndimage.zoom(image, factor, order=order, grid_mode=True, mode="nearest") for image in (clean, rng.normal(clean))
    )
    result = denoise(noisy)
    assert result.noise.sigma == pytest.approx(np.std(noisy - truth), rel=0.12)
    assert rms(result.image - truth) < 0.45 * rms(noisy - truth)
    assert segment(noisy).labels.max() == 2


def test_a_smooth_scene_is_not_taken_for_enlarged_noise(rng):
    for width in (2, 4, 8):
        assert native_step(ndimage.gaussian_filter(rng.normal(size=(1, 9, 64, 64)), width, axes=(2, 3))) == 1


def test_one_enlarged_band_does_not_speak_for_the_others(rng):
    bands = rng.normal(100, 8, (3, 240, 240))
    bands[0] = bands[0, :40, :40].repeat(6, 0).repeat(6, 1)
    found = estimate_noise(bands)
    assert found.sigma[1:] == pytest.approx(8, rel=0.05) and not found.correlation[1:].any()
