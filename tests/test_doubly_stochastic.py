import numpy as np
import pytest
from helpers import db, picture, radar, rms
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fieldwise import AutoregressiveField, DoublyStochasticField, denoise
from fieldwise.models.doubly_stochastic.windows import Windows
from fieldwise.tasks.fields.doubly_stochastic import FieldParameters


def optimum(noisy, rho, noise):
    """For multiplicity 1 and known roots, from the sparse precision matrix."""
    down, across = rho.copy()
    down[0] = across[:, 0] = 0
    identity = sparse.eye(noisy.size)
    steps = [
        sparse.diags(1 / np.sqrt(1 - r**2)) @ (identity - sparse.diags(r[lag:], -lag))
        for r, lag in ((down.ravel(), noisy.shape[1]), (across.ravel(), 1))
    ]
    whitening = steps[0] @ steps[1]
    system = (noise * whitening.T @ whitening + identity).tocsc()
    return spsolve(system, noisy.ravel(), permc_spec="MMD_AT_PLUS_A").reshape(noisy.shape)


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([(8, 3), (16, 4)]), st.integers(0, 9))
def test_windows_give_back_the_image(rows, cols, lattice, start):
    image, windows = np.random.default_rng(rows).normal(size=(rows, cols)), Windows(*lattice, (rows, cols), (start, 2))
    coefficients = windows.coefficients(image)
    assert coefficients.shape[:2] == tuple(map(len, windows.centres))
    np.testing.assert_allclose(windows.blended(coefficients, 1 + coefficients[..., 0] ** 2), image, atol=1e-4)


def test_constant_parameters_give_the_stationary_field(rng):
    model, fixed = DoublyStochasticField(multiplicity=(3, 2)), FieldParameters(np.array([[[0.7]], [[0.4]]]), 2, 5)
    samples = np.array([model.sample((3, 3), parameters=fixed, rng=rng) for _ in range(3000)]) - 5
    expected = AutoregressiveField((0.7, 0.4), (3, 2), 2).covariance(*np.indices((3, 3)))
    np.testing.assert_allclose(np.mean(samples * samples[:, :1, :1], axis=0), expected, atol=0.15)


def test_tracking_gains_over_half_of_what_the_true_roots_do(rng):
    model = DoublyStochasticField(rho=(0.5, 0.99), interval=64)
    true = model.sample_parameters((224, 224), rng=rng)
    clean = model.sample((224, 224), parameters=true, rng=rng)
    noisy = clean + rng.normal(0, 0.5, clean.shape)
    roots = np.linspace(0.6, 0.92, 5)
    stationary = min(rms(AutoregressiveField((a, b)).smooth(noisy, 0.25).image - clean) for a in roots for b in roots)
    possible = db(stationary / rms(optimum(noisy, true.rho, 0.25) - clean))
    for method in ("window", "gradient"):
        tracked = model.track(noisy, 0.25, method)
        result = model.smooth(noisy, 0.25, parameters=tracked)
        assert rms(tracked.rho - true.rho) < 0.06
        assert db(stationary / rms(result.image - clean)) > 0.7 * possible > 0
        assert rms(result.std) == pytest.approx(rms(result.image - clean), rel=0.1)


def test_variance_and_mean_are_tracked_and_gaps_get_wider_error_bars(rng):
    model = DoublyStochasticField((0.5, 0.9), 2, 48, variance_spread=1, mean_spread=3)
    true = model.sample_parameters((160, 160), rng=rng)
    clean = model.sample((160, 160), parameters=true, rng=rng)
    noisy = clean + rng.normal(0, 0.3, clean.shape)
    noisy[40:60, 30:120] = np.nan
    tracked, result = model.track(noisy, 0.09), model.smooth(noisy, 0.09)
    assert np.corrcoef(np.log([tracked.variance.ravel(), true.variance.ravel()]))[0, 1] > 0.7
    assert np.corrcoef(tracked.mean.ravel(), true.mean.ravel())[0, 1] > 0.9
    for part in (np.isnan(noisy), np.isfinite(noisy)):
        assert 0.5 < rms(((result.image - clean) / result.std)[part]) < 1.5


@pytest.mark.parametrize(("method", "share"), [("autoregressive", 0.5), ("doubly-stochastic", 0.4)])
def test_denoise_methods_take_speckle_and_bands_in_any_tiles(rng, method, share):
    clean, noisy = radar(rng, 200)
    result = denoise(noisy, method)
    assert rms(db(result.image / clean)) < share * rms(db(noisy / clean))
    assert result.image.mean() == pytest.approx(clean.mean(), rel=0.02)
    assert rms(db(denoise(noisy, method, tile=64).image / result.image)) < 0.05
    grey = picture(rng, 128)
    bands = grey + rng.normal(0, 25, (3, 128, 128))
    assert rms(denoise(bands, method).image - grey) < 0.85 * rms(denoise(bands[0], method).image - grey)


def test_constant_parameters_give_the_stationary_stack(rng):
    roots, multiplicity = (0.8, 0.3, 0.7, 0.4), (2, 1, 1, 2)
    fixed = FieldParameters(np.reshape(roots, (4, 1, 1)), 1, 0)
    stack = DoublyStochasticField(multiplicity=multiplicity).sample((3, 2, 200, 200), parameters=fixed, rng=rng)
    for lags in np.ndindex(3, 2, 2, 2):
        found = np.mean(stack[0, 0, :-1, :-1] * stack[lags[0], lags[1], lags[2] :, lags[3] :][:199, :199])
        assert found == pytest.approx(AutoregressiveField(roots, multiplicity).covariance(*lags), abs=0.06)


def test_constant_parameters_filter_a_stack_nearly_as_the_exact_smoother_does(rng):
    exact, fixed = AutoregressiveField((0.9, 0.6, 0.8)), FieldParameters(np.reshape((0.9, 0.6, 0.8), (3, 1, 1)), 1, 0)
    clean = exact.sample((8, 64, 64), rng=rng)
    noisy = clean + rng.normal(0, 0.5, clean.shape)
    found = DoublyStochasticField().smooth(noisy, 0.25, parameters=fixed)
    assert rms(found.image - clean) < 1.02 * rms(exact.smooth(noisy, 0.25).image - clean)


@pytest.mark.parametrize("shape", [(8, 96, 96), (4, 3, 80, 80)])
def test_a_stack_is_tracked_and_gains_on_its_layers_alone(rng, shape):
    model = DoublyStochasticField(rho=(0.5, 0.99), interval=48)
    true = model.sample_parameters(shape, rng=rng)
    clean = model.sample(shape, parameters=true, rng=rng)
    noisy = clean + rng.normal(0, 0.5, shape)
    first = (0,) * (len(shape) - 2)
    for method in ("window", "gradient"):
        tracked = model.track(noisy, 0.25, method)
        result = model.smooth(noisy, 0.25, parameters=tracked)
        assert rms(tracked.rho - true.rho) < 0.05
        assert rms(result.std) == pytest.approx(rms(result.image - clean), rel=0.1)
    assert rms((result.image - clean)[first]) < 0.96 * rms(model.smooth(noisy[first], 0.25).image - clean[first])
    noisy[first][20:50, 20:50] = np.nan
    assert rms((model.smooth(noisy, 0.25).image - clean)[first][20:50, 20:50]) < 0.8
