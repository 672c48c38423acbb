"""What the bands of an image say about each other's noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

# Bands whose finest detail agrees this well are copies of one measurement.
COPIES = 0.9999
# Details in a run that is taken or left as one, and the share of runs that count as flat.
RUN = 8
FLAT_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class FineDetail:
    """The finest diagonal Haar detail on flat ground. For white noise, its covariance is the noise's."""

    covariance: Array
    count: int

    @classmethod
    def of(cls, sample: Array) -> Self:
        bands = len(sample)
        if bands == 1:
            return cls(np.zeros((1, 1)), 0)
        down, sums = sample[..., ::2, :] - sample[..., 1::2, :], sample[..., ::2, :] + sample[..., 1::2, :]
        runs, others = (((rows[..., ::2] - rows[..., 1::2]) / 2).reshape(bands, -1, RUN) for rows in (down, sums))
        known = np.isfinite(runs)
        # Flat ground is chosen by another Haar detail, whose noise is independent of the diagonal's.
        energy = np.square(np.where(known, others, 0)).sum(axis=2)
        busy = (energy / (energy.mean(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
        filled = known.sum(axis=(0, 2))
        flat = (busy > 0) & (filled > filled.max() / 2)
        if flat.any():
            flat &= busy <= np.quantile(busy[flat], FLAT_SHARE)
        values, present = (
            array[:, flat].reshape(bands, -1).astype(float) for array in (np.where(known, runs, 0), known)
        )
        return cls(values @ values.T / np.maximum(present @ present.T, 1), round(present.sum() / bands))

    def correlation(self, least: float = 0) -> Array:
        """The correlation matrix, without entries under `least` or within chance of zero."""
        scale = np.sqrt(self.covariance.diagonal()) + 1e-150
        matrix = np.clip(self.covariance / scale / scale[:, None], -1, 1)
        least = least and max(least, min(5 / np.sqrt(self.count + 1), COPIES))
        matrix[np.abs(matrix) <= least] = 0
        np.fill_diagonal(matrix, 1)
        return np.asarray(matrix)

    def own_shares(self) -> Array:
        """The share of each band's detail that the others cannot predict. Noise is its own, so this bounds it."""
        original = np.argmax(self.correlation(COPIES) != 0, axis=1)
        distinct, place = np.unique(original, return_inverse=True)
        if self.count < 2 * len(distinct):
            return np.ones(len(original))
        precision = np.linalg.inv(self.correlation()[np.ix_(distinct, distinct)] + 1e-6 * np.eye(len(distinct)))
        overfit = self.count / (self.count - len(distinct) + 1)
        # Bands with different gaps can give a matrix that is no covariance, and then nothing is known.
        return np.asarray(overfit / np.maximum(precision.diagonal()[place], 1))
