"""The sizes of change that a sample shows: populations that stand apart from unchanged ground."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array
from fieldwise.tasks.change.background import averaged, unchanged
from fieldwise.tasks.change.bimodality import Bimodality


@dataclass(frozen=True)
class Scale:
    """A width of average at which a population of changed pixels is sought."""

    width: float
    significance: float
    """Its threshold must be this many standard deviations of unchanged ground, whose tail is heavier on wide areas."""
    weight: float
    """Of the data against the prior. Change that shows only in a wide average needs the prior more."""


SCALES = (Scale(1.3, 2.0, 6.0), Scale(2.6, 2.7, 2.0), Scale(5.2, 2.7, 1.5))
# One more is tried if those found nothing and their spread is at most this many times white noise's, as at one look.
WIDEST, NOISE_LIMITED = Scale(9.0, 2.2, 0.7), 1.4
# A threshold is this share of the mean beyond it: half way, and a little more since blurred edges lower that mean.
HALF_WAY = 0.55
# A threshold under this many times another already finds its class.
SAME_CLASS = 1.5
# A threshold is faint under this many standard deviations of the finest average.
FAINT = 3.0
# A change of which the sample holds no population must exceed this many standard deviations.
RARE = 5.0
# Beyond this share of a threshold that is higher still, a difference is forgiven this share of its shortfall.
CREDIT_START, CREDIT = 0.6, 0.9
# The spread of speckle's finest average, over that of its difference from the next.
NOISE_PER_DETAIL = 1.7
# Where the dates are identical, differences under this share of the scene's contrast are rounding.
MIN_SPREAD = 1e-3
# Every this-many-th pixel of an average says all that it has to say, and this many of them fix its distribution.
THINNING, MAX_VALUES = 3, 2**15


@dataclass(frozen=True)
class Sizes:
    thresholds: tuple[float, ...]
    """Each class of change lies twice this far from unchanged ground."""
    clear: float
    """A difference that unchanged ground does not reach, under the usual noise."""
    variance: float
    """Of a pixel's signal, enlarged for what it shares with its neighbours."""

    @classmethod
    def fit(cls, signal: Array, level: Array, signs: tuple[int, ...], bimodal: Bimodality | None) -> Self:
        """From a centred `(window, row, col)` signal, whose noise is `level` times the usual.

        Strong changes are found first and set aside, so that a flood hides no faintly changed field.
        """
        # A difference counts for less where the noise is stronger, and unchanged ground is measured in units of its
        # noise.
        normaliser = np.maximum(level, 1) / level * (np.where(bimodal.changed, np.float32(np.nan), 1) if bimodal else 1)
        whole = signal = signal / np.maximum(level, 1)
        thresholds: list[float] = []
        spreads: dict[Scale, float] = {}
        widest = finest = SCALES[0]
        for scale in (*SCALES, WIDEST):
            if scale is WIDEST and (
                thresholds or spreads[SCALES[-1]] > NOISE_LIMITED * _white(spreads[finest], SCALES[-1])
            ):
                break
            means = averaged(signal, scale.width)
            values = _values(means)
            # A wider average has few independent values, and its spread cannot fall faster than that of white noise.
            spreads[scale] = max(unchanged_ground(means * normaliser)[1], _white(spreads.get(finest, 0), scale))
            for sign in signs:
                if threshold := _distinct(sign * values, scale.significance * spreads[scale], 4 * scale.width**2):
                    thresholds.append(sign * threshold)
                    side = 2 * int(2 * scale.width) + 1
                    beside = ndimage.maximum_filter(sign * means > threshold, (1, side, side))
                    signal, widest = np.where(beside, np.nan, signal), scale
        if bimodal:
            step = float(np.nanmedian(averaged(whole, bimodal.width)[bimodal.changed])) / 2
            missed = int(np.sign(step)) in signs and not any(0 < each / step < SAME_CLASS for each in thresholds)
            thresholds += [step] * missed
            # The length that several bands give passes a fine scale's significance test, though it needs the prior as
            # much.
            if missed or (len(signs) == 1 and 0 < step < FAINT * spreads[finest]):
                widest = max((scale for scale in spreads if scale.width <= bimodal.width), key=lambda each: each.width)
        # The rest of the scene may hold change that the sample missed, or too little of it to make a population.
        tail = 2 * float(np.quantile(np.abs(values), 0.99)) if values.size else 0.0
        if thresholds:
            clear = RARE * spreads[widest]
            rare = max(clear, tail, min(map(abs, thresholds)))
        else:
            # If all the ground drifted, its spread is a poor yardstick, and the noise is a better one.
            detail = averaged(signal, finest.width) - averaged(signal, SCALES[1].width)
            noise = NOISE_PER_DETAIL * unchanged_ground(detail * normaliser)[1]
            widest, spread = WIDEST, spreads[SCALES[-1]]
            clear = rare = min(max(RARE * spread, tail), max(RARE * noise, finest.significance * spread))
        thresholds += [sign * rare for sign in signs if not any(sign * each > 0 for each in thresholds)]
        return cls(tuple(thresholds), clear, 4 * np.pi * (finest.width * spreads[finest]) ** 2 / widest.weight)

    def log_likelihoods(self, signal: Array, level: Array) -> Array:
        """Those of no change and of each class. Stronger noise weakens them, and raises thresholds that it nears."""
        cuts, level = np.array([0, *self.thresholds], np.float32)[:, None, None], np.maximum(level, 1)
        cuts = np.copysign(np.maximum(np.abs(cuts), level * np.minimum(np.abs(cuts), self.clear)), cuts)
        scores = (signal - cuts) * cuts
        for n, threshold in enumerate(self.thresholds, 1):
            if abs(threshold) > self.clear:
                scores[n] += _shortfall_credit(signal, cuts[n])
        return np.asarray(scores * (2 / self.variance / np.square(level)))


def _shortfall_credit(signal: Array, threshold: Array) -> Array:
    """What cancels most of the score against a strong class, just short of its threshold, and none at no change.

    A flood darkens dark fields by less than bright ones. Such ground is left to its neighbours, or it would be mottled.
    """
    reached = signal * threshold
    return np.asarray(
        CREDIT * np.maximum(np.minimum(reached * (1 / CREDIT_START - 1), np.square(threshold) - reached), 0)
    )


def _white(finest: float, scale: Scale) -> float:
    """The spread at this scale of white noise that has this one at the finest."""
    return finest * SCALES[0].width / scale.width


def _distinct(values: Array, significance: float, least: float) -> float | None:
    """The lowest stable threshold past `significance` that is half way to the mean of what exceeds it.

    The tail of unchanged ground has none, since what exceeds any threshold there does so only just.
    """
    beyond = np.sort(values[values > significance])[::-1]
    midpoints = HALF_WAY * np.cumsum(beyond, dtype=float) / np.arange(1, len(beyond) + 1)
    rising = np.flatnonzero(midpoints >= beyond)
    if not len(rising) or rising[-1] < least:
        return None
    last = rising[-1]
    while (fewer := np.count_nonzero(beyond > midpoints[last]) - 1) < last:
        last = fewer
    return float(midpoints[last])


def _values(image: Array) -> Array:
    thinned = image.ravel()[::THINNING]
    return np.asarray(thinned[np.isfinite(thinned)])


def unchanged_ground(image: Array) -> tuple[float, float]:
    """The centre and the spread of an image's unchanged ground."""
    values = _values(image)
    centre, spread = unchanged(values[:: len(values) // MAX_VALUES | 1]) if values.size else (0.0, 0.0)
    return centre, max(spread, MIN_SPREAD)
