import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

from fieldwise import FieldwiseError
from fieldwise.inverse import solve_linear, solve_nonlinear

TIMES = np.linspace(0, 4, 30)


def draw(rng, shape, complex_):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if complex_ else 0)


def smoothing(rows=40, cols=25):
    return np.exp(-(np.subtract.outer(np.linspace(0, 1, rows), np.linspace(0, 1, cols)) ** 2) / 0.01)


def decay(x):
    return x[0] * np.exp(-TIMES / x[1])


@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 7), st.booleans())
def test_no_strength_is_the_moore_penrose_inverse(rows, cols, rank, complex_):
    rng = np.random.default_rng([rows, cols, rank])
    matrix, data = draw(rng, (rows, rank), complex_) @ draw(rng, (rank, cols), complex_), draw(rng, rows, complex_)
    expected = np.linalg.pinv(matrix, 1e-12) @ data
    for method in ("tikhonov", "truncated"):
        np.testing.assert_allclose(solve_linear(matrix, data, method, strength=0).parameters, expected, atol=1e-7)
        for rule in ("evidence", "gcv"):
            found = solve_linear(matrix, data, method, strength=rule)
            assert np.linalg.norm(found.parameters) <= np.linalg.norm(expected) + 1e-7
            assert not np.isnan(found.std).any()


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("shape", [(12, 7), (5, 9)])
@pytest.mark.parametrize("complex_", [False, True])
def test_tikhonov_is_the_posterior_of_the_normal_equations(rng, order, shape, complex_):
    matrix, data, root = (draw(rng, size, complex_) for size in (shape, shape[0], (shape[0], 30)))
    noise, penalty = root @ root.conj().T / 30, np.diff(np.eye(shape[1]), order, axis=0)
    weighted = matrix.conj().T @ np.linalg.inv(noise)
    covariance = np.linalg.inv(weighted @ matrix + 0.7**2 * penalty.T @ penalty)
    found = solve_linear(matrix, data, strength=0.7, penalty=order, sigma=noise)
    np.testing.assert_allclose(found.covariance, covariance, atol=1e-9)
    np.testing.assert_allclose(found.parameters, covariance @ weighted @ data, atol=1e-9)
    assert found.resolved == pytest.approx(np.trace(covariance @ weighted @ matrix).real)


def test_strengths_optimise_their_dense_scores(rng):
    matrix = smoothing()
    data, strengths = matrix @ rng.normal(size=25) + rng.normal(0, 0.1, 40), np.geomspace(0.01, 1, 100)
    evidence = [
        stats.multivariate_normal.logpdf(data, cov=0.01 * (np.eye(40) + matrix @ matrix.T / s**2)) for s in strengths
    ]
    rests = [np.eye(40) - matrix @ np.linalg.solve(matrix.T @ matrix + s**2 * np.eye(25), matrix.T) for s in strengths]
    scores = [np.sum((rest @ data) ** 2) / np.trace(rest) ** 2 for rest in rests]
    assert 0.1 * solve_linear(matrix, data, sigma=0.1).strength == pytest.approx(
        strengths[np.argmax(evidence)], rel=0.03
    )
    assert solve_linear(matrix, data, strength="gcv").strength == pytest.approx(strengths[np.argmin(scores)], rel=0.03)
    cut = solve_linear(matrix, data, "truncated", strength=0.5).parameters
    np.testing.assert_allclose(cut, np.linalg.pinv(matrix, 0.5 / np.linalg.norm(matrix, 2)) @ data, atol=1e-9)


@pytest.mark.parametrize("method", ["tikhonov", "truncated"])
def test_linear_error_bars_are_calibrated(rng, method):
    scores = []
    for truth in rng.normal(size=(40, 25)):
        found = solve_linear(smoothing(), smoothing() @ truth + rng.normal(0, 0.1, 40), method)
        scores.append((found.parameters - truth) / found.std)
    assert np.std(scores) == pytest.approx(1, abs=0.12)


def test_gaps_units_and_sparseness_change_nothing(rng):
    matrix = smoothing()
    data = matrix @ np.sin(np.arange(25) / 4) + rng.normal(0, 0.1, 40)
    expected = solve_linear(matrix[3:], data[3:], penalty=1)
    found = solve_linear(
        sparse.csr_array(1e-20 * matrix), np.ma.masked_array(1e15 * data, np.arange(40) < 3), penalty=1
    )
    np.testing.assert_allclose(found.parameters / 1e35, expected.parameters, atol=1e-4)
    np.testing.assert_array_equal(np.isnan(found.residuals), np.arange(40) < 3)


