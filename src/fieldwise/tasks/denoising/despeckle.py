"""Removal of speckle: a pilot from the log of the intensity, then one step of Fisher scoring."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fieldwise.core import averages, gaps, masks
from fieldwise.core.bands import per_band, stack
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import MAX_LOOKS, RANGES, CoarseMap, Noise
from fieldwise.noise.models import SpeckleModel, speckle_model
from fieldwise.tasks.denoising import radar_anomalies
from fieldwise.tasks.denoising.filters.pyramid_filter import VARIANCE_CALIBRATION, fit_rotations
from fieldwise.tasks.denoising.methods import Designs, UnitFilter

# The scoring step filters (intensity / pilot)^POWER. The gamma likelihood's own power of 1 has too heavy a tail
# for a Gaussian filter, and the log's power of 0 wastes up to 2 dB; near this one the noise has no skew.
POWER = 0.45
# Smoothing keeps the pilot's error from following the noise.
PILOT_SMOOTHING = gaussian(0.6)
# It moves no pixel by more than this share of the noise level, which spares edges and thin lines.
MAX_SMOOTHING = 0.2
# A pixel this improbable under the pilot is detail that the pilot missed, and the step would overshoot it.
SURPRISE = 1e-3
# Relative to a band's median, the range of intensity that single precision handles with room to spare.
MIN_INTENSITY, MAX_INTENSITY = 1e-12, 1e12
# Thermal-noise removal takes no pixel this far under zero, relative to the median: such a value marks missing data.
MAX_NEGATIVE = -100.0
# The local mean is restored over an `averages.blur` of this many levels; narrower would bring noise back.
MEAN_LEVELS = 4


class Law(NamedTuple):
    """What the filter needs to know of speckle with some number of looks."""

    log_mean: Array
    log_std: Array
    power_mean: Array
    power_std: Array
    surprising: Array
    """The score that is exceeded with the probability `SURPRISE`."""


@dataclass(frozen=True, eq=False)
class SpeckleFilter:
    model: SpeckleModel
    law: CoarseMap
    """The fields of `Law` for each band, one after the other."""
    least_looks: Array
    pilot: UnitFilter
    scoring: UnitFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Designs) -> Self:
        model, looks = speckle_model(noise, sample), np.asarray(noise.looks)
        intensity = model.intensity(sample)
        logs = np.log(np.where(intensity > 0, np.minimum(intensity, MAX_INTENSITY), np.nan)) / _std(looks, 0)[..., None]
        rotations = fit_rotations(logs, noise, method.speckle.depth)
        pilot, scoring = (
            design.fit(
                logs * (_std(looks, 0) / _std(looks, power))[..., None],
                rotations,
                noise,
                partial(speckle.power_covariance, np.median(looks), power),
            )
            for power, design in ((0, method.pilot), (POWER, method.speckle))
        )
        return cls(model, *_law(looks, noise.level), pilot, scoring)

    @property
    def halo(self) -> int:
        return self.scoring.halo

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            intensity = self.model.intensity(tile).astype(np.float32, copy=False)
        known = (intensity > MAX_NEGATIVE) & (intensity < MAX_INTENSITY)
        known &= ~stack([masks.solid(band <= 0) for band in intensity])
        estimate, std = self._estimate(intensity, known, origin)
        estimate, std = self.model.from_intensity(estimate.astype(tile.dtype, copy=False), std)
        if known.all():
            return estimate, std
        return np.where(known, estimate, tile), np.where(known, std, 0)

    def _estimate(self, intensity: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The mean intensity and its standard deviation."""
        ground = _positive(intensity, known)
        targets = stack(
            [radar_anomalies.remove_point_targets(*band) for band in zip(ground, self.least_looks, strict=True)]
        )
        targets &= known & (intensity > 0)
        estimate, variance = self._filter(np.log(ground), known, origin)
        # The mean to keep is that of the true values, but without the targets.
        np.minimum(ground, intensity, out=ground, where=known)
        for n in range(len(estimate)):
            _restore_mean(estimate[n], ground[n], known[n])
        std = estimate * np.sqrt(variance * gaps.variance_factor(known))
        for n in range(len(estimate)):
            radar_anomalies.restore_floor(estimate[n], std[n], intensity[n], known[n])
        places = np.unravel_index(np.flatnonzero(targets), targets.shape)
        estimate[places], std[places] = intensity[places], intensity[places] / np.sqrt(self.least_looks[places[0]])
        return estimate, std

    def _filter(self, logs: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The mean intensity, and the variance of its log."""
        law = Law(*np.split(self.law.at(origin, logs.shape[1:]), len(Law._fields)))
        pilot_std, step_std = law.log_std, law.power_std
        pilot = logs - pilot_std * self.pilot.noise(logs / pilot_std, origin)
        smoothing = smooth(pilot, PILOT_SMOOTHING) - pilot
        pilot += np.clip(smoothing, -MAX_SMOOTHING * pilot_std, MAX_SMOOTHING * pilot_std) - law.log_mean
        working = pilot + _score(logs - pilot, law) * known
        noise, variance = self.scoring(working / step_std, origin)
        variance *= np.square(step_std)
        # The mean of a log-normal estimate lies above its median by half the variance, taken here before calibration.
        return np.exp(working - step_std * noise + variance / (2 * VARIANCE_CALIBRATION)), variance


def _law(looks: Array, level: CoarseMap | None) -> tuple[CoarseMap, Array]:
    """The law everywhere, and each band's fewest looks."""
    local = per_band(looks)
    if level:
        variances = per_band([speckle.log_variance(n) for n in looks]) * level.values**2
        table = np.geomspace(RANGES["looks"][0], MAX_LOOKS, 400)[::-1]
        local = np.exp(np.interp(np.log(variances), np.log([speckle.log_variance(n) for n in table]), np.log(table)))
    # Steps of 1% are plenty, and leave few distinct values.
    distinct, place = np.unique(np.exp(np.log(local).round(2)) if level else local, return_inverse=True)
    mean = np.array([speckle.power_mean(n, POWER) for n in distinct])
    surprising = (np.array([speckle.exceeded(n, SURPRISE) for n in distinct]) ** POWER / mean - 1) / POWER
    law = Law(
        np.array([speckle.log_mean(n) for n in distinct]), _std(distinct, 0), mean, _std(distinct, POWER), surprising
    )
    values = np.concatenate([field.ravel()[place.reshape(local.shape)] for field in law], dtype=np.float32)
    return CoarseMap(values, level.shape if level else (1, 1)), local.min(axis=(1, 2))


def _std(looks: Array, power: float) -> Array:
    """The standard deviation of the noise that is filtered at this power, for each band."""
    return np.sqrt(per_band([speckle.power_covariance(n, power, np.ones(1)) for n in looks])).astype(np.float32)


def _positive(intensity: Array, known: Array) -> Array:
    """A copy of the intensity, with something that has a logarithm in place of what is missing or not above zero."""
    positive = np.where(known, intensity, np.float32(1))
    if positive.min() < MIN_INTENSITY:
        positive = np.maximum(
            stack([radar_anomalies.lift_zeros(*band) for band in zip(positive, known, strict=True)]), MIN_INTENSITY
        )
    return positive if known.all() else np.exp(gaps.fill(np.log(positive), known))


def _score(log_ratio: Array, law: Law) -> Array:
    """The noise about the pilot as (ratio^p / E speckle^p - 1) / p, which has zero mean where the pilot is right."""
    score = (np.exp(POWER * log_ratio) / law.power_mean - 1) / POWER
    return np.asarray(np.minimum(score, np.maximum(log_ratio, law.surprising)))


def _restore_mean(estimate: Array, observed: Array, known: Array) -> None:
    """Give the estimate, in place, the local mean of what was observed.

    Smoothing a logarithm loses a few percent of the power on bright, textured ground. It goes back to the brighter
    pixels, so that dark water beside a town stays dark.
    """
    share = known * np.square(estimate) / (estimate + averages.blur(estimate, MEAN_LEVELS))
    lost = averages.ratio_of_blurs((observed - estimate) * known, share, MEAN_LEVELS)
    estimate += share * np.clip(lost, -0.5, 1)
