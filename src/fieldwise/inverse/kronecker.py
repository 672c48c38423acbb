"""Tensor equations: linear problems whose matrix is a Kronecker product, and is never formed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.inverse.linear import checked_matrix, refuse_odd_choices
from fieldwise.inverse.observations import numbers
from fieldwise.inverse.strength import Projection
from fieldwise.models.autoregressive.root import Root, outer

MAX_VALUES = 10**8


@dataclass(frozen=True, eq=False)
class TensorSolution:
    """What `solve_kronecker` returns. A covariance would be as large as the matrix, so only its diagonal is given.

    Attributes
    ----------
    parameters, std : array
        The estimate and its standard errors, with an axis for each matrix.
    residuals : array
        The data less the model.
    scale : float
        The noise that the residuals show: its standard deviation or, if `sigma` was given, its ratio to that.
    strength : float
        The singular value at which components are halved, or under which they are dropped.
    resolved : float
        The effective number of parameters.
    """

    parameters: NDArray[np.inexact] = field(repr=False)
    std: NDArray[np.float64] = field(repr=False)
    residuals: NDArray[np.inexact] = field(repr=False)
    scale: float
    strength: float
    resolved: float


def solve_kronecker(
    matrices: Sequence[Any],
    data: Any,
    method: Literal["tikhonov", "truncated"] = "tikhonov",
    *,
    strength: Literal["evidence"] | float = "evidence",
    interval: float | Sequence[float] = 0,
    sigma: float | None = None,
) -> TensorSolution:
    """Find x from data = (A kron B kron ...) x + noise, where each matrix acts along one axis. For two, A x B' = data.

    The singular values and vectors of a Kronecker product are the products of its factors', so the answer is that of
    `solve_linear`, from one small decomposition for each axis.

    Parameters
    ----------
    matrices : sequence of arrays
        One for each axis of the data, with a row for each place along it. Real or complex.
    data : array
        With nothing missing. To leave out a whole slice, drop it and its matrix's row.
    method : {"tikhonov", "truncated"}
        As for `solve_linear`.
    strength : "evidence" or float
        Likewise. With 0, either method is the Moore-Penrose inverse.
    interval : float or sequence of float
        The steps along each axis over which x is expected to stay correlated, as a smooth autoregressive field. With
        0, x is only expected to be small.
    sigma : float, optional
        The standard deviation of the noise. By default it is estimated from the residuals.

    Returns
    -------
    TensorSolution

    References
    ----------
    .. [1] Van Loan (2000), "The ubiquitous Kronecker product", Journal of Computational and Applied Mathematics 123.

    Examples
    --------
    >>> down, across, truth = np.tri(30), np.tri(40), np.outer(np.hanning(30), np.hanning(40))
    >>> data = down @ truth @ across.T + np.random.default_rng(0).normal(0, 0.5, (30, 40))
    >>> found = solve_kronecker([down, across], data, interval=10)
    >>> round(found.scale, 1), bool(np.std(found.parameters - truth) < 0.05)
    (0.5, True)
    """
    refuse_odd_choices(method, strength, ("evidence",))
    data, unit = numbers(data, "data"), 1 if sigma is None else checks.positive("sigma", sigma)
    if not (isinstance(matrices, list | tuple) and 0 < len(matrices) == data.ndim and data.size):
        raise InputError(f"Give a list of matrices, with one for each of the data's {data.ndim} axes.")
    if not np.isfinite(data).all():
        raise InputError("A missing datum breaks the Kronecker form: drop its whole slice, or use solve_linear.")
    checks.workable("The largest datum", data / unit)
    factors = [checked_matrix(matrix, np.zeros(length)) for matrix, length in zip(matrices, data.shape, strict=True)]
    if np.prod([max(matrix.shape) for matrix in factors], dtype=float) > MAX_VALUES:
        raise InputError(f"A tensor equation may have {MAX_VALUES:,} unknowns: solve it in parts.")
    roots = list(
        map(_prior_root, *checks.per_axis(matrices=[matrix.shape[1] for matrix in factors], interval=interval))
    )
    lefts, values, rights = zip(*(linalg.svd(m @ r, False) for m, r in zip(factors, roots, strict=True)), strict=True)
    directions = [root @ right.conj().T for root, right in zip(roots, rights, strict=True)]
    products, coefficients = outer(values) / unit, _applied([left.conj().T for left in lefts], data / unit)
    kept = products > products.max() * max(max(m.shape) for m in factors) * np.finfo(float).eps
    order = np.flatnonzero(kept)[np.argsort(-products[kept])]
    outside = linalg.norm(data / unit - _applied(lefts, coefficients * kept)) ** 2 * (len(order) < data.size)
    projection = Projection(products.flat[order], coefficients.flat[order], outside, data.size, sigma is not None)
    chosen, balance = projection.strengths(strength, truncated=method == "truncated")
    shares, gains = np.zeros((2, *products.shape))
    shares.flat[order] = projection.factors(chosen, method == "truncated")
    gains[kept] = shares[kept] / products[kept]
    freedom = data.size - shares.sum()
    scale = np.sqrt(projection.misfit(shares.flat[order]) / freedom) if freedom > 0 else np.nan
    # The prior's variance, which is 1 everywhere, less what the data take from it, and the noise that they bring.
    prior, squares = 1 / balance**2 if balance else 0, [abs(each) ** 2 for each in directions]
    unseen = np.maximum(1 - outer([each.sum(axis=1) for each in squares]), 0)
    variance = _applied(squares, gains**2 + prior * (1 - shares) ** 2) + prior * unseen
    std = np.sqrt(variance) * (1 if sigma else scale) if sigma or freedom > 0 else np.full_like(variance, np.inf)
    parameters = _applied(directions, gains * coefficients)
    residuals = data - _applied(factors, parameters)
    return TensorSolution(parameters, std, residuals, float(scale), chosen, float(shares.sum()))


def _applied(matrices: Sequence[Array], tensor: Array) -> Array:
    """Each product takes the first axis and puts its own last, so that all end where they began."""
    return reduce(lambda done, matrix: np.tensordot(done, matrix, (0, 1)), matrices, tensor)


def _prior_root(length: int, interval: float) -> Array:
    """A square root of the prior's correlation along one axis."""
    if not checks.number("interval", interval, 0):
        return np.eye(length)
    powers, vectors = linalg.eigh(Root.with_interval(interval, 2).matrix(length))
    return np.asarray(vectors * np.sqrt(powers.clip(0)))