@pytest.mark.parametrize("sigma", [None, np.linspace(0.05, 0.2, 30)])
def test_nonlinear_fit_is_scipys(rng, sigma):
    data = decay([3, 1.5]) + rng.normal(0, 0.1, 30)
    expected, covariance = optimize.curve_fit(lambda _, *x: decay(x), TIMES, data, [1, 1], sigma, sigma is not None)
    for jacobian in (None, lambda x: np.column_stack([decay(x) / x[0], decay(x) * TIMES / x[1] ** 2])):
        found = solve_nonlinear(decay, data, [1, 1], sigma=sigma, jacobian=jacobian)
        np.testing.assert_allclose(found.parameters, expected, rtol=1e-5)
        np.testing.assert_allclose(found.covariance, covariance, rtol=1e-3)


@pytest.mark.parametrize("robust", [False, True])
def test_ellipses_cover_as_often_as_they_say(rng, robust):
    covered = []
    for _ in range(60):
        data = decay([3, 1.5]) + rng.normal(0, 0.05, 30)
        data[rng.integers(30, size=3)] += 2 * robust
        covered.append(solve_nonlinear(decay, data, [2, 1], robust=robust).covers([3, 1.5], 0.8))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.12)


def test_complex_data_and_several_starts(rng):
    def wave(x):
        return np.exp(1j * x[0] * TIMES)

    data = wave([9]) + 0.1 * draw(rng, 30, True) / np.sqrt(2)
    found = solve_nonlinear(wave, data, np.arange(1, 12)[:, None], sigma=0.1)
    assert found.covers([9], 0.99) and not found.covers([9.1])
    assert found.std[0] == pytest.approx(0.1 / np.sqrt(2 * np.sum(TIMES**2)), rel=1e-4)


def test_offsets_and_units_of_parameters_do_not_matter(rng):
    data = decay([3, 1.5]) + rng.normal(0, 0.05, 30)
    expected = solve_nonlinear(decay, data, [1, 1])
    found = solve_nonlinear(lambda x: decay([1e12 * x[0], x[1] - 5e6]), data, [0, 5e6 + 1])
    np.testing.assert_allclose(found.parameters * (1e12, 1) - (0, 5e6), expected.parameters, rtol=1e-4)
    np.testing.assert_allclose(found.std * (1e12, 1), expected.std, rtol=1e-3)


def test_what_the_data_cannot_tell_has_infinite_variance(rng):
    data = decay([3, 1.5]) + rng.normal(0, 0.05, 30)
    found = solve_nonlinear(lambda x: decay([x[0] * x[1], 1e9 * x[2]]), data, [1, 1, 1e-9, 5])
    assert np.isinf(found.std).tolist() == [True, True, False, True]
    assert 1e9 * found.std[2] == pytest.approx(solve_nonlinear(decay, data, [1, 1]).std[1], rel=0.01)
    assert np.isinf(solve_nonlinear(lambda x: x**2, [4.0], [1]).std[0])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: solve_linear(np.eye(3), [1, 2]), "does not fit"),
        (lambda: solve_linear(np.eye(2), [1, 2], sigma=[1, 0]), "positive"),
        (lambda: solve_linear(np.eye(2), [1, 2], sigma=[[1, 2], [2, 1]]), "positive"),
        (lambda: solve_linear(np.eye(2), [1, 2], strength="best"), "strength"),
        (lambda: solve_linear(np.eye(2), [1, 2], penalty=2), "penalty"),
        (lambda: solve_linear([[1, -1]], [1], penalty=1), "Neither"),
        (lambda: solve_linear([[np.nan]], [1]), "missing"),
        (lambda: solve_linear(np.eye(2), ["a", "b"]), "numbers"),
        (lambda: solve_linear(sparse.eye_array(20_000), np.ones(20_000)), "10,000"),
        (lambda: solve_nonlinear(decay, np.ones(5), [1, 1]), "shape"),
        (lambda: solve_nonlinear(decay, np.full(30, np.nan), [1, 1]), "missing"),
        (lambda: solve_nonlinear(np.log, [1.0], [-1]), "converge"),
        (lambda: solve_nonlinear(lambda x: x[:1], [1.0], [1, 2]), "cannot fix"),
    ],
)
def test_bad_problems_are_refused(call, reason):
    with pytest.raises(FieldwiseError, match=reason):
        call()
