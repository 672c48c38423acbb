"""The shipped networks, and the sessions that run them."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest
from scipy import ndimage

from fieldwise.nn.denoising import DenoisingNetwork, Name


def estimate(network, image, origin=(0, 0)):
    guide = np.zeros_like(image) if network.name.startswith("guided") else None
    return np.array(network(image, np.isfinite(image), origin, guide))


@pytest.fixture
def image(rng):
    return ndimage.gaussian_filter(rng.normal(0, 40, (200, 215)), 4) + rng.normal(size=(200, 215))


@pytest.mark.parametrize("name", get_args(Name))
def test_a_network_ignores_the_mean_and_anchors_its_strides_to_the_scene(image, name):
    network = DenoisingNetwork(name, log_std=0.3 * name.startswith("speckle"))
    whole = estimate(network, image)
    np.testing.assert_allclose(estimate(network, image + 300), whole, atol=2e-3)
    part = estimate(network, image[21:, 37:], origin=(21, 37))
    np.testing.assert_allclose(part[:, 90:, 90:], whole[:, 111:, 127:], atol=0.01)


@pytest.mark.parametrize("name", ["additive-auto", "additive-fast", "guided-auto"])
@pytest.mark.parametrize("width", [0, 0.8])
def test_noise_is_found_whatever_its_correlation(rng, name, width):
    noise = ndimage.gaussian_filter(rng.normal(size=(128, 128)), width)
    noise /= noise.std()
    lags = tuple(np.mean(noise * np.roll(noise, lag, axis)) for axis in (0, 1) for lag in (1, 2))
    found, variance = estimate(DenoisingNetwork(name, lags), noise)
    assert np.var(found - noise) < variance.mean() < 0.1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_processes_give_the_same_result(image):
    network = pickle.loads(pickle.dumps(DenoisingNetwork("additive-fast")))
    expected = estimate(network, image)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(estimate, [network] * 8, [image] * 8))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(estimate, (network, image)).get(timeout=60))
    for result in results:
        np.testing.assert_array_equal(result, expected)
