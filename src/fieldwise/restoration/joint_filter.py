"""Filter bands together: whiten their noise, turn to the scene's principal components, and filter each of those."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np

from fieldwise.models.spectrum import Spectrum, correlation_kernel
from fieldwise.restoration.patch_filter import Effort
from fieldwise.restoration.pyramid_filter import PyramidFilter
from fieldwise.results import Array, Noise

# Directions across the bands with less than this share of the mean noise variance are copies, with no noise to remove.
LEAST_NOISE = 1e-3
# Components whose noise correlations agree to this share one filter.
CORRELATION_STEP = 0.1
# A component with less scene than this many times its noise, on the scale of 4 pixels, gains nothing from more effort.
FAINT = 1.0
# The mixture's posterior variance knows nothing of a wrong component or of the coarser levels' error.
# On simulated scenes, 95% intervals cover 95% of the truth with this factor.
VARIANCE_CALIBRATION = 1.6


@dataclass(frozen=True, eq=False)
class BandRotation:
    """Maps bands with noise of unit variance to components that are uncorrelated in both noise and scene."""

    forward: Array
    backward: Array
    strengths: Array
    """Each component's ratio of scene to noise."""

    @classmethod
    def fit(cls, sample: Array, band_correlation: Array) -> Self:
        variances, axes = np.linalg.eigh(band_correlation)
        real = variances > LEAST_NOISE
        axes, roots = axes[:, real], np.sqrt(variances[real])
        whiten = (axes / roots).T
        strengths, turn = np.linalg.eigh(whiten @ _detail_covariance(sample) @ whiten.T)
        return cls((turn.T @ whiten).astype(np.float32), (axes * roots @ turn).astype(np.float32), strengths - 1)


def _detail_covariance(sample: Array) -> Array:
    """The covariance between bands of steps between means of 4 x 4 pixels, scaled so that white noise gives 1."""
    bands, windows, rows, cols = sample.shape
    known = np.isfinite(sample).reshape(bands, windows, rows // 4, 4, cols // 4, 4)
    counts = known.sum(axis=(3, 5))
    means = sample.reshape(known.shape).sum(axis=(3, 5), where=known) / np.where(counts, counts, np.nan)
    steps = np.hstack([np.diff(means, axis=axis).reshape(bands, -1) for axis in (2, 3)])
    pairs = np.isfinite(steps).astype(float)
    steps = np.nan_to_num(steps)
    return np.asarray(8 * steps @ steps.T / np.maximum(pairs @ pairs.T, 1))


@dataclass(frozen=True)
class NoiseShape:
    """The spatial covariance of noise of unit variance, in a form that can key a cache."""

    correlation: tuple[float, float]
    falloff: tuple[float, float]
    covariance: Callable[[Array], Array] | None
    """Maps the correlation of the measured noise to the covariance of what is filtered, where they differ."""


@lru_cache(maxsize=4)
def _design(shape: NoiseShape, efforts: tuple[Effort, ...]) -> PyramidFilter:
    covariance = correlation_kernel(shape.correlation, shape.falloff)
    if shape.covariance:
        covariance = shape.covariance(covariance)
    return PyramidFilter.design(Spectrum.from_covariance(covariance / covariance[0, 0]), efforts)


@dataclass(frozen=True, eq=False)
class JointFilter:
    """Removes stationary noise of unit variance from every band."""

    rotation: BandRotation
    filters: tuple[PyramidFilter, ...]

    @classmethod
    def design(
        cls,
        rotation: BandRotation,
        noise: Noise,
        efforts: tuple[Effort, ...],
        faint_efforts: tuple[Effort, ...],
        covariance: Callable[[Array], Array] | None = None,
    ) -> Self:
        correlations, falloffs = np.asarray(noise.correlation), np.asarray(noise.falloff)
        shares = np.square(rotation.forward, dtype=float)
        usual = correlations.mean(axis=0)
        steps = np.round((shares @ correlations / shares.sum(axis=1, keepdims=True) - usual) / CORRELATION_STEP)
        falloff = tuple(falloffs.mean(axis=0).round(2))
        # Hundreds of components share a few filters, more than the cache across calls may hold.
        design, filters = cache(_design), []
        for step, strength in zip(steps, rotation.strengths, strict=True):
            shape = NoiseShape(tuple(np.clip(usual + CORRELATION_STEP * step, 0, 0.95).round(3)), falloff, covariance)
            filters.append(design(shape, faint_efforts if strength < FAINT and len(steps) > 1 else efforts))
        return cls(rotation, tuple(filters))

    def __call__(self, bands: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The noise in each band, and the variance of that estimate's error."""
        components = _mix(self.rotation.forward, bands)
        variances = np.empty_like(components)
        for component, variance, pyramid in zip(components, variances, self.filters, strict=True):
            estimate, variance[:] = pyramid(component, origin)
            component -= estimate
        backward = self.rotation.backward
        return _mix(backward, components), _mix(VARIANCE_CALIBRATION * np.square(backward), variances)


def _mix(matrix: Array, bands: Array) -> Array:
    return matrix[0, 0] * bands if matrix.size == 1 else np.tensordot(matrix, bands, 1)
