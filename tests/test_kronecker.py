from functools import reduce

import numpy as np
import pytest

from fieldwise import AutoregressiveField, InputError
from fieldwise.inverse import solve_kronecker, solve_linear


@pytest.mark.parametrize("shapes", [[(9, 5), (7, 6)], [(4, 6), (8, 3), (5, 5)]])
@pytest.mark.parametrize("options", [{}, {"sigma": 0.3}, {"strength": 0}, {"method": "truncated"}])
@pytest.mark.parametrize("unit", [0, 1j])
def test_it_equals_the_dense_solution(rng, shapes, options, unit):
    matrices = [rng.normal(size=shape) + unit * rng.normal(size=shape) for shape in shapes]
    dense = reduce(np.kron, matrices)
    data = dense @ rng.normal(size=dense.shape[1]) + rng.normal(0, 0.3, len(dense))
    found = solve_kronecker(matrices, data.reshape([rows for rows, _ in shapes]), **options)
    expected = solve_linear(dense, data, **options)
    for name in ("parameters", "std", "residuals", "scale", "resolved"):
        np.testing.assert_allclose(np.ravel(getattr(found, name)), getattr(expected, name), 1e-3, 1e-5, err_msg=name)


def test_a_smooth_prior_gives_honest_errors(rng):
    truth = AutoregressiveField.from_interval((6, 12), 2).sample((150, 200), rng=rng)
    blurs = [np.exp(-0.5 * ((np.arange(0, n, 2)[:, None] - np.arange(n)) / 2) ** 2) for n in truth.shape]
    data = blurs[0] @ truth @ blurs[1].T + rng.normal(0, 1, (75, 100))
    found = solve_kronecker(blurs, data, interval=(6, 12))
    assert np.std((found.parameters - truth) / found.std) == pytest.approx(1, abs=0.1)
    assert np.std(found.parameters - truth) < 0.7 * np.std(solve_kronecker(blurs, data).parameters - truth)


@pytest.mark.parametrize(
    ("matrices", "data", "words"),
    [
        ([np.eye(2)], np.ones((2, 2)), "one for each"),
        ([np.eye(3)], np.ones(2), "does not fit"),
        ([np.eye(2)], [1, np.nan], "missing"),
    ],
)
def test_refusals(matrices, data, words):
    with pytest.raises(InputError, match=words):
        solve_kronecker(matrices, data)
