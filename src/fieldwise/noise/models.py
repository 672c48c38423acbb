"""The noise models: each has a variance-stabilising transform, and its inverse.

All three are cases of one variance curve, a + b m + c m^2 at the mean m. Gaussian noise is the constant, Poisson noise
the line gain (m - offset), and speckle the parabola (m + floor)^2 / looks.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from fieldwise.core.bands import broadcasting, typical
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise

# Relative to a band's median intensity (-40 dB), darker ground is under any radar's own noise.
DARKEST = 1e-4
ANSCOMBE_SHIFT = 3 / 8


@dataclass(frozen=True, eq=False)
class NoiseModel(ABC):
    """`noise` has arrays over the bands, and every image has its bands first."""

    noise: Noise

    @abstractmethod
    def stabilise(self, bands: Array) -> Array:
        """The bands on a scale where the noise adds to the scene, with a constant variance."""

    @abstractmethod
    def invert(self, mean: Array, std: Array) -> tuple[Array, Array]:
        """An estimate on that scale and its standard deviation, in the image's units."""

    @property
    @abstractmethod
    def variance(self) -> Array:
        """That of each band's stabilised noise."""

    @property
    def bias(self) -> Array:
        """The mean of each band's stabilised noise, as far as `invert` does not allow for it."""
        return np.zeros_like(self.variance)

    @property
    def stabilised_noise(self) -> Noise:
        """The noise of the stabilised bands, as if it were Gaussian."""
        sigma = np.sqrt(self.variance)
        return replace(self.noise, kind=None, sigma=sigma, units=None, looks=None, floor=None, gain=None, offset=None)


class GaussianModel(NoiseModel):
    """Noise that adds already."""

    def stabilise(self, bands: Array) -> Array:
        return bands

    def invert(self, mean: Array, std: Array) -> tuple[Array, Array]:
        return mean, std

    @property
    def variance(self) -> Array:
        return np.asarray(np.square(np.asarray(self.noise.sigma)))


class PoissonModel(NoiseModel):
    """Anscombe's root of the counts, and its unbiased inverse in the closed form of Makitalo and Foi (2011)."""

    def counts(self, bands: Array) -> Array:
        return np.asarray((bands - _like(self.noise.offset, bands)) / self._gain(bands))

    def stabilise(self, bands: Array) -> Array:
        """Under zero, where read noise takes some pixels, the root continues as a straight line."""
        counts = self.counts(bands)
        root = 2 * np.sqrt(np.maximum(counts, 0) + ANSCOMBE_SHIFT)
        return np.asarray(root + np.minimum(counts, 0) / ANSCOMBE_SHIFT**0.5)

    def invert(self, mean: Array, std: Array) -> tuple[Array, Array]:
        least, k, gain = 2 * ANSCOMBE_SHIFT**0.5, 1.5**0.5, self._gain(mean)
        root = np.maximum(mean, least)
        counts = root**2 / 4 - 1 / 8 + (k / 4 + (-11 / 8 + 5 / 8 * k / root) / root) / root
        counts += np.minimum(mean - least, 0) * ANSCOMBE_SHIFT**0.5
        return _like(self.noise.offset, mean) + gain * counts, gain * std * root / 2

    @property
    def variance(self) -> Array:
        return 1.0 * self.noise.noisy

    def _gain(self, bands: Array) -> Array:
        return _like(np.where(self.noise.noisy, np.asarray(self.noise.gain), 1), bands)


@dataclass(frozen=True, eq=False)
class SpeckleModel(NoiseModel):
    """The log of the intensity, with the noise floor that the product subtracted added back."""

    typical: Array
    """Each band's median, in the image's units. Intensities are relative to it."""
    darkest: float = DARKEST

    @property
    def units(self) -> Units:
        return self.noise.units or "intensity"

    @property
    def floor(self) -> Array:
        """The noise floor, relative to the typical intensity."""
        if self.noise.floor is None or not np.any(self.noise.floor):
            return np.zeros(len(self.typical))
        return np.asarray(self.noise.floor / speckle.bounded_intensity(self.typical, self.units))

    def bands(self, chosen: Array) -> "SpeckleModel":
        return replace(self, noise=self.noise.bands(chosen), typical=self.typical[chosen])

    def intensity(self, bands: Array) -> Array:
        """The bands as relative intensity, on which speckle multiplies."""
        usual = _like(self.typical, bands)
        # Dividing first keeps an amplitude's square within range.
        with np.errstate(over="ignore"):
            relative = speckle.to_intensity(bands - usual if self.units == "db" else bands / usual, self.units)
        return np.asarray(relative + _like(self.floor, bands)) if self.floor.any() else relative

    def from_intensity(self, mean: Array, std: Array) -> tuple[Array, Array]:
        """The inverse of `intensity`, for an estimate and its standard deviation."""
        usual = _like(self.typical, mean)
        mean, std = speckle.from_intensity(mean - _like(self.floor, mean), std, self.units)
        return (mean + usual, std) if self.units == "db" else (mean * usual, std * usual)

    def stabilise(self, bands: Array) -> Array:
        return np.asarray(np.log(np.clip(self.intensity(bands), self.darkest, np.exp(speckle.MAX_LOG).item())))

    def invert(self, mean: Array, std: Array) -> tuple[Array, Array]:
        intensity = np.exp(np.minimum(mean, speckle.MAX_LOG), dtype=float)
        return self.from_intensity(intensity, intensity * std)

    @property
    def variance(self) -> Array:
        return np.array([speckle.log_variance(n) if n < np.inf else 0 for n in np.asarray(self.noise.looks)], float)

    @property
    def bias(self) -> Array:
        return np.array([speckle.log_mean(n) if n < np.inf else 0 for n in np.asarray(self.noise.looks)], float)


def noise_model(noise: Noise, sample: Array) -> NoiseModel:
    """The model of noise that is identified in full, for the bands of which this is a sample."""
    if noise.kind == "speckle":
        return speckle_model(noise, sample)
    return PoissonModel(noise) if noise.kind == "poisson" else GaussianModel(noise)


def speckle_model(noise: Noise, sample: Array) -> SpeckleModel:
    """Likewise, where the noise is known to be speckle."""
    if noise.units == "db":
        return SpeckleModel(noise, typical(sample).ravel().clip(-speckle.MAX_DB, speckle.MAX_DB))
    medians = typical(np.where(sample > 0, sample, np.nan)).ravel()
    return SpeckleModel(noise, np.where(medians > 0, medians, 1))


def _like(values: object, bands: Array) -> Array:
    """A number for each band, in the bands' precision and shaped to broadcast over them."""
    return broadcasting(values, bands.ndim).astype(np.result_type(bands, np.float32))
