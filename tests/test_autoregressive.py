from functools import reduce

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal

from fieldwise import AutoregressiveField
from fieldwise.core.errors import InputError
from fieldwise.models.autoregressive import filters

# Correlation interval, noise variance, the optimal error at multiplicities 1 to 3, and the cascade's loss at 1 and 2.
REFERENCE = [
    (5, 10, (0.4852, 0.3715, 0.3332), (1.015, 1.01)),
    (15, 1, (0.0869, 0.0287, 0.0186), (1.029, 1.018)),
    (50, 1, (0.0337, 0.0058, 0.0032), (1.086, 1.053)),
]


def correlations(rho, multiplicity, count):
    """From the impulse response, whose terms are all positive."""
    response = signal.unit_impulse(20_000)
    for _ in range(multiplicity):
        response = signal.lfilter([1], [1, -rho], response)
    return np.array([response[lag:] @ response[: len(response) - lag] for lag in range(count)]) / (response @ response)


def prior(model, shape):
    axes = zip(model.rho, model.multiplicity, shape, strict=True)
    return model.variance * reduce(np.kron, [linalg.toeplitz(correlations(*axis)) for axis in axes])


def posterior(covariance, image, noise):
    seen = np.isfinite(image).ravel()
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)] + noise * np.eye(seen.sum()), covariance[seen]).T
    variance = covariance.diagonal() - np.sum(gain * covariance[:, seen], axis=1)
    return (gain @ image.ravel()[seen]).reshape(image.shape), np.sqrt(variance).reshape(image.shape)


axes = st.tuples(st.sampled_from([0, 0.3, 0.8, 0.99]), st.integers(1, 4), st.integers(1, 7))


@given(st.lists(axes, min_size=1, max_size=3), st.sampled_from([1e-3, 1, 30]), st.sampled_from([0, 0.3, 1]))
def test_smoother_and_filter_equal_dense_algebra(axes, noise, gaps):
    rho, multiplicity, shape = zip(*axes, strict=True)
    model, rng = AutoregressiveField(rho, multiplicity, 2), np.random.default_rng(sum(shape))
    image = np.where(rng.random(shape) < gaps, np.nan, rng.normal(size=shape))
    result = model.smooth(image, noise)
    np.testing.assert_allclose([result.image, result.std], posterior(prior(model, shape), image, noise), atol=1e-6)
    causal, row = model.filter(image, noise), shape[0] // 2
    image[row + 1 :] = np.nan
    mean, std = posterior(prior(model, shape), image, noise)
    np.testing.assert_allclose([causal.image[row], causal.std[row]], [mean[row], std[row]], atol=1e-6)


def test_a_large_image_is_exact_at_its_borders(rng):
    model, image = AutoregressiveField((0.8, 0.6), (2, 3)), rng.normal(size=(397, 300))
    (down, rows), (across, cols) = (
        linalg.eigh(linalg.toeplitz(correlations(*a))) for a in [(0.8, 2, 397), (0.6, 3, 300)]
    )
    gain = 1 - 0.5 / (np.outer(down, across) + 0.5)
    result = model.smooth(image, 0.5)
    np.testing.assert_allclose(result.image, rows @ (gain * (rows.T @ image @ cols)) @ cols.T, atol=1e-4)
    np.testing.assert_allclose(result.std**2, 0.5 * rows**2 @ gain @ cols.T**2, rtol=1e-3)
    np.testing.assert_allclose(model.wiener(image, 0.5).image[80:-80, 80:-80], result.image[80:-80, 80:-80], atol=1e-4)


def test_gaps_in_a_large_image_are_solved_for_as_in_a_small_one(rng, monkeypatch):
    model = AutoregressiveField((0.85, 0.8), 2)
    image = model.sample((100, 90), rng=rng) + rng.normal(0, 0.5, (100, 90))
    image[rng.random(image.shape) < 0.2] = image[30:60, 20:50] = np.nan
    exact = model.smooth(image, 0.25)
    monkeypatch.setattr(filters, "KALMAN_WORK", 0)
    result = model.smooth(image, 0.25)
    np.testing.assert_allclose(result.image, exact.image, atol=1e-3)
    np.testing.assert_allclose(result.std, exact.std, rtol=0.1)


@pytest.mark.parametrize(("rho", "multiplicity"), [(0.5, 1), (0.9, 2), (0.99, 4)])
def test_covariance_spectrum_and_coefficients_agree(rho, multiplicity):
    model = AutoregressiveField(rho, multiplicity, 3)
    np.testing.assert_allclose(model.covariance(np.arange(400)), 3 * correlations(rho, multiplicity, 400), atol=1e-10)
    spectrum = model.spectrum(2 * np.pi * np.arange(2**14) / 2**14)
    np.testing.assert_allclose(np.fft.ifft(spectrum).real[:400], model.covariance(np.arange(400)), atol=1e-10)
    polynomial = 1 - np.polyval(model.coefficients[::-1], np.exp(-1j))
    assert model.spectrum(1) == pytest.approx(model.innovation_variance / abs(polynomial) ** 2)
    assert AutoregressiveField.from_interval(model.interval, multiplicity).rho == pytest.approx((rho,))


