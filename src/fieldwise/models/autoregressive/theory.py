"""The error variance of each filter far from any border, for a field of unit variance."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy import optimize

from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Roots, outer

# Frequencies in all, and at most along one axis.
POINTS, AXIS_POINTS = 2**21, 256
# A cascade grows until it loses no more than this share, within these numbers of smoothers an axis and of weights.
MAX_LOSS, MAX_SMOOTHERS, MAX_WEIGHTS = 0.1, 4, 81
RIDGE = 1e-7


@lru_cache(maxsize=16)
def smoothing_error(roots: Roots, noise: float) -> float:
    """The mean over frequencies of S v / (S + v)."""
    power, weights = _grid(roots)
    return float(np.sum(weights * power * noise / (power + noise)))


def causal_error(roots: Roots, noise: float) -> float:
    """v (1 - exp(-mean log(1 + S / v))) along the first axis, averaged over the frequencies of the others."""
    power, weights = _grid(roots)
    shares = weights.sum(axis=0)
    return float(-noise * np.sum(shares * np.expm1(-np.sum(weights * np.log1p(power / noise), axis=0) / shares)))


class Cascade(NamedTuple):
    """A sum of separable filters, whose factors are Kalman smoothers that are told different noise."""

    assumed: Array
    """`(axis, smoother)` noise variances."""
    weights: Array
    """For each choice of one smoother along every axis."""
    error: float


@lru_cache(maxsize=16)
def best_cascade(roots: Roots, noise: float) -> Cascade:
    """With as few smoothers along each axis as bring the error within `MAX_LOSS` of the optimum."""
    grids, count = [root.quadrature(AXIS_POINTS) for root in roots], 1
    best = _tuned(grids, noise, np.full((len(roots), 1), np.log(noise) / len(roots)))
    centre, limit = np.log(best.assumed), (1 + MAX_LOSS) * smoothing_error(roots, noise)
    while best.error > limit and (count := count + 1) <= MAX_SMOOTHERS and count ** len(roots) <= MAX_WEIGHTS:
        more = _tuned(grids, noise, centre + np.linspace(-1.5, 1.5, count) * count**0.5)
        best = min(best, more, key=lambda cascade: cascade.error)
    return best


def _tuned(grids: list[tuple[Array, Array]], noise: float, start: Array) -> Cascade:
    """The mean of (1 - H)^2 S + H^2 v is quadratic in the weights, and each of its terms is separable."""

    def solved(logs: Array) -> Cascade:
        assumed, terms = np.exp(logs.reshape(start.shape)), []
        for (power, weights), variances in zip(grids, assumed, strict=True):
            gains = power / (power + variances[:, None])
            terms.append(
                [
                    power @ weights,
                    gains @ (weights * power),
                    gains * weights * power @ gains.T,
                    gains * weights @ gains.T,
                ]
            )
        whole, passed, squared, let_through = (reduce(np.kron, each) for each in zip(*terms, strict=True))
        form = squared + noise * let_through
        # The ridge keeps smoothers that are nearly alike from getting large weights of opposite signs.
        ridge = np.diag(form.diagonal() * RIDGE * min(noise, 1) + np.finfo(float).tiny)
        mix = np.linalg.lstsq(form + ridge, passed)[0]
        error = max(float(whole - 2 * passed @ mix + mix @ form @ mix), 1e-16)
        return Cascade(assumed, mix.reshape((start.shape[1],) * len(grids)), error)

    bounds, settings = [(-60, 60)] * start.size, {"eps": 1e-3, "ftol": 1e-5}
    found = optimize.minimize(
        lambda logs: np.log(solved(logs).error),
        start.ravel().clip(-60, 60),
        method="L-BFGS-B",
        bounds=bounds,
        options=settings,
    )
    return solved(found.x)


def _grid(roots: Roots) -> tuple[Array, Array]:
    points = min(AXIS_POINTS, round(POINTS ** (1 / len(roots))))
    powers, weights = zip(*(root.quadrature(points) for root in roots), strict=True)
    return outer(powers), outer(weights)
