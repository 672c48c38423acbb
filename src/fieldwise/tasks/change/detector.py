"""The change task: the sizes of change are found once on a sample, and their outlines tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.noise import speckle
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.level_map import at_windows, joint_level
from fieldwise.tasks.change.background import averaged
from fieldwise.tasks.change.bimodality import Bimodality
from fieldwise.tasks.change.comparison import PRESMOOTHING, Comparison, comparable
from fieldwise.tasks.change.result import BRIGHTER, DARKER, UNCHANGED
from fieldwise.tasks.change.sizes import RARE, SCALES, WIDEST, Sizes, unchanged_ground

# Well above the strength at which a Potts field orders, so that no label spreads on prior alone.
STRENGTH = 2.5
# Of belief propagation. Its evidence is already smoothed, so more change next to nothing.
ROUNDS = 2
# Belief propagation counts evidence again around loops. Temperature scaling divides its log odds by this.
TEMPERATURE = 2.0
# Just outside an edge, the average of this width about a pixel is more than this many times the pixel.
LEAKAGE_WIDTH, LEAKAGE = 1.2, 1.3


@dataclass(frozen=True, eq=False)
class ChangeDetector:
    """Its tiles hold the bands of the first date, and then those of the second."""

    comparison: Comparison
    level: CoarseMap
    """The noise of the difference, over its usual level."""
    centre: float
    spread: float
    """That of a pixel's signal on unchanged ground."""
    sizes: Sizes
    brightness_spread: float
    halo: int = potts.HALO + 16
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, corners: Array, noises: tuple[Noise, Noise], stated: bool = False) -> Self:
        """`sample` is `(band, window, row, col)`, and its windows start at these `corners`."""
        pair = sample.reshape(2, -1, *sample.shape[1:])
        usable, level = comparable(pair), joint_level(*noises)
        local = at_windows(level, corners, sample)
        comparison = Comparison.fit(pair, usable, noises, stated)
        signal, brightness = (np.where(usable, image, np.nan) for image in comparison.signals(pair))
        widths = [scale.width for scale in (*SCALES[1:], WIDEST)]
        if bimodal := Bimodality.find(brightness, widths, comparison.same_level):
            comparison = comparison.centred(pair, usable & ~bimodal.changed)
            signal, brightness = (np.where(usable, image, np.nan) for image in comparison.signals(pair))
        ground = (np.where(bimodal.changed, np.nan, signal) if bimodal else signal) / local
        # Wide averages blur thin change into the unchanged ground, and narrow ones faint change. The purest is best.
        fits = [(unchanged_ground(averaged(ground, scale.width)), scale.width) for scale in SCALES]
        centre = min((spread * width, centre) for (centre, spread), width in fits)[1]
        spread = unchanged_ground(ground)[1]
        # The signal of several bands is a length, and only a large one is a change.
        signs = (1, -1) if len(sample) == 2 else (1,)
        sizes = Sizes.fit(_without_leakage(signal - centre * local, spread * local), local, signs, bimodal)
        return cls(comparison, level, centre, spread, sizes, unchanged_ground(brightness)[1])

    @property
    def least_db(self) -> float | None:
        """For one band of radar, the threshold of the weakest class of change."""
        if self.comparison.registration or not self.comparison.units or len(self.comparison.centre) > 1:
            return None
        return 2 * speckle.DB_PER_NEPER * min(map(abs, self.sizes.thresholds))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
        """Labels, the probability of change, and that times the direction of change."""
        signal, brightness = self.comparison.signals(tile.reshape(2, -1, *tile.shape[1:]))
        level = self.level.at(origin, signal.shape)[0]
        signal = _without_leakage(averaged(signal, PRESMOOTHING) - self.centre * level, self.spread * level)
        beliefs = potts.marginals(self.sizes.log_likelihoods(signal, level), STRENGTH, rounds=ROUNDS)
        changed, same = (belief ** (1 / TEMPERATURE) for belief in (beliefs[1:].sum(axis=0), beliefs[0]))
        probability = changed / (changed + same)
        mask = probability > 0.5
        brighter = self._brighter(beliefs, brightness, mask)
        labels = np.where(mask, np.where(brighter, BRIGHTER, DARKER), UNCHANGED * np.isfinite(probability))
        signed = np.where(brighter, probability, -probability) * mask
        return labels.astype(np.uint8)[None], probability[None], signed[None]

    def _brighter(self, beliefs: Array, brightness: Array, mask: Array) -> Array:
        if min(self.sizes.thresholds) < 0 or not mask.any():
            return np.asarray(np.tensordot(np.sign(self.sizes.thresholds), beliefs[1:], 1) > 0)
        # A change of colour alone would be mottled, were its direction not given the prior too.
        votes = np.where(mask, np.clip(brightness / self.brightness_spread, -2, 2), 0) / 2
        return np.asarray(potts.marginals(np.stack([votes, -votes]), STRENGTH, rounds=ROUNDS)[0] > 0.5)


def _without_leakage(signal: Array, spread: Array) -> Array:
    """Averaging spills a strong change over its edge, where it would pass for a rim of weak change."""
    return np.where(np.abs(averaged(signal, LEAKAGE_WIDTH)) > LEAKAGE * np.abs(signal) + spread * RARE / 2, 0, signal)
