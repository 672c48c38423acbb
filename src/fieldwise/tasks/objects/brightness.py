"""The one smoothed image in which objects are sought, whatever the bands and their noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldwise.core import averages, masks
from fieldwise.core.bands import are_whole, typical
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array, Units
from fieldwise.models.spectrum import axis_correlation
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.models import DARKEST, SpeckleModel, speckle_model

# Speckle is smoothed until its log varies by this much, at which an object of 5 dB holds together.
MAX_LOG_SPECKLE = 0.21
# Widths of the Gaussian that may do so. The first is enough to steady the outline of a textured object.
WIDTHS = np.arange(0.9, 3.01, 0.1)
# Smoothing spreads a bright ship over the sea, so no pixel is put at a level that it falls short of at these odds.
BLOOM_ODDS = 0.01
# An image without noise is given this share of its range, below which differences do not count.
RESOLUTION = 1e-3
# In units of the noise: as far as single precision follows the squares of heights.
HIGHEST = 1e12
# A hot pixel exceeds its neighbours by this many standard deviations, and by this many times what they exceed theirs.
HOT, SHARPNESS = 8, 5
# Pixels further apart than this have unrelated noise.
MAX_LAG = 16


@dataclass(frozen=True, eq=False)
class Brightness:
    """How bands become one smoothed image: their mean or, for radar, the log of their mean intensity."""

    noise: Noise
    centres: Array
    """Each band's median."""
    spread: float
    """The standard deviation of the bands' mean: relative, for radar."""
    width: float
    sign: int = 1
    """-1 turns dark objects into bright ones."""
    saturated: bool = False
    """Whether it is radar that was scaled to eight bits."""

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        if noise.units and noise.noisy.any():
            spread = _spread_of_mean(np.asarray(noise.looks) ** -0.5, noise)
            eight_bits = are_whole(sample) and np.nanmax(sample) <= 255 and noise.units != "db"
            fitted = cls(noise, speckle_model(noise, sample).typical, spread, WIDTHS[0], saturated=eight_bits)
            enough = (width for width in WIDTHS if replace(fitted, width=width).unit <= MAX_LOG_SPECKLE)
            return replace(fitted, width=float(next(enough, WIDTHS[-1])))
        centres, sigmas = typical(sample), np.zeros(len(sample))
        if noise.sigma is not None:
            sigmas = np.asarray(noise.sigma)
        elif noise.gain is not None:
            sigmas = np.sqrt(
                noise.gain * np.maximum(centres.ravel() - np.asarray(noise.offset), np.asarray(noise.gain) / 10)
            )
        spread = _spread_of_mean(sigmas, noise) or RESOLUTION * float(np.nanmax(np.abs(sample - centres[..., None])))
        return cls(replace(noise, units=None), centres, spread or RESOLUTION, float(WIDTHS[0]))

    @property
    def units(self) -> Units | None:
        return self.noise.units

    @cached_property
    def unit(self) -> float:
        """The noise that smoothing leaves."""
        taps = gaussian(self.width)[0]
        overlap = np.convolve(taps, taps)
        return float(self.spread * np.sqrt(np.prod(self._correlations(len(taps) - 1) @ overlap)))

    @property
    def correlation_area(self) -> float:
        """The pixels of the smoothed image that make one independent sample."""
        return float(np.prod(self._correlations(MAX_LAG).sum(axis=1)) * (self.spread / self.unit) ** 2)

    @property
    def step_variance(self) -> float:
        """That of the noise between one plain row and the next."""
        return float(2 - 2 * self._correlations(1)[0, 0])

    @property
    def shot(self) -> float:
        """The variance that each unit of height adds, where noise comes from counting photons."""
        if self.noise.gain is None:
            return 0.0
        return float(self.sign * np.mean(self.noise.gain) / len(self.centres) * self.unit / self.spread**2)

    def _correlations(self, reach: int) -> Array:
        rho, falloff = self.noise.mean_shape
        return axis_correlation(rho[:, None], falloff[:, None], np.arange(-reach, reach + 1))

    def plain(self, tile: Array) -> Array:
        """The bands' mean, in `spread`s from their medians or, for radar, relative to them. NaN if any is missing."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.units:
                bands = SpeckleModel(self.noise, self.centres).intensity(tile)
            else:
                bands = (tile - self.centres.astype(tile.dtype)) / tile.dtype.type(self.spread)
            mean = bands[0] if len(bands) == 1 else bands.mean(axis=0)
        np.clip(mean, -HIGHEST, HIGHEST, out=mean)
        mean[~np.isfinite(tile).all(axis=0)] = np.nan
        if self.units:
            mean[masks.solid(np.asarray((tile == 0).all(axis=0)))] = np.nan
        return np.asarray(mean, np.float32) if self.units else _without_hot_pixels(np.asarray(mean, np.float32))

    def smoothed(self, plain: Array, known: Array) -> Array:
        """As heights. It runs on a little way into gaps."""
        image = averages.smooth_known(plain, known, gaussian(self.width))
        if self.units and self.sign > 0:
            # A dark pixel of the sea, or a zero, says nothing against the usual level.
            image = np.fmin(image, np.fmax(plain / np.float32(speckle.exceeded(self.spread**-2, 1 - BLOOM_ODDS)), 1))
        return self.heights(image)

    def heights(self, plain: Array) -> Array:
        """Plain values in units of the smoothed noise, with objects upwards."""
        if self.units:
            # Thermal-noise removal leaves means at or under zero.
            return np.asarray(np.log(np.maximum(plain, DARKEST)) * (self.sign / self.unit))
        return plain * (self.sign * self.spread / self.unit)

    def in_image_units(self, heights: Array) -> Array:
        """Heights, background included, as the mean of the bands would show them."""
        values = self.sign * self.unit * np.asarray(heights, float)
        if not self.units:
            return np.asarray(values + self.centres.mean())
        usual = speckle.to_intensity(self.centres, self.units)
        floor = np.mean(SpeckleModel(self.noise, self.centres).floor)
        return speckle.in_units((np.exp(values) - floor) * usual.mean(), self.units)


def _spread_of_mean(sigmas: Array, noise: Noise) -> float:
    return float(np.sqrt(max(sigmas @ np.asarray(noise.band_correlation) @ sigmas, 0)) / len(sigmas))


def _without_hot_pixels(plain: Array) -> Array:
    """Optics spread any real point over its neighbours. A pixel that stands alone takes their mean, in place."""
    padded = np.pad(plain, 2, "reflect")
    near = (padded[1:-3, 2:-2] + padded[3:-1, 2:-2] + padded[2:-2, 1:-3] + padded[2:-2, 3:-1]) / 4
    row, col = np.nonzero(plain > near + HOT)
    far = (padded[row, col + 2] + padded[row + 4, col + 2] + padded[row + 2, col] + padded[row + 2, col + 4]) / 4
    hot = plain[row, col] - near[row, col] > SHARPNESS * (near[row, col] - far)
    plain[row[hot], col[hot]] = near[row[hot], col[hot]]
    return plain
