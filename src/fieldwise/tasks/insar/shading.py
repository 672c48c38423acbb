"""What radar intensity says about the slope of the ground."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core import averages
from fieldwise.core.types import Array
from fieldwise.tasks.insar.terrain import slope

# Ground that faces away still returns this share of the power, as noise; it keeps the logarithm finite.
SHADOW = 0.01
# A pixel brighter than this many times its mean is a building, not a slope.
BRIGHTEST = 5.0
# Land cover is measured over an `averages.blur` of this many levels, and what is left of it is sought over this many.
COVER_LEVELS, CLUTTER_LEVELS = 4, 2
# Before any pixel is seen, the contrast is one, give or take this.
CONTRAST_SPREAD = 0.5
# No model of backscatter is exact enough for an image to be worth more.
MAX_LOOKS = 100


@dataclass(frozen=True)
class Geometry:
    incidence: float
    """In radians."""
    rise: float
    """The tangent of a slope of one radian of phase a pixel."""

    def log_shading(self, surface: Array) -> tuple[Array, Array]:
        """The log of cos^2(incidence - arctan(slope)), and its derivative by the slope of the phase."""
        tangent = self.rise * slope(surface)
        local = self.incidence - np.arctan(tangent)
        shading = np.square(np.cos(local)) + SHADOW
        return np.log(shading), np.sin(2 * local) / shading * self.rise / (1 + np.square(tangent))


@dataclass(frozen=True, eq=False)
class Shading:
    """The log of the mean intensity is that of the land cover, plus `contrast` times that of the shading."""

    geometry: Geometry
    contrast: float
    relief: Array
    """The log of the intensity, without the land cover."""
    looks: Array
    """How many looks each pixel is worth as a measure of slope: none, where it is missing."""

    @classmethod
    def fit(cls, intensity: Array, geometry: Geometry, surface: Array, reliability: Array) -> Self:
        """Calibrate against a surface from phase alone, so that an image that shows no relief counts for nothing."""
        known = np.isfinite(intensity) & (intensity > 0)
        known[:, [0, -1]] = False
        logs = np.log(np.where(known, intensity, 1)).astype(np.float32)
        weights = np.where(known, reliability, 0)
        weights /= weights.mean() + 1e-20
        shading = geometry.log_shading(surface)[0]

        def mean(values: Array) -> float:
            return float(np.mean(weights * values))

        seen, expected = (image - averages.local_mean(image, weights, COVER_LEVELS) for image in (logs, shading))
        ridge = mean(np.square(seen)) / (CONTRAST_SPREAD**2 * logs.size) + 1e-12
        contrast = (mean(seen * expected) + ridge) / (mean(np.square(expected)) + ridge)

        residual = logs - contrast * shading
        gain = mean(residual)
        varying = averages.local_mean(residual - gain, weights, COVER_LEVELS)
        chance = mean(np.square(residual - gain - varying)) / averages.blurred_pixels(COVER_LEVELS)
        # The cover varies only as far as it does so by more than chance.
        cover = gain + varying * max(1 - 3 * chance / (mean(np.square(varying)) + 1e-12), 0)
        cover += float(np.log1p(mean(_excess(residual - cover))))

        return cls(geometry, contrast, logs - cover, known).reweighed(surface, reliability)

    def reweighed(self, surface: Array, reliability: Array) -> Self:
        """Measure the looks about a surface. Correlated speckle and small fields add up faster than white noise."""
        known = self.looks > 0
        excess = _excess(self.relief - self.contrast * self.geometry.log_shading(surface)[0]) * known
        clutter = np.square(averages.blur(excess, CLUTTER_LEVELS)) * averages.blurred_pixels(CLUTTER_LEVELS)
        variance = max(np.sum(reliability * np.square(excess)), np.sum(reliability * clutter)) / (
            np.sum(reliability * known) + 1e-20
        )
        return replace(self, looks=known / np.float32(max(variance, 1 / MAX_LOOKS)))

    def measured(self, surface: Array) -> tuple[Array, Array]:
        """The Fisher information on each slope, and the score of the gamma likelihood."""
        shading, derivative = (self.contrast * image for image in self.geometry.log_shading(surface))
        return self.looks * np.square(derivative), self.looks * derivative * _excess(self.relief - shading)


def _excess(log_ratio: Array) -> Array:
    return np.asarray(np.expm1(np.minimum(log_ratio, float(np.log(BRIGHTEST)))))
