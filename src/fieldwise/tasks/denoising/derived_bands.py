"""Radar bands that were computed from others, such as VV / VH, and that have no speckle of their own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.bands import per_band, typical
from fieldwise.core.types import Array

# A band is derived if earlier ones explain all but this share of the variance of its steps from pixel to pixel.
MAX_UNEXPLAINED = 1e-3
# With fewer steps for each band, any band could be explained by chance. More than the most add nothing.
MIN_STEPS, MAX_STEPS = 8, 32


@dataclass(frozen=True, eq=False)
class DerivedBands:
    """Each is a product of powers of the measured bands: a linear combination, in decibels."""

    measured: Array
    powers: Array
    """`(derived band, measured band)`"""
    offsets: Array
    decibels: bool

    @classmethod
    def find(cls, sample: Array, decibels: bool) -> Self | None:
        if len(sample) == 1:
            return None
        logs = _logs(sample, decibels)
        steps = np.diff(logs[..., ::4, :]).reshape(len(sample), -1)
        steps = steps[:, np.isfinite(steps).all(axis=0)]
        if steps.shape[1] < MIN_STEPS * len(sample):
            return None
        steps = steps[:, :: max(steps.shape[1] // (MAX_STEPS * len(sample) + 1000), 1)].astype(float)
        # The diagonal of R holds what is left of each band after regression on all before it.
        left = np.square(np.diagonal(np.linalg.qr(steps.T, "r")))
        measured = left >= MAX_UNEXPLAINED * np.square(steps).sum(axis=1)
        if measured.all():
            return None
        powers = np.linalg.lstsq(steps[measured].T, steps[~measured].T)[0].T
        return cls(measured, powers, typical(logs[~measured] - np.tensordot(powers, logs[measured], 1)), decibels)

    def __call__(self, image: Array, std: Array) -> tuple[Array, Array]:
        """The derived bands and their standard deviations, from those of the measured ones."""
        logs = per_band(self.offsets) + np.tensordot(self.powers, _logs(image, self.decibels), 1)
        relative = std if self.decibels else std / np.where(image > 0, image, np.nan)
        spread = np.sqrt(np.tensordot(np.square(self.powers), np.square(relative), 1))
        return (logs, spread) if self.decibels else (np.exp(logs), np.exp(logs) * spread)


def _logs(bands: Array, decibels: bool) -> Array:
    return np.where(np.isfinite(bands), bands, np.nan) if decibels else np.log(np.where(bands > 0, bands, np.nan))
