"""The error variance of each filter far from any border, for a field of unit variance."""

from functools import lru_cache

import numpy as np
from scipy import optimize

from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Roots, outer

# Frequencies in all, and at most along one axis.
POINTS, AXIS_POINTS = 2**21, 256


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


@lru_cache(maxsize=16)
def best_cascade(roots: Roots, noise: float) -> tuple[Array, float]:
    """The noise variance that each pass should assume, and then the mean of (1 - H)^2 S + H^2 v, which is separable."""
    grids = [root.quadrature(AXIS_POINTS) for root in roots]

    def error(logs: Array) -> float:
        means = []
        for (power, weights), assumed in zip(grids, np.exp(logs), strict=True):
            gain = power / (power + assumed)
            means.append(np.array([power, gain * power, gain**2 * power, gain**2]) @ weights)
        whole, passed, squared, let_through = np.prod(means, axis=0)
        return float(whole - 2 * passed + squared + noise * let_through)

    start, settings = np.full(len(roots), np.log(noise) / len(roots)), {"xatol": 1e-4, "fatol": 1e-12}
    best = optimize.minimize(error, start, method="Nelder-Mead", bounds=[(-60, 60)] * len(roots), options=settings)
    return np.exp(best.x), max(float(best.fun), 0)


def _grid(roots: Roots) -> tuple[Array, Array]:
    points = min(AXIS_POINTS, round(POINTS ** (1 / len(roots))))
    powers, weights = zip(*(root.quadrature(points) for root in roots), strict=True)
    return outer(powers), outer(weights)
