"""Noise whose level changes across the scene."""

import json

import numpy as np
import pytest
from helpers import db, picture, radar, rms
from scipy import ndimage

from fieldwise import Noise, denoise, estimate_noise, segment

ACROSS = np.linspace(0, 1, 384) * np.ones((384, 1))


def test_gaussian_noise_is_followed_in_any_tiles(rng):
    clean, sigma = picture(rng, 384), 5 + 25 * ACROSS
    noisy = clean + sigma * rng.standard_normal(clean.shape)
    result = denoise(noisy, "fast")
    np.testing.assert_allclose(result.noise.sigma * result.noise.level.at((0, 0), clean.shape)[0], sigma, rtol=0.25)
    for side, level in ((np.s_[:, :64], 7), (np.s_[:, -64:], 28)):
        told = denoise(noisy, "fast", noise=Noise(sigma=level))
        assert told.noise.level is None
        assert rms((result.image - clean)[side]) < 1.05 * rms((told.image - clean)[side])
    assert rms(denoise(noisy, "fast", tile=100).image - result.image) < 0.05
    assert "across the scene" in str(result.noise) and json.dumps(result.noise.to_dict())


def test_speckle_is_followed_without_bias(rng):
    clean, looks = radar(rng, 384)[0], 1.5 + 8 * ACROSS
    result = denoise(clean * rng.gamma(looks, 1 / looks), "fast")
    for side in (np.s_[:, :64], np.s_[:, -64:]):
        assert db(result.image / clean)[side].mean() == pytest.approx(0, abs=0.15)
        assert np.mean((abs(result.image - clean) < 1.96 * result.std)[side]) > 0.9


def test_regions_are_found_on_the_quiet_side_and_not_invented_on_the_noisy_one(rng):
    clean = np.zeros(ACROSS.shape)
    clean[100:140, 20:60], clean[250:330, 280:360] = 2.5, 20
    assert segment(clean + (4 + 26 * ACROSS) * rng.standard_normal(clean.shape)).labels.max() == 3


def test_a_scene_whose_contrast_grows_across_it_has_steady_noise(rng):
    patches = np.kron(rng.normal(0, 1, (64, 64)), np.ones((6, 6)))
    assert estimate_noise(30 * ACROSS * patches + rng.standard_normal(ACROSS.shape)).level is None


def test_even_texture_that_grows_under_steady_noise_is_not_followed(rng):
    texture = ndimage.gaussian_filter(rng.standard_normal(ACROSS.shape), 0.7)
    assert estimate_noise(5 * ACROSS * texture + rng.standard_normal(ACROSS.shape)).level is None


def test_a_step_between_subswaths_is_followed(rng):
    sigma = np.where(ACROSS.T < 0.5, 4, 16)
    found = estimate_noise(picture(rng, 384) + sigma * rng.standard_normal(sigma.shape))
    local, away = found.sigma * found.level.at((0, 0), sigma.shape)[0], abs(ACROSS.T - 0.5) > 0.1
    np.testing.assert_allclose(local[away], sigma[away], rtol=0.2)


def test_a_slight_change_is_ignored(rng):
    assert estimate_noise((10 + 1.5 * ACROSS) * rng.standard_normal(ACROSS.shape)).level is None


def test_a_trend_that_the_windows_scatter_could_explain_is_ignored(rng):
    scatter = np.kron(rng.lognormal(0, 0.2, (6, 6)), np.ones((64, 64)))
    assert estimate_noise((1 + 0.5 * ACROSS) * scatter * rng.standard_normal(ACROSS.shape)).level is None
