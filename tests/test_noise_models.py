"""Each model's variance-stabilising transform, and the MNF transform."""

import numpy as np
import pytest
from helpers import FROM_INTENSITY
from scipy import linalg

from fieldwise import Noise
from fieldwise.noise.models import noise_model
from fieldwise.transforms.mnf import mnf

MEANS = np.array([0.002, 0.03, 0.4])[None, :, None]


@pytest.mark.parametrize("units", FROM_INTENSITY)
def test_speckle_over_a_floor_is_stabilised_and_restored(rng, units):
    noisy = FROM_INTENSITY[units]((MEANS + 0.0005) * rng.gamma(20, 1 / 20, (1, 3, 40_000)) - 0.0005)
    model = noise_model(Noise(looks=20, floor=0.0005, units=units).for_bands(1), noisy)
    logs = model.stabilise(noisy)
    np.testing.assert_allclose(logs.var(axis=2), model.variance[0], rtol=0.03)
    restored = model.invert(logs.mean(axis=2, keepdims=True) - model.bias, np.zeros(1))[0]
    np.testing.assert_allclose(restored, FROM_INTENSITY[units](MEANS), rtol=0.01)


def test_scaled_counts_are_stabilised_and_restored(rng):
    noisy = 100 + 3.0 * rng.poisson(2000 * MEANS, (1, 3, 40_000))
    model = noise_model(Noise(gain=3, offset=100).for_bands(1), noisy)
    roots = model.stabilise(noisy)
    np.testing.assert_allclose(roots.var(axis=2), 1, rtol=0.03)
    mean, std = model.invert(roots.mean(axis=2, keepdims=True), np.ones(1))
    np.testing.assert_allclose(mean - 100, 6000 * MEANS, rtol=0.01)
    np.testing.assert_allclose(std, noisy.std(axis=2, keepdims=True), rtol=0.03)


def test_mnf_solves_the_generalised_eigenproblem(rng):
    scene, noise = (np.cov(rng.normal(size=(5, 12))) for _ in range(2))
    forward = mnf(scene, noise)
    np.testing.assert_allclose(forward @ noise @ forward.T, np.eye(5), atol=1e-9)
    np.testing.assert_allclose(forward @ scene @ forward.T, np.diag(linalg.eigvalsh(scene, noise)[::-1]), atol=1e-9)
