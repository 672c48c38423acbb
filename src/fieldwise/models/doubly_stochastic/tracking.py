"""The roots and variance of each window, from the squares of its cosine coefficients in noise of unit variance."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root
from fieldwise.models.doubly_stochastic.local_filter import log_likelihoods, posterior
from fieldwise.models.doubly_stochastic.windows import cosine_powers

TABLE_POINTS = 65
# The values that a sliding window tries for each parameter, as quantiles of its prior.
CANDIDATES = (np.arange(9) + 0.5) / 9
# A pseudo-gradient step moves a parameter by at most this share of its range.
LONGEST_STEP = 0.15
# Each row of windows starts from the row before, and so needs few.
SCORING_STEPS = 2


@dataclass(frozen=True, eq=False)
class Family:
    """The variances of a window's cosines, for parameters given as quantiles: each axis's root, then the variance."""

    axes: tuple[Array, ...]
    variances: Array
    """Tables over evenly spaced quantiles."""

    @classmethod
    def of(cls, rhos: Array, multiplicity: tuple[int, ...], variances: Array, sides: tuple[int, ...]) -> "Family":
        pairs = zip(multiplicity, sides, strict=True)
        axes = (np.array([cosine_powers(Root(rho, m), side) for rho in rhos.tolist()]) for m, side in pairs)
        return cls(tuple(axes), variances[:, None])

    def powers(self, quantiles: Array) -> Array:
        """From `(..., parameter)` to `(..., cosine)`."""
        places = np.moveaxis(np.clip(quantiles, 0, 1) * (TABLE_POINTS - 1), -1, 0)
        lower = np.minimum(places.astype(int), TABLE_POINTS - 2)
        *axes, powers = (
            (table[low] + (place - low)[..., None] * (table[low + 1] - table[low])).astype(np.float32)
            for table, low, place in zip((*self.axes, self.variances), lower, places, strict=True)
        )
        for axis in axes:
            powers = (powers[..., None] * axis[..., None, :]).reshape(*quantiles.shape[:-1], -1)
        return np.asarray(powers)


def by_window(family: Family, power: Array, width: float, overlap: float) -> Array:
    """Posterior means, given the windows within `width` of each. Each pixel lies in `overlap` windows.

    A stack has too many combinations of parameters to try, and a sharp likelihood, so it gets the maximum.
    """
    pooled, count = ndimage.gaussian_filter(power, (width, width, 0)), max(2 * np.pi * width**2 / overlap, 1)
    if len(family.axes) > 2:
        quantiles, found = np.full((power.shape[1], len(family.axes) + 1), 0.5), []
        for row in (pooled[0], pooled[0], *pooled):
            for _ in range(SCORING_STEPS):
                quantiles = _climbed(family, quantiles, row, 1)
            found.append(quantiles)
        return np.array(found[2:])
    levels = CANDIDATES if np.ptp(family.variances) else [0.5]
    candidates = np.array(list(product(CANDIDATES, CANDIDATES, levels)), np.float32)
    totals = family.powers(candidates) + 1
    return np.array([posterior(count * log_likelihoods(row, totals)) @ candidates for row in pooled])


def by_gradient(family: Family, power: Array, width: float) -> Array:
    """One step up each window's likelihood, from where its neighbours in the row before ended.

    The step is the score over its expected curvature, clipped. A pass down and a pass up cancel each other's lag.
    """
    rate, passes = 1 / (1 + width), []
    quantiles = np.full((power.shape[1], len(family.axes) + 1), 0.5)
    for direction in (1, -1):
        tracked = np.empty((len(power), *quantiles.shape))
        for row in range(len(power))[::direction]:
            quantiles = ndimage.uniform_filter1d(quantiles, 3, axis=0)
            tracked[row] = quantiles = _climbed(family, quantiles, power[row], rate)
        passes.append(tracked)
    return np.asarray(np.mean(passes, axis=0))


def _climbed(family: Family, quantiles: Array, power: Array, rate: float) -> Array:
    """One step of Fisher scoring, for a row of windows."""
    totals, each = family.powers(quantiles)[:, 1:] + 1, np.eye(quantiles.shape[1])
    shifts = quantiles[:, None] + each / TABLE_POINTS, quantiles[:, None] - each / TABLE_POINTS
    slopes = np.subtract(*map(family.powers, shifts))[..., 1:] * TABLE_POINTS / 2 / totals[:, None]
    score = slopes @ (power[:, 1:] / totals - 1)[..., None] / 2
    # The prior's own curvature, 12 for a uniform quantile, keeps a window that says nothing from moving far.
    step = np.linalg.solve(slopes @ slopes.mT / 2 + 12 * each, score)[..., 0]
    return np.asarray(np.clip(quantiles + np.clip(rate * step, -LONGEST_STEP, LONGEST_STEP), 0, 1))
