"""Turn bands into components that are uncorrelated in both noise and scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.results import Array

# Directions across the bands with less than this share of the noise variance are copies, with no noise of their own.
LEAST_NOISE = 1e-3


@dataclass(frozen=True, eq=False)
class BandRotation:
    """Bands and components both have noise of unit variance. The strongest component comes first."""

    forward: Array
    backward: Array

    @classmethod
    def fit(cls, sample: Array, band_correlation: Array, scale: int) -> Self:
        """The principal components of the scene's detail at `scale` pixels, from a `(band, window, row, col)` sample."""
        if len(sample) == 1:
            return cls(*np.ones((2, 1, 1), np.float32))
        variances, axes = np.linalg.eigh(band_correlation)
        real = variances > LEAST_NOISE
        axes, roots = axes[:, real], np.sqrt(variances[real])
        whiten = (axes / roots).T
        turn = np.linalg.eigh(whiten @ _step_covariance(sample, scale) @ whiten.T)[1][:, ::-1]
        return cls((turn.T @ whiten).astype(np.float32), (axes * roots @ turn).astype(np.float32))


def mix(matrix: Array, bands: Array) -> Array:
    """Apply a matrix across the bands of every pixel."""
    return matrix[0, 0] * bands if matrix.size == 1 else np.tensordot(matrix, bands, 1)


def _step_covariance(sample: Array, scale: int) -> Array:
    """The covariance between bands of the steps between neighbouring means of `scale` x `scale` pixels."""
    known = np.isfinite(sample)
    corners = [np.s_[..., row::scale, col::scale] for row in range(scale) for col in range(scale)]
    values = np.where(known, sample, 0)
    counts = sum(known[corner].astype(float) for corner in corners)
    means = sum(values[corner] for corner in corners) / np.where(counts, counts, np.nan)
    steps = np.hstack([np.diff(means, axis=axis).reshape(len(sample), -1) for axis in (2, 3)])
    pairs = np.isfinite(steps)
    steps, pairs = np.where(pairs, steps, 0), pairs.astype(np.float32)
    return np.asarray(steps @ steps.T / np.maximum(pairs @ pairs.T, 1))
