"""The compiled kernels, against scipy and against dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, special, stats

from fieldwise.core import separable
from fieldwise.models.patch_prior import load_prior, patch_basis
from fieldwise.models.spectrum import Spectrum, correlation_kernel
from fieldwise.tasks.denoising.filters import patch_filter, patch_kernels, similar_patches
from fieldwise.transforms import wavelet

sides = st.integers(1, 40)


@given(sides, sides, st.floats(0.4, 6), st.integers(0, 1), st.integers(0, 1))
def test_smoothing_and_decimation_agree_with_scipy(rows, cols, width, down, across):
    image = np.random.default_rng(rows).normal(size=(rows, cols))
    taps = separable.gaussian(width)
    expected = ndimage.correlate(image, np.outer(*taps), mode="mirror") if min(rows, cols) > len(taps[0]) else image
    if expected is image:
        for axis in (0, 1):
            expected = ndimage.correlate1d(expected, taps[axis], axis, mode="mirror")
    np.testing.assert_allclose(separable.smooth(image, taps), expected, atol=1e-5)
    np.testing.assert_allclose(separable.decimate(image, taps, (down, across)), expected[down::2, across::2], atol=1e-5)


@given(st.integers(2, 40), st.integers(2, 40))
def test_wavelet_transform_is_undone_exactly(rows, cols):
    image = np.random.default_rng(cols).normal(size=(rows, cols))
    np.testing.assert_allclose(
        wavelet.rebuild(wavelet.reduce(image), wavelet.details(image), image.shape), image, atol=1e-5
    )


@given(sides, sides)
def test_a_constant_survives_halving_and_doubling(rows, cols):
    np.testing.assert_allclose(wavelet.expand(wavelet.reduce(np.ones((rows, cols))), (rows, cols)), 1, atol=1e-5)


def test_wavelet_transform_keeps_volume():
    pixels = np.eye(64).reshape(-1, 8, 8)
    matrix = [np.ravel([wavelet.reduce(pixel), *wavelet.details(pixel)]) for pixel in pixels]
    assert np.linalg.slogdet(matrix)[1] == pytest.approx(0, abs=1e-4)


def test_decimated_spectrum_matches_simulation(rng):
    halved = wavelet.reduce(rng.normal(size=(1000, 1000)))
    covariance = Spectrum(np.ones((64, 64))).decimated(wavelet.ANALYSIS_LOW).covariance()
    np.testing.assert_allclose(covariance[:2, 0], np.cov(halved[1:].ravel(), halved[:-1].ravel())[0], atol=0.003)


@pytest.mark.parametrize("correlation", [(0.0, 0.0), (0.6, 0.3)])
def test_patch_filter_agrees_with_dense_algebra(rng, correlation, monkeypatch):
    monkeypatch.setattr(patch_filter, "COUPLED", 63)
    monkeypatch.setattr(patch_filter, "MIN_ODDS", 1e-3)
    noise = Spectrum.from_covariance(correlation_kernel(correlation, (2, 2)))
    image = ndimage.gaussian_filter(rng.normal(0, 15, (21, 27)), 2) + rng.normal(size=(21, 27))
    designed = patch_filter.PatchFilter.design(noise)
    found_noise, found_variance = designed(image.astype(np.float32), (0, 0), True)

    prior, basis, pixel_noise = load_prior(), patch_basis(), noise.patch_covariance(8)
    coefficient_noise = basis @ pixel_noise @ basis.T
    unit = coefficient_noise.diagonal()[: patch_filter.UNIT_FREQUENCIES].mean()
    observed = patch_filter.PRIOR_SCALE * unit * prior.covariances + coefficient_noise
    gains = pixel_noise @ basis.T @ np.linalg.inv(observed)
    variances = np.array([np.diag(pixel_noise - gain @ basis @ pixel_noise) for gain in gains])
    window = np.kaiser(8, patch_filter.WINDOW_SHAPE)
    votes = np.outer(window, window).ravel() / variances**patch_filter.PRECISION_POWER
    padded = np.pad(image, (8, 32), "symmetric")
    sums = np.zeros((3, *padded.shape))
    for cell in np.ndindex(2, 3):
        corners = 16 * np.array(cell) + designed.cell_corners
        patches = np.array([basis @ padded[r : r + 8, c : c + 8].ravel() for r, c in corners])
        scores = np.transpose([stats.multivariate_normal(cov=cov).logpdf(patches) for cov in observed])
        local = special.softmax(scores + np.log(prior.weights), axis=1).mean(axis=0)
        weights = patch_kernels.LOCAL_SHARE * local + (1 - patch_kernels.LOCAL_SHARE) * prior.weights
        for (r, c), patch, shares in zip(
            corners, patches, special.softmax(scores + np.log(weights), axis=1), strict=True
        ):
            terms = votes * (gains @ patch), votes, votes * variances
            sums[:, r : r + 8, c : c + 8] += np.reshape([shares @ term for term in terms], (3, 8, 8))
    total, weight, variance = sums[:, 8:29, 8:35]
    # The kernel's exponential is approximate, which shifts the shares of unlikely components.
    np.testing.assert_allclose(found_noise, total / weight, atol=0.02)
    np.testing.assert_allclose(found_variance, variance / weight, rtol=0.05)


@pytest.mark.parametrize("contrast", [0, 3, 1e4])
def test_group_filter_agrees_with_a_dense_solve(rng, contrast):
    clean, noisy = contrast * rng.normal(size=(18, 4)) @ rng.normal(size=(4, 64)), rng.normal(size=(18, 64))
    covariance, variance = clean @ clean.T / 64, similar_patches.NOISE_VARIANCE
    expected = variance * np.linalg.solve(covariance + np.diag(variance + 1e-5 * covariance.diagonal()), noisy)
    found = noisy.astype(np.float32)
    similar_patches._keep_noise((clean @ clean.T).astype(np.float32), found)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@given(st.integers(0, 12), st.integers(0, 27))
def test_groups_are_the_most_similar_patches_within_reach(row, col):
    pilot = np.random.default_rng(row).normal(size=(2, 15, 30)).astype(np.float32)
    patches = np.lib.stride_tricks.sliding_window_view(pilot, (3, 3), axis=(1, 2))
    distances = np.square(patches - patches[:, row, col, None, None]).sum(axis=(0, 3, 4))
    distances[np.abs(np.indices(distances.shape).T - (row, col)).T.max(axis=0) > 10] = np.inf
    members = np.empty((64, 2), np.uint64)
    similar_patches._most_similar(pilot, row, col, members)
    np.testing.assert_allclose(np.sort(distances[*members.T]), np.sort(distances, axis=None)[:64], rtol=1e-5)
