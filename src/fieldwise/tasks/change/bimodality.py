"""A bimodality test, for a faint change of so much of a scene that it could pass for the spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array
from fieldwise.tasks.change.background import MIN_SHARE, averaged

# The histogram has this many bins between these percentiles, and is smoothed over this many.
BINS, SPAN, BIN_SMOOTHING = 48, (2, 98), 2.0
# The valley between the modes must be this many standard deviations deep. Noise and drift give about one.
SIGNIFICANCE = 2.5
# Only so many windows are looked at, which hold thousands of independent averages.
MAX_WINDOWS = 96


@dataclass(frozen=True, eq=False)
class Bimodality:
    width: float
    """Of the average that parts them best."""
    changed: Array
    """The pixels of the half that changed."""

    @classmethod
    def find(cls, brightness: Array, widths: list[float], level: float | None) -> Self | None:
        """From `(window, row, col)` differences. The unchanged half is that at this `level`, or else the larger."""
        valleys = [(*_valley(averaged(brightness[:MAX_WINDOWS], width), width), width) for width in widths]
        depth, (low, cut, high), width = max(valleys)
        if depth < SIGNIFICANCE:
            return None
        means = averaged(brightness, width)
        above, below = means > cut, means <= cut
        if level is not None and min(abs(low - level), abs(high - level)) < (high - low) / 4:
            return cls(width, above if level < cut else below)
        return cls(width, min(above, below, key=np.count_nonzero))


def _valley(means: Array, width: float) -> tuple[float, tuple[float, float, float]]:
    """The depth of the histogram's clearest valley, and the values of one mode, the valley and the other mode.

    Steep places are left out, since blurred edges would fill it. Noise, drift and a ramp have none, steep or not.
    """
    slopes = np.square(means[:, 2::2, 1:-1:2] - means[:, :-2:2, 1:-1:2])
    slopes += np.square(means[:, 1:-1:2, 2::2] - means[:, 1:-1:2, :-2:2])
    values = means[:, 1:-1:2, 1:-1:2]
    known = np.isfinite(slopes + values)
    if not known.any():
        return 0.0, (0, 0, 0)
    values = values[known][slopes[known] <= np.median(slopes[known])].astype(float)
    low, high = np.percentile(values, SPAN)
    if not high - low > 1e-3:
        return 0.0, (0, 0, 0)
    counts, edges = np.histogram(values, BINS, (low, high))
    taps = gaussian(BIN_SMOOTHING)[0]
    # Of every fourth pixel, one in pi width^2 is independent. Their counts' roots have a standard deviation of 1/2.
    roots = np.sqrt(np.convolve(counts, taps, "same") / (np.pi * width**2 * (taps @ taps)))
    peaks = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
    shares = np.cumsum(counts) / max(counts.sum(), 1)
    depths = np.sqrt(2) * (peaks - roots) * (np.minimum(shares, 1 - shares) > MIN_SHARE)
    cut, middles = int(np.argmax(depths)), (edges[1:] + edges[:-1]) / 2
    modes = np.argmax(roots[: cut + 1]), cut + np.argmax(roots[cut:])
    return float(depths[cut]), (middles[modes[0]], middles[cut], middles[modes[1]])
