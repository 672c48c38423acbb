"""The minimum noise fraction (MNF) transform: components that are uncorrelated in both noise and scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

# Directions across the bands with less than this share of the noise variance are copies, with no noise of their own.
MIN_NOISE = 1e-3
# Values of the sample that are worked on at once.
PART_VALUES = 2**20


def mnf(scene: Array, noise: Array, least: float = MIN_NOISE, places: float | None = None) -> Array:
    """The matrix from bands to components with noise of unit variance, the strongest first (Green et al. 1988).

    `scene` and `noise` are covariances between bands, and directions with less noise than `least` are dropped. Given
    the number of `places` on which `scene` was measured, axes that do not stand out from the noise are arbitrary.
    """
    variances, axes = np.linalg.eigh(noise)
    whiten = (axes[:, variances > least] / np.sqrt(variances[variances > least])).T
    variances, axes = np.linalg.eigh(whiten @ scene @ whiten.T)
    return np.asarray((axes[:, ::-1] if places is None else _scene_axes(variances, axes, places)).T @ whiten)


@dataclass(frozen=True, eq=False)
class BandRotation:
    """Bands and components both have noise of unit variance. The strongest component comes first."""

    forward: Array
    backward: Array

    @classmethod
    def fit(cls, sample: Array, band_correlation: Array, scale: int) -> Self:
        """The principal components of a `(band, window, row, col)` sample's detail at `scale` pixels."""
        if len(sample) == 1:
            return cls(*np.ones((2, 1, 1), np.float32))
        places = np.isfinite(sample).sum() / len(sample) / scale**2
        forward = mnf(_step_covariance(sample, scale), band_correlation, places=places)
        return cls(forward.astype(np.float32), (band_correlation @ forward.T).astype(np.float32))


def mix(matrix: Array, bands: Array) -> Array:
    """Apply a matrix across the bands of every pixel. That of a single band is 1."""
    return bands if matrix.size == 1 else np.tensordot(matrix, bands, 1)


def _scene_axes(variances: Array, axes: Array, places: float) -> Array:
    """The axes that stand out from the noise, strongest first, then any that complete them.

    With many bands and few places, the other principal axes follow the noise itself and would pass it off as scene.
    Marchenko and Pastur's law says how far noise alone spreads the eigenvalues.
    """
    edge = (1 + np.sqrt(len(variances) / max(places, 1))) ** 2
    noise = len(variances)
    while 0 < (fewer := np.searchsorted(variances, edge * variances[:noise].mean())) < noise:
        noise = int(fewer)
    arbitrary = np.random.default_rng(0).standard_normal((len(variances), noise))
    return np.asarray(np.linalg.qr(np.hstack([axes[:, noise:][:, ::-1], arbitrary]))[0])


def _step_covariance(sample: Array, scale: int) -> Array:
    """The covariance between bands of the steps between neighbouring means of `scale` x `scale` pixels."""
    products, counts = np.zeros((2, len(sample), len(sample)))
    # A few windows at a time, since many bands make the working copies large.
    for windows in np.array_split(sample, min(1 + sample.size // PART_VALUES, sample.shape[1]), axis=1):
        means = _means(windows, scale)
        steps = np.hstack([np.diff(means, axis=axis).reshape(len(sample), -1) for axis in (2, 3)])
        pairs = np.isfinite(steps)
        steps, pairs = np.where(pairs, steps, 0), pairs.astype(np.float32)
        products, counts = products + steps @ steps.T, counts + pairs @ pairs.T
    return np.asarray(products / np.maximum(counts, 1))


def _means(windows: Array, scale: int) -> Array:
    if scale == 1:
        return windows
    known = np.isfinite(windows)
    corners = [np.s_[..., row::scale, col::scale] for row in range(scale) for col in range(scale)]
    values, counts = np.where(known, windows, 0), sum(known[corner].astype(np.float32) for corner in corners)
    return np.asarray(sum(values[corner] for corner in corners) / np.where(counts, counts, np.nan))
