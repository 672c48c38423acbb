"""Retinex: log image = reflectance + smooth light, with the reflectance's distribution learned from the image.

Least squares would follow every dark or bright region. Maximum likelihood under the residuals' own density locks on to
their sharpest modes, such as the background, whether that is bright or dark.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.core.masks import from_nearest
from fieldwise.core.types import Array

MAX_CELLS, SAMPLES_PER_CELL = 20, 4
# Graduated non-convexity: at each step the light may bend more.
CEILINGS = 10 ** (2 + 14 * np.linspace(0, 1, 30) ** 2)
LAG = 3
# The density's bandwidth, in deviations of the residuals. It starts wider, so that distant modes can still merge.
BANDWIDTH, WIDENING = 0.06, 3
BINS_PER_BANDWIDTH = 3
# Power is flat up to a knee, in half cycles across the image, and then falls by this exponent.
LIGHT_KNEE, LIGHT_FALL = 2, 8
TEXTURE_KNEE, TEXTURE_FALL = 3.5, 1.3
RATIOS = np.logspace(-2, 11, 40)
# Residuals that spread less than this are rounding.
MIN_SPREAD = 1e-6


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """Cubic splines along one axis, orthonormal on the samples and in order of roughness (Demmler and Reinsch)."""

    knots: Array
    coefficients: Array

    @classmethod
    def on(cls, places: Array, length: int) -> Self:
        from scipy.linalg import eigh

        degree, cells = min(3, len(places) - 1), int(np.clip(len(places) // SAMPLES_PER_CELL, 1, MAX_CELLS))
        plain = cls(np.arange(-degree, cells + degree + 1) * length / cells, np.eye(cells + degree))
        # The lower differences only put the constant, the slope and the parabola in order.
        differences = np.vstack([np.diff(plain.coefficients, n, axis=0) * 30.0**n for n in (1, 2, 3)])
        design = plain.at(places)
        return cls(plain.knots, eigh(differences.T @ differences, design.T @ design)[1])

    def at(self, places: Array) -> Array:
        """`(place, function)` values, by the recursion of Cox and de Boor on even knots."""
        x = (places[:, None] - self.knots) / (self.knots[1] - self.knots[0])
        splines = ((x >= 0) & (x < 1))[:, :-1] * 1.0
        for n in range(1, len(self.knots) - len(self.coefficients)):
            start = x[:, : splines.shape[1] - 1]
            splines = (start * splines[:, :-1] + (n + 1 - start) * splines[:, 1:]) / n
        return np.asarray(splines @ self.coefficients)


def fit_light(logs: Array, down: Array, across: Array) -> Array:
    """The coefficients of the light on two bases, given at the samples. The light's mean log is zero."""
    known = np.isfinite(logs)
    if not known.any():
        return np.zeros((down.shape[1], across.shape[1]))
    frequency = np.hypot(*np.indices((down.shape[1], across.shape[1])))
    ratios = RATIOS[:, None, None] * np.hypot(frequency, LIGHT_KNEE) ** -LIGHT_FALL
    texture = np.hypot(frequency, TEXTURE_KNEE) ** -TEXTURE_FALL
    gains, precisions = ratios / (ratios + texture), 1 / (ratios + texture).reshape(len(RATIOS), -1)[:, 1:]
    gains[:, 0, 0] = 1
    log_determinants = -np.log(precisions).sum(axis=1)
    logs = logs - logs[known].mean()
    filled, observed = from_nearest(logs, known), logs[known]

    def climbed(ceilings: Array) -> Array:
        """With a step for each ceiling on the ratio of light to texture. Under that, the evidence chooses it."""
        targets = filled
        for step, ceiling in enumerate(ceilings):
            raw = down.T @ targets @ across
            misfits = precisions.shape[1] * np.log(precisions @ raw.ravel()[1:] ** 2 + 1e-300) + log_determinants
            coefficients = gains[np.argmin(misfits[ceiling >= RATIOS])] * raw
            targets = down @ coefficients @ across.T
            light, widening = targets[known], 1 + (WIDENING - 1) * max(1 - 2 * step / len(ceilings), 0)
            targets[known] = light + _newton_step(observed - light, widening * BANDWIDTH)
        coefficients[0, 0] -= light.mean() / (down[0, 0] * across[0, 0])
        return np.asarray(coefficients)

    def slopes(coefficients: Array) -> float:
        return _slopes(logs - down @ coefficients @ across.T)

    # A stiff start cannot sink into large objects, but may take a deep shadow for one.
    return min(climbed(CEILINGS), climbed(np.full(len(CEILINGS), np.inf)), key=slopes)


def _slopes(reflectance: Array) -> float:
    """The summed roots of its steps. Edges add little to that, and wrong light over flat ground adds much."""
    steps = np.append(reflectance[LAG:] - reflectance[:-LAG], reflectance[:, LAG:] - reflectance[:, :-LAG])
    return float(np.nansum(np.sqrt(abs(steps))))


def _newton_step(residuals: Array, bandwidth: float) -> Array:
    """The score of the residuals' kernel density, over the information."""
    width = bandwidth * max(residuals.std(), MIN_SPREAD) / BINS_PER_BANDWIDTH
    margin = 5 * BINS_PER_BANDWIDTH
    bins = ((residuals - residuals.min()) / width + margin + 0.5).astype(np.intp)
    counts = np.bincount(bins, minlength=bins.max() + margin).astype(float)
    density, slope = (ndimage.gaussian_filter1d(counts, BINS_PER_BANDWIDTH, order=order) for order in (0, 1))
    score = -slope / (density + 1e-3 * counts.max())
    information = np.gradient(score) @ counts / len(residuals)
    return np.asarray((score * width / max(information, (bandwidth / BINS_PER_BANDWIDTH) ** 2))[bins])
