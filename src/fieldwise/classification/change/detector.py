"""The change task: the sizes of change are found once on a sample, and their outlines tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.classification.change.background import averaged, unchanged
from fieldwise.classification.change.comparison import SOFTENING, Comparison, comparable
from fieldwise.models import potts, speckle
from fieldwise.results import Array, Noise
from fieldwise.results.change import BRIGHTER, DARKER, UNCHANGED


@dataclass(frozen=True)
class Scale:
    """A width of average at which a population of changed pixels is sought."""

    width: float
    gate: float
    """Its threshold must be this many standard deviations of unchanged ground, whose tail is heavier on wide areas."""
    weight: float
    """Of the data against the prior. Change that shows only in a wide average needs the prior more."""


SCALES = (Scale(1.3, 2.0, 6.0), Scale(2.6, 2.7, 2.0), Scale(5.2, 2.7, 1.5))
# One more is tried if those found nothing and their spread is at most this many times white noise's, as at one look.
LAST_RESORT, NOISE_LIMITED = Scale(9.0, 2.2, 0.7), 1.4
# A threshold is this share of the mean beyond it: half way, and a little more since blurred edges lower that mean.
HALF_WAY = 0.55
# A change of which the sample holds no population must exceed this many standard deviations.
RARE = 5.0
# The spread of speckle's finest average, over that of its difference from the next.
NOISE_PER_DETAIL = 1.7
# Well above the strength at which a Potts field orders, so that no label spreads on prior alone.
STRENGTH = 2.5
# Belief propagation counts evidence again around loops. Its log odds are about this many times too large.
OVERCONFIDENCE = 2.0
# Where the dates are identical, differences under this share of the scene's contrast are rounding.
LEAST_SPREAD = 1e-3
# Every this-many-th pixel of an average says all that it has to say.
THINNING = 3
# Just outside an edge, the average about a pixel is more than this many times the pixel.
GLOW = 1.3


@dataclass(frozen=True, eq=False)
class ChangeDetector:
    """Its tiles hold the bands of the first date, and then those of the second."""

    comparison: Comparison
    centre: float
    thresholds: tuple[float, ...]
    """Each class of change lies twice this far from the centre."""
    spread: float
    """That of a pixel's signal on unchanged ground."""
    variance: float
    """Of a pixel's signal, enlarged for what it shares with its neighbours."""
    brightness_spread: float
    halo: int = potts.HALO + 16
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, noises: tuple[Noise, Noise], stated: bool = False) -> Self:
        """`sample` is `(band, window, row, col)`."""
        pair = sample.reshape(2, -1, *sample.shape[1:])
        comparison = Comparison.fit(pair, noises, stated)
        signal, brightness = (np.where(comparable(pair), image, np.nan) for image in comparison.signals(pair))
        # Wide averages blur thin change into the unchanged ground, and narrow ones faint change. The purest is best.
        laws = [(_law(averaged(signal, scale.width)), scale.width) for scale in SCALES]
        centre = min((spread * width, centre) for (centre, spread), width in laws)[1]
        pixel_spread = _law(signal)[1]
        signal = _without_glow(signal - centre, pixel_spread)
        # The signal of several bands is a length, and only a large one is a change.
        thresholds, spread, scale = _thresholds(signal, (1, -1) if len(sample) == 2 else (1,))
        variance = 4 * np.pi * (SCALES[0].width * spread) ** 2 / scale.weight
        return cls(comparison, centre, thresholds, pixel_spread, variance, _law(brightness)[1])

    @property
    def least_db(self) -> float | None:
        """For one band of radar, the threshold of the weakest class of change."""
        if self.comparison.registration or not self.comparison.units or len(self.comparison.centre) > 1:
            return None
        return 2 * speckle.DB_PER_NEPER * min(map(abs, self.thresholds))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
        """Labels, the probability of change, and that times the direction of change."""
        signal, brightness = self.comparison.signals(tile.reshape(2, -1, *tile.shape[1:]))
        signal = _without_glow(averaged(signal, SOFTENING) - np.float32(self.centre), self.spread)
        halves = np.array([0, *self.thresholds], np.float32)[:, None, None]
        beliefs = potts.marginals(2 * halves * (signal - halves) / np.float32(self.variance), STRENGTH)
        changed, same = (belief ** (1 / OVERCONFIDENCE) for belief in (beliefs[1:].sum(axis=0), beliefs[0]))
        probability = changed / (changed + same)
        mask = probability > 0.5
        brighter = self._brighter(beliefs, brightness, mask)
        labels = np.where(mask, np.where(brighter, BRIGHTER, DARKER), UNCHANGED * np.isfinite(probability))
        return (
            labels.astype(np.uint8)[None],
            probability[None],
            (np.where(brighter, probability, -probability) * mask)[None],
        )

    def _brighter(self, beliefs: Array, brightness: Array, mask: Array) -> Array:
        if min(self.thresholds) < 0 or not mask.any():
            return np.asarray(np.tensordot(np.sign(self.thresholds), beliefs[1:], 1) > 0)
        # A change of colour alone would be mottled, were its direction not given the prior too.
        votes = np.where(mask, np.clip(brightness / self.brightness_spread, -2, 2), 0) / 2
        return np.asarray(potts.marginals(np.stack([votes, -votes]), STRENGTH)[0] > 0.5)


