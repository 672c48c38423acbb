"""The probability of water: its level is known from the calibration, and that of the land is measured nearby."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fieldwise.core.averages import blur, local_mean, smooth_known
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.estimation.noise import identify
from fieldwise.noise.fringe import without_fringe
from fieldwise.tasks.denoising.denoiser import Denoiser

# The values of a water raster, in which 0 is missing.
LAND, WATER, FLOOD = 1, 2, 3


class Levels(NamedTuple):
    """Backscatter in dB."""

    water: float
    land: float
    """The prior mean."""
    brightest: float
    """Anything brighter is a building, and says nothing of the ground around it."""


CROSS_POLARISED, CO_POLARISED = Levels(-26, -16, -13), Levels(-19.5, -10, -7)
# This is 20 dB under any radar's noise.
DARKEST_DB = -42
# The dB that are worth one unit of log odds.
DB_PER_LOG_ODDS = 1.1
# Levels of `blur`: about 6, 13 and 26 pixels.
NEAR, AROUND, FAR = 3, 4, 5
# The prior mean of the land counts as this share of the neighbourhood, which it gets this many rounds of EM to leave.
PRIOR_SHARE, ROUNDS = 0.02, 2
# Ground is fully trusted to be land if its level varies by this many dB squared. Open water is smoother.
TEXTURE = 0.3
# The prior log odds of water far from any, and what they gain where it is all around.
ALONE, AMID = -1.5, 6.0
# Log odds within about this of zero are weak. They are pooled over so many pixels, fully where this share is weak.
WEAK, POOLING, WEAK_SHARE = 3.0, gaussian(5), 0.85


def water_probability(intensity: Array, levels: Levels) -> Array:
    """For a despeckled `(row, col)` band. It is NaN where that is missing."""
    known = np.isfinite(intensity)
    db = 10 * np.log10(np.clip(np.nan_to_num(intensity), 10 ** (DARKEST_DB / 10), 1e3), dtype=np.float32)
    texture = local_mean(np.square(local_mean(db, known, NEAR) - local_mean(db, known, FAR)), known, NEAR)
    trust = known * np.square(np.minimum(texture / TEXTURE, 1))
    ground, land = np.minimum(db, levels.brightest) - levels.land, np.full_like(db, levels.land)
    for _ in range(ROUNDS):
        weights = trust * expit(-_log_odds(db, levels.water, land))
        land = levels.land + blur(weights * ground, AROUND) / (blur(weights, AROUND) + PRIOR_SHARE)
    evidence = _pooled(_log_odds(db, levels.water, land), known)
    share = local_mean(expit(2 * evidence), known, AROUND)
    return np.where(known, expit(evidence + ALONE + AMID * share), np.nan).astype(np.float32)


def _log_odds(db: Array, water: float, land: Array) -> Array:
    return np.asarray(((water + land) / 2 - db) / DB_PER_LOG_ODDS)


def _pooled(evidence: Array, known: Array) -> Array:
    """Speckle breaks a field near the threshold into specks, so it is judged as a whole. A thin river is left alone."""
    weak = np.exp(-0.5 * np.square(evidence / WEAK))
    share, total = (smooth_known(each, known, POOLING) for each in (weak, weak * evidence))
    pull = weak * np.minimum(share / WEAK_SHARE, 1) ** 6
    return np.asarray(evidence + pull * (total / np.maximum(share, 1e-6) - evidence))


class Band(NamedTuple):
    """Where in a tile a date's backscatter is, and how to read it."""

    number: int
    units: Units
    levels: Levels
    denoiser: Denoiser

    @classmethod
    def fit(cls, sample: Array, number: int, units: Units, levels: Levels) -> "Band":
        """`sample` is the band's own, as `(window, row, col)`."""
        powers = _intensity(sample.reshape(-1, sample.shape[-1]), units).reshape(1, *sample.shape)
        return cls(number, units, levels, Denoiser.fit(powers, identify(powers, Noise(units="intensity")), "fast"))

    def probability(self, tile: Array, origin: tuple[int, int]) -> Array:
        intensity = _intensity(tile[self.number], self.units).astype(np.float32)
        return water_probability(self.denoiser.apply(intensity[None], origin)[0][0], self.levels)


def _intensity(values: Array, units: Units) -> Array:
    with np.errstate(over="ignore"):
        return without_fringe(np.clip(speckle.bounded_intensity(values, units), -1e3, 1e3), 10 ** (DARKEST_DB / 10))


@dataclass(frozen=True)
class WaterMapper:
    now: Band
    before: Band | None = None
    halo: int = 96
    alignment: int = 2**FAR

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
        """Labels, the probability of water, and the two packed into one band."""
        probability = self.now.probability(tile, origin)
        labels = np.where(probability > 0.5, WATER, LAND * np.isfinite(probability)).astype(np.uint8)
        if self.before:
            # A shore that is uncertain on both dates is no flood.
            labels[(labels == WATER) & (self.before.probability(tile, origin) < probability / 2)] = FLOOD
        return labels[None], probability[None], (probability + 2 * (labels == FLOOD)).astype(np.float32)[None]


def unpacked(packed: Array) -> tuple[Array, Array]:
    """The labels and the probability of a `(1, row, col)` tile of `WaterMapper`'s third result."""
    labels = np.select([packed[0] > 2, packed[0] > 0.5, packed[0] >= 0], [FLOOD, WATER, LAND]).astype(np.uint8)
    return labels, packed[0] % 2
