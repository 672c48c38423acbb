"""The prior on terrain, and the surface that is most probable under it given Gaussian measurements.

With L the Laplacian, the innovation (1 + stiffness L) L h of a surface h is white, and its variance is a slowly
varying field: mountains beside a plain. Planes cost nothing, so a ramp of fringes is not flattened.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, optimize

from fieldwise.core import averages
from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.inverse import conjugate_gradients
from fieldwise.tasks.insar import octaves
from fieldwise.tasks.insar.preconditioner import Preconditioner, laplacian_eigenvalues

# In radians squared: from a plane, for any purpose, to ground too rough to unwrap.
VARIANCES = (1e-6, 30.0)
# Stiffer than this, a surface is no smoother to the eye, and much slower to solve for.
MAX_STIFFNESS = 25.0
# The variance is measured over `averages.blur`s of these many levels, each shrunk towards the one before...
VARIANCE_LEVELS = (5, 2)
# ...as if that were worth this many measurements.
SHRINKAGE = 4.0
# With no measurement at all, ground is taken to be this rough, so that error bars stay wide.
DEFAULT_VARIANCE = 0.1
# Steps of conjugate gradients between reweightings. More gain nothing, and four lose 2%.
STEPS = 6
# The eigenvalue of the Laplacian at which prior and data usually balance, and the preconditioner should be best.
MIDDLE_FREQUENCY = 0.3


@dataclass(frozen=True, eq=False)
class Measurements:
    """What is known of the change that a surface needs: each `score` is a weight times a wanted change."""

    weight: Array
    score: Array
    slope_weight: Array
    """The slope is along the columns, by central differences."""
    slope_score: Array


@dataclass(frozen=True, eq=False)
class TerrainPrior:
    stiffness: float
    variance: Array

    @classmethod
    def fit(cls, surface: Array, information: Array) -> Self:
        """One variance for all of a noisy surface, by the Whittle likelihood of its curvature."""
        noise = 1 / np.maximum(information, 1e-6)
        # Only pixels whose neighbours are all well measured count in full.
        taper = 1 / (averages.blur(noise, 1) + 2 * np.percentile(noise, 25))
        taper /= np.sqrt(np.mean(np.square(taper)))
        power = np.square(fft.dctn(taper * _curvature(surface), norm="ortho")).ravel()
        laplacian = np.add(*laplacian_eigenvalues(surface.shape)).ravel()
        rings = (np.sqrt(laplacian) * 16).astype(np.int32)
        counts = np.bincount(rings)
        power, laplacian = (np.bincount(rings, values) / np.maximum(counts, 1) for values in (power, laplacian))
        floor = np.mean(np.square(taper) * noise) * laplacian**2

        def cost(logs: Array) -> float:
            variance, stiffness, level = np.exp(logs)
            spectrum = variance / (1 + stiffness * laplacian) ** 2 + level * floor
            return float(counts @ (np.log(spectrum) + power / spectrum) / counts.sum())

        bounds = np.log([VARIANCES, (0.01, MAX_STIFFNESS), (0.1, 2)])
        start = np.log([np.clip(power[:8].mean(), *VARIANCES), 1, 1])
        variance, stiffness, _ = np.exp(optimize.minimize(cost, start, bounds=bounds).x)
        return cls(float(stiffness), np.full(surface.shape, variance, np.float32))

    def adapted(self, surface: Array, information: Array, slope_information: Array) -> Self:
        """A step towards the local variance of most evidence: squared innovations over the freedom that they had."""
        energy = np.square(self._innovation(surface))
        freedom = octaves.total_freedom(self._octaves(information, slope_information))
        variance = (energy.sum() + DEFAULT_VARIANCE) / (freedom.sum() + 1)
        for levels in VARIANCE_LEVELS:
            shrinkage = SHRINKAGE / averages.blurred_pixels(levels)
            variance = (averages.blur(energy, levels) + shrinkage * variance) / (
                averages.blur(freedom, levels) + shrinkage
            )
        return replace(self, variance=np.clip(variance, *VARIANCES))

    def error_variance(self, information: Array, slope_information: Array) -> Array:
        overall = 1 / (float(information.sum()) + 1e-2)
        return octaves.total_error(self._octaves(information, slope_information)) + overall

    def improved(self, surface: Array, seen: Measurements, effort: int = 1) -> Array:
        """Conjugate gradients towards the most probable surface."""
        precision = 1 / self.variance

        def force(heights: Array, on_heights: Array, on_slopes: Array) -> Array:
            bending = _curvature_transposed(_stiffened(precision * self._innovation(heights), self.stiffness))
            return np.asarray(bending + on_heights + _slope_transposed(on_slopes))

        down, across = laplacian_eigenvalues(surface.shape)
        typical = np.exp(np.mean(np.log(precision)))
        response = typical * self._roughness(down + across) + seen.slope_weight.mean() * across * (1 - across / 4)
        # Where the diagonal is larger than the stationary problem's, steps must be shorter.
        middle = self._roughness(MIDDLE_FREQUENCY)
        scale = np.sqrt((typical * middle + seen.weight.mean()) / (precision * middle + seen.weight.mean()))

        surface = surface.copy()
        conjugate_gradients.descend(
            surface,
            -force(surface, -seen.score, -seen.slope_score),
            lambda step: force(step, seen.weight * step, seen.slope_weight * slope(step)),
            Preconditioner(response, seen.weight, scale),
            steps=effort * STEPS,
            min_residual=1e-9 * surface.size,
        )
        return surface

    def _octaves(self, information: Array, slope_information: Array) -> list[octaves.Octave]:
        return octaves.split(self._roughness, 1 / self.variance, information, slope_information)

    def _innovation(self, surface: Array) -> Array:
        return _stiffened(_curvature(surface), self.stiffness)

    def _roughness(self, laplacian: Array | float) -> Array:
        """The squared response of the innovation, at a frequency where the Laplacian has this eigenvalue."""
        return np.asarray(np.square(laplacian * (1 + self.stiffness * laplacian)), np.float32)


def slope(surface: Array) -> Array:
    """Central differences along the columns, and zero in the first and the last."""
    out = np.zeros_like(surface)
    out[:, 1:-1] = 0.5 * (surface[:, 2:] - surface[:, :-2])
    return out


def _slope_transposed(values: Array) -> Array:
    out, half = np.zeros_like(values), 0.5 * values[:, 1:-1]
    out[:, 2:] = half
    out[:, :-2] -= half
    return out


@kernel
def _curvature(surface: Array) -> Array:
    """The Laplacian, without the second differences that would reach over the border."""
    rows, cols = surface.shape
    out = np.zeros_like(surface)
    for r in range(rows):
        for c in range(cols - 2):
            out[r, c + 1] = (surface[r, c] - surface[r, c + 1]) + (surface[r, c + 2] - surface[r, c + 1])
        if 0 < r < rows - 1:
            for c in range(cols):
                out[r, c] += (surface[r - 1, c] - surface[r, c]) + (surface[r + 1, c] - surface[r, c])
    return out


@kernel
def _curvature_transposed(values: Array) -> Array:
    rows, cols = values.shape
    out = np.zeros_like(values)
    for r in range(rows):
        for shift in range(3):
            tap = np.float32(-2 if shift == 1 else 1)
            target, source = out[r, shift:], values[r, 1:]
            for c in range(cols - 2):
                target[c] += tap * source[c]
            if 0 < r < rows - 1:
                target, source = out[r + shift - 1], values[r]
                for c in range(cols):
                    target[c] += tap * source[c]
    return out


@kernel
def _stiffened(values: Array, stiffness: float) -> Array:
    """The values less `stiffness` times their Laplacian, with the border mirrored, which makes it symmetric."""
    rows, cols = values.shape
    out, factor = np.empty_like(values), np.float32(stiffness)
    for r in range(rows):
        above, row, below, target = values[max(r - 1, 0)], values[r], values[min(r + 1, rows - 1)], out[r]
        for c in range(cols):
            target[c] = row[c] + factor * ((row[c] - above[c]) + (row[c] - below[c]))
        for c in range(cols - 1):
            target[c] += factor * (row[c] - row[c + 1])
        for c in range(cols - 1):
            target[c + 1] += factor * (row[c + 1] - row[c])
    return out
