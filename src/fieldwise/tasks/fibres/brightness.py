"""Brightness with its noise. It is not stabilised, since that would move each edge towards its darker side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.gaps import fill
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.models.spectrum import axis_correlation
from fieldwise.noise.description import Noise
from fieldwise.noise.models import noise_model

# In units of the sample's range. Anything beyond it is a fault, whose square would overflow.
LARGEST = 1e4
LEVELS = np.linspace(0, 1, 65)


@dataclass(frozen=True, eq=False)
class Brightness:
    """The mean of the bands, about zero and of a range near one."""

    noise_shape: tuple[Array, Array]
    """The noise's correlation and its falloff, along each axis."""
    centre: float
    scale: float
    levels: Array
    deviations: Array
    """That of the noise at each of the levels."""

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        model = noise_model(noise, sample)
        values = sample.reshape(len(sample), -1)[:, :: 1 + sample.size // 2**16]
        known = [band[np.isfinite(band)] for band in values]
        bands = np.array([np.quantile(band if len(band) else 0.0, LEVELS) for band in known])
        deviations = model.invert(model.stabilise(bands), np.sqrt(model.variance)[:, None] + 0 * bands)[1]
        levels = bands.mean(axis=0)
        centre, scale = np.median(levels), levels[-2] - levels[1] or np.ptp(levels) or 1
        levels, deviations = (levels - centre) / scale, deviations.mean(axis=0) / scale
        return cls(noise.mean_shape, float(centre), float(scale), levels, deviations)

    def __call__(self, tile: Array) -> tuple[Array, Array]:
        """With gaps filled, and where it is known."""
        with np.errstate(over="ignore", invalid="ignore"):
            grey = (tile.mean(axis=0, keepdims=True) - self.centre) / self.scale
        known = np.isfinite(grey)
        return fill(np.nan_to_num(grey).clip(-LARGEST, LARGEST).astype(np.float32), known)[0], known[0]

    def noise(self, grey: Array, step: int, width: float) -> Array:
        """The deviation of the white noise that would be as strong after block means and a Gaussian of this width."""
        if not self.deviations.any():
            return np.zeros_like(grey)
        lags = np.arange(-64, 65)
        overlap = np.exp(-np.square(lags / (2 * width * step)))
        power = np.prod([axis_correlation(*shape, lags) @ overlap for shape in zip(*self.noise_shape, strict=True)])
        deviations = self.deviations * np.sqrt(power) / step
        return np.asarray(np.interp(smooth(grey, gaussian(1.5)), self.levels, deviations), np.float32)
