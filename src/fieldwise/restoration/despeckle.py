"""Removal of speckle: a pilot from the log of the intensity, then one step of Fisher scoring."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fieldwise.models import speckle
from fieldwise.models.separable import gaussian, smooth
from fieldwise.restoration import gaps, radar_anomalies
from fieldwise.restoration.additive import per_band, typical
from fieldwise.restoration.effort import PILOT, Effort
from fieldwise.restoration.pyramid_filter import VARIANCE_CALIBRATION, PyramidFilter, fit_rotations
from fieldwise.results import Array, Noise, Units

# The scoring step filters (intensity / pilot)^POWER. The gamma likelihood's own power of 1 has too heavy a tail
# for a Gaussian filter, and the log's power of 0 wastes up to 2 dB; near this one the noise has no skew.
POWER = 0.45
# Smoothing keeps the pilot's error from following the noise.
PILOT_SMOOTHING = gaussian(0.6)
# It moves no pixel by more than this share of the noise level, which spares edges and thin lines.
MOST_SMOOTHING = 0.2
# A pixel this improbable under the pilot is detail that the pilot missed, and the step would overshoot it.
SURPRISE = 1e-3
# Relative to a band's median, the range of intensity that single precision handles with room to spare.
DARKEST, BRIGHTEST = 1e-12, 1e12
# Thermal-noise removal takes no pixel this far under zero, relative to the median: such a value marks missing data.
MOST_NEGATIVE = -100.0
# The local mean is restored over a `gaps.blur` of this many levels; narrower would bring noise back.
MEAN_LEVELS = 4


@dataclass(frozen=True, eq=False)
class SpeckleFilter:
    units: Units
    looks: Array
    scale: Array
    """Each band's median intensity."""
    pilot: PyramidFilter
    scoring: PyramidFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, efforts: tuple[Effort, ...]) -> Self:
        assert noise.units
        looks = np.asarray(noise.looks)
        intensity = speckle.to_intensity(np.clip(sample, -300, 300) if noise.units == "db" else sample, noise.units)
        positive = np.where(intensity > 0, intensity, np.nan)
        scale = typical(positive)
        logs = np.log(positive) / _std(looks, 0)[..., None]
        rotations = fit_rotations(logs, noise, len(efforts))
        pilot, scoring = (
            PyramidFilter.design(rotations, noise, levels, partial(speckle.power_covariance, np.median(looks), power))
            for power, levels in ((0, PILOT), (POWER, efforts))
        )
        return cls(noise.units, looks, np.where(scale > 0, scale, 1), pilot, scoring)

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        unit = speckle.from_intensity(self.scale, 0 * self.scale, self.units)[0].astype(tile.dtype)
        with np.errstate(over="ignore"):
            relative = speckle.to_intensity(tile - unit if self.units == "db" else tile / unit, self.units)
            intensity = relative.astype(np.float32, copy=False)
        known = (intensity > MOST_NEGATIVE) & (intensity < BRIGHTEST)
        known &= ~np.stack([radar_anomalies.solid(band <= 0) for band in intensity])
        estimate, std = speckle.from_intensity(*self._estimate(intensity, known, origin), self.units)
        estimate, std = (estimate + unit, std) if self.units == "db" else (estimate * unit, std * unit)
        if known.all():
            return estimate, std
        return np.where(known, estimate, tile), np.where(known, std, 0)

    def _estimate(self, intensity: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The mean intensity and its standard deviation."""
        positive = _positive(intensity, known)
        logs = gaps.fill(np.log(positive), known)
        targets = np.stack(
            [radar_anomalies.point_targets(*band) for band in zip(np.exp(logs), self.looks, strict=True)]
        )
        ground = known & ~targets
        if targets.any():
            logs = gaps.fill(logs, ground)

        pilot_std, step_std = _std(self.looks, 0), _std(self.looks, POWER)
        pilot = logs - pilot_std * self.pilot(logs / pilot_std, origin)[0]
        smoothing = np.stack([smooth(band, PILOT_SMOOTHING) for band in pilot]) - pilot
        pilot += np.clip(smoothing, -MOST_SMOOTHING * pilot_std, MOST_SMOOTHING * pilot_std)
        pilot -= per_band([speckle.log_mean(n) for n in self.looks]).astype(np.float32)
        working = pilot + _score(logs - pilot, self.looks) * ground
        noise, variance = self.scoring(working / step_std, origin)
        variance *= np.square(step_std)
        # The mean of a log-normal estimate lies above its median by half the variance, taken here before calibration.
        estimate = np.exp(working - step_std * noise + variance / (2 * VARIANCE_CALIBRATION))
        for band, observed, weights in zip(estimate, positive, ground, strict=True):
            _restore_mean(band, observed, weights)

        std = estimate * np.sqrt(variance * gaps.variance_factor(known))
        for band in zip(estimate, std, intensity, known, strict=True):
            radar_anomalies.restore_floor(*band)
        if targets.any():
            estimate[targets] = positive[targets]
            std[targets] = positive[targets] / np.sqrt(self.looks[np.nonzero(targets)[0]])
        return estimate, std


def _std(looks: Array, power: float) -> Array:
    """The standard deviation of the noise that is filtered at this power, for each band."""
    return np.sqrt(per_band([speckle.power_covariance(n, power, np.ones(1)) for n in looks])).astype(np.float32)


def _positive(intensity: Array, known: Array) -> Array:
    """The intensity, with something that has a logarithm in place of what is missing or not above zero."""
    positive = intensity if known.all() else np.where(known, intensity, np.float32(1))
    if positive.min() > DARKEST:
        return positive
    sizes = [
        gaps.local_mean(np.abs(band), mask.astype(np.float32), 1) for band, mask in zip(positive, known, strict=True)
    ]
    return np.maximum(np.where(positive > 0, positive, np.stack(sizes) / 3), np.float32(DARKEST))


def _score(log_ratio: Array, looks: Array) -> Array:
    """The noise about the pilot as (ratio^p / E speckle^p - 1) / p, which has zero mean where the pilot is right."""
    mean = per_band([speckle.power_mean(n, POWER) for n in looks]).astype(np.float32)
    surprising = per_band([speckle.exceeded(n, SURPRISE) ** POWER for n in looks]).astype(np.float32)
    score = (np.exp(POWER * log_ratio) / mean - 1) / POWER
    return np.asarray(np.minimum(score, np.maximum(log_ratio, (surprising / mean - 1) / POWER)))


def _restore_mean(estimate: Array, observed: Array, ground: Array) -> None:
    """Give the estimate, in place, the local mean of what was observed.

    Smoothing a logarithm loses a few percent of the power on bright, textured ground. It goes back to the brighter
    pixels, so that dark water beside a town stays dark.
    """
    share = ground * np.square(estimate) / (estimate + gaps.blur(estimate, MEAN_LEVELS))
    lost = gaps.blur((observed - estimate) * ground, MEAN_LEVELS) / np.maximum(gaps.blur(share, MEAN_LEVELS), DARKEST)
    estimate += share * np.clip(lost, -0.5, 1)
