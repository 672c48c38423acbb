"""Non-linear problems: scipy's Levenberg-Marquardt, with the covariance, outliers, gaps and complex data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.inverse.differences import Function, derivatives, suitable_steps
from fieldwise.inverse.observations import Observations, numbers
from fieldwise.inverse.solution import Solution
from fieldwise.models.gaussian import MEDIAN_TO_STD

# Tukey's biweight ignores residuals beyond this many deviations, and is 95% efficient on Gaussian noise.
BIWEIGHT = 4.685
# A datum is an outlier if noise would put it so far out on its side only at these odds.
OUTLIER_ODDS = 1e-4
MAX_REWEIGHTINGS, SETTLED_WEIGHTS = 50, 1e-3
# Derivatives by differences are good to about this, so the data say nothing along flatter directions.
FLAT = 1e-7
# A parameter is undetermined if more than this share of it lies along such a direction.
MIN_SHARE = 1e-8


def solve_nonlinear(
    model: Callable[[Array], Any],
    data: Any,
    start: Any,
    *,
    sigma: Any = None,
    jacobian: Callable[[Array], Any] | None = None,
    robust: bool = False,
) -> Solution:
    """Find the real parameters x for which `model(x)` best matches the data, and their covariance.

    Levenberg-Marquardt steps solve (J'J + damping) step = J' residuals, where J holds the model's derivatives in units
    of the noise.

    Parameters
    ----------
    model : callable
        From an array of n parameters to one of the data's shape.
    data : array
        Real or complex. Data that are NaN or masked are left out.
    start : array of shape (n,) or (starts, n)
        A first guess, or several, of which the best end wins.
    sigma : float or array, optional
        The noise: a standard deviation, one for each datum, or the covariance matrix. By default its level is estimated
        from the residuals.
    jacobian : callable, optional
        From the parameters to the model's derivatives, with the parameters last. By default, central differences.
    robust : bool
        Find gross errors by Tukey's biweight, and leave them out.

    Returns
    -------
    Solution
        Its covariance is (J'J)^-1 at the end, which holds as far as the model is right, and linear over it.

    Raises
    ------
    InputError
        If no start converges.

    References
    ----------
    .. [1] Marquardt (1963), "An algorithm for least-squares estimation of nonlinear parameters", Journal of the Society
       for Industrial and Applied Mathematics 11(2), 431-441. doi:10.1137/0111030

    Examples
    --------
    >>> times = np.linspace(0, 4, 50)
    >>> data = 3 * np.exp(-times / 1.5) + np.random.default_rng(0).normal(0, 0.02, 50)
    >>> found = solve_nonlinear(lambda x: x[0] * np.exp(-times / x[1]), data, [1, 1])
    >>> found.parameters.round(1).tolist(), found.covers([3, 1.5])
    ([3.0, 1.5], True)
    """
    starts = np.atleast_2d(numbers(start, "start"))
    if starts.ndim != 2 or not starts.size or np.iscomplexobj(starts) or not np.isfinite(starts).all():
        raise InputError("start must hold a finite, real number for each parameter, or several rows of them.")
    problem = _Problem(model, jacobian, Observations.of(data, sigma))
    # The search tries wild parameters, at which a sound model may overflow.
    with np.errstate(all="ignore"):
        ends = [end for guess in starts if (end := problem.descend(guess, robust)) is not None]
    if not ends:
        raise InputError("The fit did not converge: start nearer the answer, where the model is finite.")
    parameters, kept, slopes = min(ends, key=lambda end: _size(problem.residuals(end[0]), robust))
    residuals = problem.residuals(parameters)
    spread, rank = _inverse_information(slopes)
    # Outliers are no data at all.
    freedom = float(np.count_nonzero(kept) - rank)
    variance = np.sum(np.square(residuals[kept])) / freedom if freedom > 0 else np.nan
    finite, seen = np.isfinite(spread), problem.seen
    spread[finite] *= 1 if seen.absolute else np.nan_to_num(variance)
    if not seen.absolute and freedom <= 0:
        np.fill_diagonal(spread, np.inf)
    misfit, freedom = seen.residuals(problem.predicted(parameters)), np.inf if seen.absolute else freedom
    return Solution(parameters, spread, misfit, float(np.sqrt(variance)), freedom)


@dataclass(frozen=True, eq=False)
class _Problem:
    model: Callable[[Array], Any]
    jacobian: Callable[[Array], Any] | None
    seen: Observations

    def predicted(self, parameters: Array) -> Array:
        values = numbers(self.model(parameters.copy()), "The model's result")
        if values.shape != self.seen.data.shape:
            raise InputError(f"The model gives shape {values.shape}: make it match the data's, {self.seen.data.shape}.")
        return values

    def residuals(self, parameters: Array) -> Array:
        return self._real((self.predicted(parameters) - self.seen.data).ravel())

    def slopes_near(self, parameters: Array) -> Function:
        """The residuals' derivatives, as a function that holds near these parameters."""
        if self.jacobian:
            return self._given_slopes
        return partial(derivatives, self.residuals, steps=suitable_steps(self.residuals, parameters))

    def _given_slopes(self, parameters: Array) -> Array:
        assert self.jacobian
        values = numbers(self.jacobian(parameters.copy()), "The jacobian")
        if values.shape != (shape := (*self.seen.data.shape, len(parameters))):
            raise InputError(f"The jacobian gives shape {values.shape}: make it {shape}.")
        return self._real(values.reshape(-1, len(parameters)))

    def descend(self, parameters: Array, robust: bool) -> tuple[Array, Array, Array] | None:
        """The parameters at a minimum, which residuals are not outliers, and the derivatives of those."""
        residuals = self.residuals(parameters)
        if len(residuals) < len(parameters):
            raise InputError(f"{len(residuals)} data cannot fix {len(parameters)} parameters: give more, or fit fewer.")
        if not np.isfinite(residuals).all():
            return None
        weights = np.ones(len(residuals))
        # Twice, since steps that suit the start may not suit the end.
        for rule in (None, _biweights, _inliers) if robust else (None, None):
            slopes = self.slopes_near(parameters)
            weights = (weights > 0).astype(float)
            for _ in range(MAX_REWEIGHTINGS):
                fit = self._least_squares(parameters, slopes, np.sqrt(weights))
                if not (fit.success and np.isfinite(fit.fun).all() and np.isfinite(fit.jac).all()):
                    return None
                parameters, used = fit.x, weights
                weights = rule(self.residuals(parameters), used, len(parameters)) if rule else used
                if np.abs(weights - used).max() < SETTLED_WEIGHTS:
                    break
        return parameters, used > 0, fit.jac

    def _least_squares(self, start: Array, slopes: Function, roots: Array) -> Any:
        weighted = (lambda x: roots * self.residuals(x)), (lambda x: roots[:, None] * slopes(x))
        # The default tolerance is relative to the parameters, and would stop early on map coordinates.
        return optimize.least_squares(weighted[0], start, weighted[1], method="lm", x_scale="jac", xtol=1e-15)

    def _real(self, rows: Array) -> Array:
        """Whitened. Each part of a complex datum has half its variance."""
        white = self.seen.whitened(rows)
        if np.iscomplexobj(self.seen.data):
            return np.asarray(np.sqrt(2) * np.concatenate([white.real, white.imag]))
        if np.iscomplexobj(white):
            raise InputError("The model is complex and the data are real: give both alike.")
        return white


def _size(residuals: Array, robust: bool) -> float:
    return float((np.median if robust else np.mean)(np.square(residuals)))


def _biweights(residuals: Array, _: Array, parameters: int) -> Array:
    """The deviation comes from the median residual, less those that a fit can bring to zero by itself."""
    deviation = MEDIAN_TO_STD * np.median(np.sort(np.abs(residuals))[parameters - 1 :])
    return np.asarray(np.maximum(1 - (residuals / (BIWEIGHT * deviation + 1e-300)) ** 2, 0) ** 2)


def _inliers(residuals: Array, kept: Array, parameters: int) -> Array:
    """Take back the data that Student's t allows, since the median of a few residuals is often too small."""
    freedom = max(kept.sum() - parameters, 1)
    limit = -special.stdtrit(freedom, OUTLIER_ODDS) * np.sqrt(kept @ np.square(residuals) / freedom)
    return np.asarray(np.maximum(kept, np.abs(residuals) <= limit))


def _inverse_information(slopes: Array) -> tuple[Array, int]:
    """(J'J)^-1 and its rank, whatever the parameters' units."""
    units = linalg.norm(slopes, axis=0)
    units[units == 0] = 1
    _, values, rows = linalg.svd(slopes / units, full_matrices=False)
    steep = values > FLAT * values[0]
    root = rows[steep].T / values[steep] / units[:, None]
    spread, loose = root @ root.T, np.flatnonzero(np.square(rows[~steep]).sum(axis=0) > MIN_SHARE)
    spread[loose], spread[:, loose] = 0, 0
    spread[loose, loose] = np.inf
    return spread, int(steep.sum())
