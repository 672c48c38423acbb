"""One model of change: a mixture, fitted once on a sample, and its posterior under a Potts prior, tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.bands import are_whole
from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.noise import speckle
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.level_map import at_windows, joint_level
from fieldwise.noise.models import noise_model
from fieldwise.tasks.change.background import WIDTH, Picked, averaged, picker, usable
from fieldwise.tasks.change.mixture import Mixture
from fieldwise.tasks.change.registration import MAX_SHIFT, aligned, whole_shift
from fieldwise.tasks.change.result import BRIGHTER, DARKER, UNCHANGED
from fieldwise.tasks.change.scales import PRESMOOTHING, Linear, Logarithmic
from fieldwise.tasks.change.signals import Difference
from fieldwise.tasks.change.stretch import Crossing, stretched_scale

# Well above the strength at which a Potts field orders, so that no label spreads on prior alone.
STRENGTH = 2.5
# Of belief propagation. Its evidence is already smoothed, so more change next to nothing.
ROUNDS = 3
# Belief propagation counts evidence again around loops. Temperature scaling divides its log odds by this.
TEMPERATURE = 2.0
# Calibration and soil moisture move radar by about 1 dB, and no drift by 6 dB. These are in the log of amplitude.
RATIOS = 0.115, 0.69
# Under speckle, noise grows as the first power of the level, but saturation and texture lower that. The dates are
# compared by their ratio above this power or, if speckle was identified or this share saturates, above that one.
MULTIPLICATIVE, SATURATED, CREDIBLE = 0.8, 5e-4, 0.25
# So many windows of the sample put the dates on one scale. The rest serve to find rare classes.
MATCHED_WINDOWS = 64


@dataclass(frozen=True, eq=False)
class ChangeDetector:
    """Its tiles hold the bands of the first date, and then those of the second."""

    scale: Logarithmic | Linear
    shift: tuple[int, int]
    difference: Difference | Crossing
    level: CoarseMap
    """The noise of the difference, over its usual level."""
    mixture: Mixture
    halo: int = potts.HALO + 16 + MAX_SHIFT
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, corners: Array, noises: tuple[Noise, Noise], stated: bool = False) -> Self:
        """`sample` is `(band, window, row, col)`, and its windows start at these `corners`."""
        pair, level = sample.reshape(2, -1, *sample.shape[1:]), joint_level(*noises)
        ground = usable(pair)
        few = np.flatnonzero(ground.any(axis=(1, 2)))[:MATCHED_WINDOWS]
        scale, stretched = _scale(pair.take(few, axis=2), picker(ground[few]), noises, stated)
        levels, radar = scale.levels(pair), isinstance(scale, Logarithmic)
        if any(shift := whole_shift(levels.mean(axis=1).take(few, axis=1))):
            levels = scale.levels(aligned(pair, shift))
        ground &= np.isfinite(levels[0, 0])
        if isinstance(scale, Logarithmic) and (land := ground & scale.above_floor(levels))[few].any():
            ground = land
        matched = levels.take(few, axis=2), picker(ground[few])
        # A map of the level of another kind of noise says nothing of this scale.
        level = level if radar == bool(noises[0].units) and not stretched else joint_level(Noise())
        if stretched:
            crossing = Crossing.fit(*matched)
            return cls(scale, shift, crossing, level, crossing.mixture(*matched))
        difference = Difference.fit(*matched, radar)
        signal = np.where(ground, difference.signals(levels)[0], np.nan)
        signal /= np.maximum(at_windows(level, corners, sample), 1)
        # The signal of several bands is a length, and only a large one is a change.
        signs, bounds = ((1, -1), RATIOS * radar) if len(sample) == 2 else ((1,), ())
        return cls(scale, shift, difference, level, Mixture.fit(signal, signs, *bounds))

    @property
    def least_db(self) -> float | None:
        """For one band of radar, the threshold of the weakest class of change."""
        single = isinstance(self.scale, Logarithmic) and self.scale.offsets.size == 2
        return 2 * speckle.DB_PER_NEPER * min(map(abs, self.mixture.thresholds)) if single else None

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
        """Labels, the probability of change, and that times the direction of change."""
        levels = self.scale.levels(aligned(tile.reshape(2, -1, *tile.shape[1:]), self.shift))
        signal, brightness = self.difference.signals(levels)
        signal = averaged(signal, PRESMOOTHING) / np.maximum(self.level.at(origin, signal.shape)[0], 1)
        beliefs = potts.marginals(self.mixture.log_likelihoods(signal), STRENGTH, rounds=ROUNDS)
        changed, same = (belief ** (1 / TEMPERATURE) for belief in (beliefs[1:].sum(axis=0), beliefs[0]))
        probability = changed / (changed + same)
        mask = probability > 0.5
        if len(levels[0]) == 1:
            brighter = np.tensordot(np.sign(self.mixture.thresholds), beliefs[1:], 1) > 0
        else:
            brighter = averaged(np.where(mask, brightness, np.nan), 2 * WIDTH) > 0
        labels = np.where(mask, np.where(brighter, BRIGHTER, DARKER), UNCHANGED * np.isfinite(probability))
        signed = np.where(brighter, probability, -probability) * mask
        return labels.astype(np.uint8)[None], probability[None], signed[None]


def _scale(pair: Array, picked: Picked, noises: tuple[Noise, Noise], stated: bool) -> tuple[Logarithmic | Linear, bool]:
    """The scale, and whether each date was stretched. Unless the kind of noise was `stated`, the pair has a say."""
    pixels, bands = picked(pair), pair.shape[1]
    units, poisson = [noise.units for noise in noises if noise.units], all(noise.kind == "poisson" for noise in noises)
    in_bytes = bands == 1 and are_whole(pixels) and all((np.nanmin(d), np.nanmax(d)) == (0, 255) for d in pair)
    # Texture, a filter or eight bits can hide speckle from one date, or feign it.
    if not stated and bands <= 2 and pixels.min() >= 0 and (in_bytes or not units):
        credible = set(units) - {"db"} or np.mean(pixels == 255) > SATURATED
        units = ["amplitude"] if _growth(pair, picked) > (CREDIBLE if credible else MULTIPLICATIVE) else []
    if units:
        return Logarithmic.fit(pair, picked, noises, units), False
    if in_bytes and not stated:
        return stretched_scale(pair, picked), True
    return Linear.fit(pair, picked, noise_model(noises[0].for_bands(bands) if poisson else Noise(), pixels[0])), False


def _growth(pair: Array, picked: Picked) -> float:
    """The power of the level by which detail grows, from the darkest quarter of each date to the brightest."""
    smooth = averaged(scaled := pair[:, 0] / (np.nanmax(pair[:, 0]) or 1), WIDTH)
    growth = np.zeros(2)
    for level, detail in zip(picked(smooth), np.abs(picked(scaled - smooth)), strict=True):
        for sign, ground in ((-1, level <= np.quantile(level, 0.25)), (1, level >= np.quantile(level, 0.75))):
            growth += sign * np.log(np.abs(np.mean([detail[ground], level[ground]], axis=1)) + 1e-9)
    return float(growth[0] / (growth[1] + 1e-9))
