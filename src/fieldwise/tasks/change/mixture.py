"""The mixture of a signal: unchanged ground at zero, and classes of change that stand apart from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array
from fieldwise.tasks.change.background import WIDTHS, averaged, level_ground, unchanged

# A class's threshold is at least this many standard deviations of unchanged ground.
SIGNIFICANCE = 2.1
# It is this share of the mean beyond it: half way, and a little more since blurred edges lower that mean.
HALF_WAY = 0.55
# A change of which the sample holds no class must exceed this many standard deviations.
RARE = 6.0
# The weight of the data against the prior. Change that shows only in a wider average needs the prior that much more.
WEIGHT = 4.0
# Beyond this share of a strong threshold, a difference is forgiven this share of its shortfall.
CREDIT_START, CREDIT = 0.6, 0.9
# Where the dates are identical, differences under this share of the scene's contrast are rounding.
MIN_SPREAD = 1e-3


@dataclass(frozen=True)
class Mixture:
    centre: float
    thresholds: tuple[float, ...]
    """Each class of change lies twice this far from the centre."""
    spread: float
    """That of unchanged ground in the narrowest average."""
    weight: float
    """Of the data against the prior."""

    @classmethod
    def fit(cls, signal: Array, signs: tuple[int, ...], least: float = 0, most: float = np.inf) -> Self:
        """From a `(window, row, col)` signal. Strong changes are set aside, so that a flood hides no faint one.

        No threshold is under `least`. That of a change which forms no class is not over `most`.
        """
        centre, spreads = unchanged(signal)
        signal, spreads, widest = signal - centre, np.maximum(spreads, MIN_SPREAD), 0
        thresholds: list[float] = []
        for n, (width, spread) in enumerate(zip(WIDTHS, spreads, strict=True)):
            means = averaged(signal, width)
            for sign in signs:
                threshold = _distinct(sign * _values(means), max(SIGNIFICANCE * spread, least), 4 * width**2)
                if threshold and (not n or _is_mode(sign * level_ground(means) / threshold)):
                    thresholds.append(sign * threshold)
                    beside = ndimage.maximum_filter(sign * means > threshold, 2 * int(2 * width) + 1, axes=(1, 2))
                    signal, widest = np.where(beside, np.nan, signal), n
        if not thresholds:
            # The edges of optical images leave heavier tails than noise does.
            widest, values = -2, np.append(_values(averaged(signal, WIDTHS[-2])), 0)
            tail = 0 if least else 2 * np.quantile(np.abs(values), 0.99)
            thresholds = [float(np.clip(max(RARE * spreads[widest], tail), least, most))]
        # Noise is symmetric, so a threshold that is safe on one side is safe on the other.
        rare = min(map(abs, thresholds))
        thresholds += [sign * rare for sign in signs if not any(sign * each > 0 for each in thresholds)]
        return cls(centre, tuple(thresholds), float(spreads[0]), WEIGHT * WIDTHS[0] / WIDTHS[widest])

    def log_likelihoods(self, signal: Array) -> Array:
        """Those of no change and of each class."""
        cuts = np.array([0, *self.thresholds], np.float32)[:, None, None]
        reached = (signal - self.centre) * cuts
        scores = reached - np.square(cuts)
        # A flood darkens dark fields by less than bright ones. Ground that falls a little short of a strong class is
        # left to its neighbours, or it would be mottled.
        for n in np.flatnonzero(np.abs(cuts.ravel()) > RARE * self.spread):
            scores[n] += CREDIT * np.maximum(np.minimum(reached[n] * (1 / CREDIT_START - 1), -scores[n]), 0)
        variance = 4 * np.pi * (WIDTHS[0] * self.spread) ** 2 / self.weight
        return np.asarray(scores * np.float32(2 / variance))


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


def _is_mode(values: Array) -> bool:
    """Whether values, in thresholds, are denser at their class than at its threshold. Those of drift never are."""
    return bool(np.sum(np.abs(values - 1 / HALF_WAY) < 0.3) > np.sum(np.abs(values - 1) < 0.3))


def _values(image: Array) -> Array:
    """Every third pixel of an average says all that it has to say."""
    thinned = image.ravel()[::3]
    return np.asarray(thinned[np.isfinite(thinned)])
