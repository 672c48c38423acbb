"""Photon noise under a blur.

A variance-stabilising root does not commute with the blur. So the Wiener steps take the noise at its mean variance,
and the denoiser between them is told the local one.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core import averages
from fieldwise.core.bands import per_band
from fieldwise.core.types import Array
from fieldwise.noise.description import Noise

# A Wiener step spreads a pixel's noise about as an `averages.blur` of this many levels does.
SPREAD_LEVELS = 2
# Its far tails leave no place with less than this share of the mean variance.
MIN_VARIANCE = 0.05


@dataclass(frozen=True, eq=False)
class PhotonLevel:
    offset: Array
    mean: Array
    """Each band's, above its offset."""
    share: float = 1.0
    """The photons' share of the variance. The rest is the kernel's error, which is the same everywhere."""

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        offset = np.asarray(noise.offset, float)
        means = np.nansum(sample, axis=(1, 2, 3)) / np.maximum(np.isfinite(sample).sum(axis=(1, 2, 3)), 1)
        return cls(offset, np.maximum(means - offset, np.finfo(np.float32).tiny))

    def bands(self, chosen: Array, share: float) -> Self:
        return type(self)(self.offset[chosen], self.mean[chosen], share)

    def described(self, gaussian: Noise) -> Noise:
        """The Poisson noise whose mean variance is this one's."""
        gain = np.square(np.asarray(gaussian.sigma)) / self.mean
        return replace(gaussian, kind=None, sigma=None, gain=gain, offset=self.offset)

    def at(self, bands: Array, known: Array) -> Array:
        """The noise's standard deviation at each pixel over the usual one, for all bands together."""
        light = np.where(known, (bands - per_band(self.offset)) / per_band(self.mean), 1).mean(axis=0)
        variance = np.maximum(averages.blur(np.clip(light, -1e6, 1e6).astype(np.float32), SPREAD_LEVELS), MIN_VARIANCE)
        return np.asarray(np.sqrt(1 + self.share * (variance - 1)))