def _without_glow(signal: Array, spread: float) -> Array:
    """Averaging spills a strong change over its edge, where it would pass for a ring of weak change."""
    return np.where(np.abs(averaged(signal, 1.2)) > GLOW * np.abs(signal) + spread * RARE / 2, 0, signal)


def _thresholds(signal: Array, signs: tuple[int, ...]) -> tuple[tuple[float, ...], float, Scale]:
    """The threshold of each class of change, the spread of the finest average, and the widest scale that was needed.

    Strong changes are found first and set aside, so that a flood hides no faintly changed field.
    """
    thresholds: list[float] = []
    spreads: list[float] = []
    widest = SCALES[0]
    for scale in (*SCALES, LAST_RESORT):
        if scale is LAST_RESORT and (thresholds or spreads[-1] > NOISE_LIMITED * _white(spreads[0], SCALES[-1])):
            break
        means = averaged(signal, scale.width)
        values = _values(means)
        # A wider average has few independent values, and its spread cannot fall faster than that of white noise.
        spreads.append(max(_law(means)[1], _white(spreads[0], scale) if spreads else 0))
        for sign in signs:
            if threshold := _distinct(sign * values, scale.gate * spreads[-1], 4 * scale.width**2):
                thresholds.append(sign * threshold)
                side = 2 * int(2 * scale.width) + 1
                signal = np.where(ndimage.maximum_filter(sign * means > threshold, (1, side, side)), np.nan, signal)
                widest = scale
    # The rest of the scene may hold change that the sample missed, or too little of it to make a population.
    tail = 2 * float(np.quantile(np.abs(values), 0.99)) if values.size else 0.0
    if thresholds:
        rare = max(RARE * spreads[(*SCALES, LAST_RESORT).index(widest)], tail, min(map(abs, thresholds)))
    else:
        # If all the ground drifted, its spread is a poor yardstick, and the noise is a better one.
        noise = NOISE_PER_DETAIL * _law(averaged(signal, SCALES[0].width) - averaged(signal, SCALES[1].width))[1]
        widest, spread = LAST_RESORT, spreads[len(SCALES) - 1]
        rare = min(max(RARE * spread, tail), max(RARE * noise, SCALES[0].gate * spread))
    thresholds += [sign * rare for sign in signs if not any(sign * each > 0 for each in thresholds)]
    return tuple(thresholds), spreads[0], widest


def _white(finest: float, scale: Scale) -> float:
    """The spread at this scale of white noise that has this one at the finest."""
    return finest * SCALES[0].width / scale.width


def _distinct(values: Array, gate: float, least: float) -> float | None:
    """The lowest stable threshold past the gate that is half way to the mean of what exceeds it.

    The tail of unchanged ground has none, since what exceeds any threshold there does so only just.
    """
    beyond = np.sort(values[values > gate])[::-1]
    halves = HALF_WAY * np.cumsum(beyond, dtype=float) / np.arange(1, len(beyond) + 1)
    rising = np.flatnonzero(halves >= beyond)
    if not len(rising) or rising[-1] < least:
        return None
    last = rising[-1]
    while (fewer := np.count_nonzero(beyond > halves[last]) - 1) < last:
        last = fewer
    return float(halves[last])


def _values(image: Array) -> Array:
    return np.asarray(image[np.isfinite(image)][::THINNING])


def _law(image: Array) -> tuple[float, float]:
    centre, spread = unchanged(values) if (values := _values(image)).size else (0.0, 0.0)
    return centre, max(spread, LEAST_SPREAD)