def test_habibi_is_the_simplest_case():
    np.testing.assert_allclose(AutoregressiveField((0.9, 0.8)).coefficients, [[0, 0.8], [0.9, -0.72]])


def test_samples_are_stationary_from_the_first_pixel(rng):
    model, shape = AutoregressiveField((0.99, 0.5, 0.7), (4, 1, 2), 2), (5, 2, 3)
    samples = np.array([model.sample(shape, rng=rng).ravel() for _ in range(4000)])
    np.testing.assert_allclose(np.cov(samples.T), prior(model, shape), atol=0.2)
    # The innovation is 1e-7 of the field here, so this shows that nothing cancels.
    smooth = AutoregressiveField(0.99, 4)
    steps = np.convolve(smooth.sample(5000, rng=rng), np.poly([0.99] * 4), "valid")
    assert steps.var() == pytest.approx(smooth.innovation_variance, rel=0.1)


@pytest.mark.parametrize(("interval", "noise", "errors", "losses"), REFERENCE)
def test_reference_table_in_closed_form_and_by_simulation(interval, noise, errors, losses, rng):
    for multiplicity, error in enumerate(errors, 1):
        model = AutoregressiveField.from_interval((interval, interval), multiplicity)
        assert model.error_variance(noise) == pytest.approx(error, abs=6e-5)
        if multiplicity < 3:
            loss = model.error_variance(noise, "cascade") / model.error_variance(noise)
            assert loss == pytest.approx(losses[multiplicity - 1], abs=0.006)
        truth = model.sample((640, 640), rng=rng)
        noisy = truth + rng.normal(0, noise**0.5, truth.shape)
        for method in ("wiener", "cascade", "smooth", "filter")[: 4 if interval == 15 else 2]:
            measured = np.mean((getattr(model, method)(noisy, noise).image - truth)[48:-48, 48:-48] ** 2)
            assert measured == pytest.approx(model.error_variance(noise, method), rel=0.15 if interval == 50 else 0.06)


@pytest.mark.parametrize(
    ("rho", "multiplicity", "shape", "noise"),
    [
        ((0.8, 0.7), (3, 1), (300, 300), 0.1),
        ((0.95,), (2,), (50_000,), 0.05),
        ((0.6, 0.8, 0.5), (1, 2, 1), (50,) * 3, 1),
    ],
)
def test_a_fit_recovers_the_model_despite_a_mean_and_gaps(rho, multiplicity, shape, noise, rng):
    image = AutoregressiveField(rho, multiplicity).sample(shape, rng=rng) + rng.normal(7, noise**0.5, shape)
    image[rng.random(shape) < 0.002] = np.nan
    found = AutoregressiveField.fit(1e3 * image)
    assert found.model.multiplicity == multiplicity
    assert found.model.rho == pytest.approx(rho, abs=0.03)
    assert (found.noise_variance, found.mean) == pytest.approx((1e6 * noise, 7e3), rel=0.06)
    assert AutoregressiveField.fit(image, multiplicity, "yule-walker").model.rho == pytest.approx(rho, abs=0.1)


def test_labels_and_precision_are_kept():
    image = xr.DataArray(np.ones((3, 4), np.float32), {"y": [5, 6, 7]}, ("y", "x"))
    result = AutoregressiveField((0.5, 0.5)).smooth(image, 1).image
    assert (result.dtype, result.y.values.tolist()) == (np.float32, [5, 6, 7])


@pytest.mark.parametrize(
    "call",
    [
        lambda: AutoregressiveField(1),
        lambda: AutoregressiveField(np.nan),
        lambda: AutoregressiveField("0.5"),
        lambda: AutoregressiveField(()),
        lambda: AutoregressiveField(0.5, 1.5),
        lambda: AutoregressiveField((0.5, 0.5), (1, 2, 3)),
        lambda: AutoregressiveField(0.5, 1, 0),
        lambda: AutoregressiveField(0.5).sample((3, 3)),
        lambda: AutoregressiveField(0.5).smooth(np.ones((3, 3)), 1),
        lambda: AutoregressiveField(0.5).smooth(np.ones(3), -1),
        lambda: AutoregressiveField(0.5).wiener(np.array([1, np.nan]), 1),
        lambda: AutoregressiveField.fit(np.ones((20, 20))),
    ],
)
def test_invalid_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()
