"""Removal of speckle, in the log of the intensity.

Several bands are first averaged into one with more looks, whose noise is still speckle. Its estimate then guides the
filter of the bands' log ratios to it, which hold little detail of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from fieldwise.core import averages, gaps, masks
from fieldwise.core.bands import per_band, stack
from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.models import SpeckleModel, speckle_model
from fieldwise.tasks.denoising.filters.unit_filter import Design, UnitFilter
from fieldwise.tasks.denoising.ratios import RatioFilter, mean_intensity

# Relative to a band's median, the range of intensity that single precision handles with room to spare.
MIN_INTENSITY, MAX_INTENSITY = 1e-12, 1e12
# Thermal-noise removal takes no pixel this far under zero, relative to the median: such a value marks missing data.
MAX_NEGATIVE = -100.0
# The local mean is restored over an `averages.blur` of this many levels; narrower would bring noise back.
# Three bands or more leave so little noise that it takes one more.
MEAN_LEVELS = 4
# Shares of the looks that are left where some bands are missing.
SHARES = np.geomspace(1e-3, 1, 40)


@dataclass(frozen=True, eq=False)
class SpeckleFilter:
    model: SpeckleModel
    looks: float
    """Those of the bands' mean."""
    level: CoarseMap
    """The standard deviation of that mean's log across the scene, over its usual one."""
    unit: UnitFilter
    ratios: RatioFilter | None

    @classmethod
    def fit(cls, sample: Array, noise: Noise, design: Design) -> Self:
        model, looks = speckle_model(noise, sample), np.asarray(noise.looks)
        intensity = model.intensity(sample)
        logs = np.log(np.where(intensity > 0, np.minimum(intensity, MAX_INTENSITY), np.nan))
        weights, spread = looks / looks.sum(), np.sqrt(looks) / looks.sum()
        pooled = Noise(
            looks=np.array([1 / max(spread @ np.asarray(noise.band_correlation) @ spread, 1 / looks.sum())]),
            correlation=weights[None] @ np.asarray(noise.correlation),
            falloff=weights[None] @ np.asarray(noise.falloff),
            band_correlation=np.ones((1, 1)),
        )
        pooled_looks = float(np.asarray(pooled.looks)[0])
        level = noise.level or CoarseMap(np.ones((len(sample), 1, 1)))
        level = CoarseMap(np.sqrt(np.tensordot(weights[None], level.values**2, 1), dtype=np.float32), level.shape)
        unit = design.fit(np.tensordot(weights[None], logs, 1) / speckle.log_variance(pooled_looks) ** 0.5, pooled)
        ratios = RatioFilter.fit(logs, weights, noise, design) if len(sample) > 1 else None
        return cls(model, pooled_looks, level, unit, ratios)

    @property
    def halo(self) -> int:
        return max(self.unit.halo, self.ratios.unit.halo if self.ratios else 0)

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            intensity = self.model.intensity(tile).astype(np.float32, copy=False)
        floor = per_band(self.model.floor).astype(np.float32)
        positive = known = (intensity > floor + MIN_INTENSITY) & (intensity < MAX_INTENSITY)
        if not known.all():
            known = (intensity > MAX_NEGATIVE) & (intensity < MAX_INTENSITY)
            known &= ~stack([masks.solid(band) for band in intensity <= floor])
            positive, intensity = known & (intensity > MIN_INTENSITY), np.where(known, intensity, np.float32(0))
        logs, variance = self._logs(np.log(np.where(positive, intensity, np.float32(1))), positive, origin)
        # Pixels at or under zero have no log. They take their neighbours' estimate, and count in the local mean.
        if np.any(known & ~positive):
            logs, variance = gaps.fill(logs, positive), np.exp(gaps.fill(np.log(variance), positive))
        estimate = np.exp(logs, out=logs)
        for band in zip(estimate, intensity, known, strict=True):
            _restore_mean(*band, MEAN_LEVELS + (len(tile) > 2))
        std = estimate * np.sqrt(variance, out=variance)
        if floor.any():
            _keep_above(floor, estimate, std)
        image, std = self.model.from_intensity(estimate.astype(tile.dtype, copy=False), std)
        return (image, std) if known.all() else (np.where(known, image, tile), np.where(known, std, np.nan))

    def _logs(self, logs: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The log of each band's mean intensity, and the variance of its error."""
        if self.ratios is None:
            return self._despeckled(logs, known, origin)[:2]
        logs = gaps.fill(logs, known)
        smooth = self.ratios.smooth(logs)
        share = None if known.all() else np.tensordot(self.ratios.weights[None], known, 1)
        seen = np.asarray(known.any(axis=0, keepdims=True))
        mean, mean_variance, guide = self._despeckled(self.ratios.pooled(logs, smooth, known), seen, origin, share)
        ratios, variance = self.ratios(logs - mean, smooth, known, origin, guide[0])
        return mean + ratios - self.ratios.pooled(ratios, smooth, known), mean_variance + variance

    def _despeckled(
        self, logs: Array, known: Array, origin: tuple[int, int], share: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The same for one band that has a `share` of the looks, and that estimate in units of the noise."""
        level = self.level.at(origin, logs.shape[1:])
        bias, std = speckle.log_mean(self.looks) * level**2, speckle.log_variance(self.looks) ** 0.5 * level
        if share is not None and np.any(known & (share < 0.999)):
            share = np.where(known, share, np.float32(1))
            bias = bias * _relative(speckle.log_mean, self.looks, share)
            # A step in the divisor would pass for an edge.
            std = std * np.sqrt(averages.blur(_relative(speckle.log_variance, self.looks, share)[0], 1))
        standard = gaps.fill((logs - bias) / std, known)
        noise, variance = self.unit(standard, known, origin)
        standard -= noise
        return mean_intensity(standard, variance, std, logs), variance * np.square(std), standard


def _relative(moment: Callable[[float], float], looks: float, share: Array) -> Array:
    """A moment of log speckle that has a share of the looks, over that with all of them."""
    table = [moment(max(looks * each, 0.25)) / moment(looks) for each in SHARES]
    return np.asarray(np.interp(share, SHARES, table), np.float32)


def _restore_mean(estimate: Array, observed: Array, known: Array, levels: int) -> None:
    """Give the estimate, in place, the local mean of what was observed.

    A log's bias depends on the looks, which texture and thermal noise change. What is lost goes back to the brighter
    pixels, so that dark water beside a town stays dark.
    """
    share = known * np.square(estimate) / (estimate + averages.blur(estimate * known, levels))
    lost = averages.ratio_of_blurs((observed - estimate) * known, share, levels)
    estimate += share * np.clip(lost, -0.5, 1)


def _keep_above(floor: Array, estimate: Array, std: Array) -> None:
    """Backscatter is positive, so the estimate becomes, in place, the mean of its Gaussian truncated at the floor."""
    near = (estimate < floor + 4 * std) & (floor > 0)
    margin = (estimate - floor)[near] / std[near]
    estimate[near] += std[near] * np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))
