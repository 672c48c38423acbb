"""Linear problems, by the singular-value decomposition."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.inverse.observations import Observations, numbers
from fieldwise.inverse.solution import Solution
from fieldwise.inverse.strength import Projection

# The decomposition is dense and so is the covariance. At these sizes they take minutes and some gigabytes.
MAX_PARAMETERS, MAX_ENTRIES = 10_000, 200_000_000


@dataclass(frozen=True, eq=False)
class LinearSolution(Solution):
    """A `Solution`, with the regularisation that `solve_linear` chose.

    Attributes
    ----------
    strength : float
        The singular value at which components are halved, or under which they are dropped.
    resolved : float
        The effective number of parameters: how many independent combinations of them come from the data.
    singular_values : array
        Of the matrix in units of the noise and of the penalty.
    """

    strength: float
    resolved: float
    singular_values: NDArray[np.float64] = field(repr=False)


def solve_linear(
    matrix: Any,
    data: Any,
    method: Literal["tikhonov", "truncated"] = "tikhonov",
    *,
    strength: Literal["evidence", "gcv"] | float = "evidence",
    penalty: Any = 0,
    sigma: Any = None,
) -> LinearSolution:
    """Find x from data = matrix @ x + noise, however ill-posed, choosing the regularisation.

    With the singular-value decomposition (SVD) U diag(s) V' of the matrix, x = sum_i f_i (u_i' data / s_i) v_i.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (m, n)
        Real or complex, with up to 10,000 columns.
    data : array of shape (m,)
        Data that are NaN or masked are left out.
    method : {"tikhonov", "truncated"}
        Tikhonov's filter factors are f = s^2 / (s^2 + strength^2), which minimise |data - matrix @ x|^2 + strength^2 |L
        x|^2. The truncated SVD has f = 1 for s over the strength, and 0 otherwise.
    strength : {"evidence", "gcv"} or float
        Maximise the marginal likelihood of the data if L x is white and Gaussian, or minimise the generalised
        cross-validation (GCV) score, or take this number. With 0, either method is the Moore-Penrose inverse.
    penalty : int or array
        L: 0 for small x, 1 or 2 for small first or second differences, or any matrix of n columns.
    sigma : float or array, optional
        The noise: a standard deviation, one for each datum, or the covariance matrix. By default its level is estimated
        from the residuals.

    Returns
    -------
    LinearSolution
        Its covariance includes what regularisation loses, except at a strength of 0, where nothing says how large that
        is.

    References
    ----------
    .. [1] Golub, Heath and Wahba (1979), "Generalized cross-validation as a method for choosing a good ridge
       parameter", Technometrics 21(2), 215-223. doi:10.1080/00401706.1979.10489751

    Examples
    --------
    >>> times = np.linspace(0, 1, 100)
    >>> integrate, truth = np.tri(100) / 100, np.sin(6 * times)
    >>> data = integrate @ truth + np.random.default_rng(0).normal(0, 0.01, 100)
    >>> found = solve_linear(integrate, data, penalty=2)
    >>> round(found.scale, 2), bool(np.std(found.parameters - truth) < 0.1)
    (0.01, True)
    """
    refuse_odd_choices(method, strength, ("evidence", "gcv"))
    seen = Observations.of(data, sigma)
    matrix = checked_matrix(matrix, seen.data)
    white, target = seen.whitened(matrix), seen.whitened(seen.data)
    basis, free, unpenalised = _standard_form(white, _penalty(penalty, matrix.shape[1]))
    start = free @ target
    projection, directions = Projection.of(
        white if basis is None else white @ basis, target - white @ start, unpenalised, seen.absolute
    )
    chosen, balance = projection.strengths(strength, truncated=method == "truncated")
    values, factors = projection.values, projection.factors(chosen, method == "truncated")
    freedom = projection.count - factors.sum()
    scale = np.sqrt(projection.misfit(factors) / freedom) if freedom > 0 else np.nan
    variance = 1.0 if seen.absolute else scale**2 if freedom > 0 else np.inf
    # Noise in the share of each component that is kept, and the prior's variance in the share that is not.
    prior = 1 / balance**2 if balance else 0
    spread = (directions * ((factors / values) ** 2 + (1 - factors) ** 2 * prior)) @ directions.conj().T
    if len(values) < len(spread):
        spread += prior * (np.eye(len(spread)) - directions @ directions.conj().T)
    parameters = directions @ (factors * projection.coefficients / values)
    if basis is not None:
        parameters, spread = start + basis @ parameters, basis @ spread @ basis.conj().T + free @ free.conj().T
    covariance = variance * spread if variance < np.inf else np.diag(np.full(len(spread), np.inf))
    residuals, resolved = seen.residuals(matrix @ parameters), float(factors.sum() + unpenalised)
    freedom = np.inf if seen.absolute else float(freedom)
    return LinearSolution(parameters, covariance, residuals, float(scale), freedom, chosen, resolved, values)


def refuse_odd_choices(method: str, strength: Any, rules: tuple[str, ...]) -> None:
    checks.choice("method", method, ("tikhonov", "truncated"))
    if not (0 <= float(strength) < np.inf if isinstance(strength, Real) else str(strength) in rules):
        named = ", ".join(f'"{rule}"' for rule in rules)
        raise InputError(f"strength must be {named} or a number of 0 or more, not {strength!r}.")
    if not isinstance(strength, str):
        checks.workable("strength", strength)


def checked_matrix(matrix: Any, data: Array) -> Array:
    shape = matrix.shape if hasattr(matrix, "shape") else numbers(matrix, "matrix").shape
    if len(shape) != 2 or data.shape != shape[:1] or not shape[1]:
        raise InputError(f"A matrix of shape {shape} does not fit data of shape {data.shape}: give it a row for each.")
    if shape[1] > MAX_PARAMETERS or shape[0] * shape[1] > MAX_ENTRIES:
        raise InputError(
            f"The matrix may have {MAX_PARAMETERS:,} columns and {MAX_ENTRIES:,} entries: use scipy's lsqr for more."
        )
    if not np.isfinite((dense := numbers(matrix, "matrix"))[np.isfinite(data)]).all():
        raise InputError("The matrix has missing or infinite entries: mark those rows' data as NaN.")
    dense = np.where(np.isfinite(data)[:, None], dense, 0)
    checks.workable("The matrix", dense)
    return dense


def _penalty(penalty: Any, size: int) -> Array | None:
    if isinstance(penalty, Integral) and 0 <= int(penalty) < size:
        return np.diff(np.eye(size), int(penalty), axis=0) if penalty else None
    operator = numbers(penalty, "penalty")
    if operator.ndim != 2 or operator.shape[1] != size or not (np.isfinite(operator).all() and operator.any()):
        raise InputError(f"penalty must be an order of differences under {size}, or a matrix of {size} columns.")
    checks.workable("The penalty", operator)
    return operator


def _standard_form(matrix: Array, penalty: Array | None) -> tuple[Array | None, Array, int]:
    """Write x = free @ data + basis @ w, so that the penalty is |w|^2. Count what it leaves to plain least squares."""
    if penalty is None:
        return None, np.zeros(matrix.shape[::-1]), 0
    _, values, rows = linalg.svd(penalty, full_matrices=len(penalty) < penalty.shape[1])
    rank = np.count_nonzero(values > values[0] * max(penalty.shape) * np.finfo(float).eps)
    basis, null = rows[:rank].conj().T / values[:rank], rows[rank:].conj().T
    if not null.size:
        return basis, np.zeros(matrix.shape[::-1]), 0
    tolerance = linalg.norm(matrix) * max(matrix.shape) * np.finfo(float).eps
    inverse, determined = linalg.pinv(matrix @ null, atol=tolerance, return_rank=True)
    if determined < null.shape[1]:
        raise InputError("Neither the data nor the penalty bound some of the parameters: choose a lower penalty.")
    return basis - null @ (inverse @ matrix @ basis), null @ inverse, int(determined)
