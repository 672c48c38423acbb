"""A scale on which noise adds to the scene with a steady variance, and the way back from it."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.bands import per_band
from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.poisson import ANSCOMBE_SHIFT, anscombe, mean_count

# Relative to a band's typical intensity, darker ground is the sensor's noise floor.
DARKEST = 1e-4


@dataclass(frozen=True, eq=False)
class AdditiveScale:
    """Logs of intensity for speckle, roots of counts for Poisson noise, and the values themselves for Gaussian."""

    noise: Noise
    typical: Array
    """Each band's typical value, as `(band, 1, 1)`."""

    def forward(self, bands: Array) -> Array:
        if self.noise.units == "db":
            return np.asarray(
                np.maximum(bands / speckle.DB_PER_NEPER, self.typical / speckle.DB_PER_NEPER + np.log(DARKEST))
            )
        if self.noise.units:
            floor = DARKEST * np.abs(speckle.to_intensity(self.typical, self.noise.units)) + 1e-300
            return np.asarray(np.log(np.maximum(speckle.to_intensity(bands.astype(float), self.noise.units), floor)))
        return anscombe((bands - per_band(self.noise.offset)) / self._gain) if self.noise.kind == "poisson" else bands

    def backward(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """An estimate in the image's units, and how far from it an observation would lie."""
        std = np.where(np.isnan(mean), np.nan, np.sqrt(variance + per_band(additive_variances(self.noise))))
        if self.noise.units:
            # The mean of a log-normal intensity lies above its median.
            return speckle.from_log(mean + np.minimum(variance, 1) / 2, std, self.noise.units)
        if self.noise.kind == "poisson":
            counts = mean_count(mean)
            return per_band(self.noise.offset) + self._gain * counts, self._gain * std * np.sqrt(
                np.abs(counts) + ANSCOMBE_SHIFT
            )
        return mean, std

    @property
    def _gain(self) -> Array:
        return np.where(per_band(self.noise.noisy), per_band(self.noise.gain), 1)


def additive_variances(noise: Noise) -> Array:
    """Each band's noise variance on that scale."""
    if noise.kind == "speckle":
        return np.array([speckle.log_variance(looks) if looks < np.inf else 0 for looks in np.asarray(noise.looks)])
    return np.asarray(1.0 * noise.noisy if noise.kind == "poisson" else np.square(np.asarray(noise.sigma)))
