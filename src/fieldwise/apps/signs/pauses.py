"""Where the signs of a longer clip begin and end."""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from fieldwise.apps.signs.tracks import heights, is_seen, palm_length, separation, tracked
from fieldwise.core.types import Array

# In seconds: a rest, with the hands lowered or out of sight; a hold, with them still in the air; and a sign.
MIN_REST, MIN_HOLD, MIN_SIGN = 0.4, 1.0, 0.25
# In palm lengths a second.
STILL = 1.0
# In palm lengths, resting hands are at least this far below their highest, and within this of their lowest.
REST_DEPTH, REST_BAND = 3.5, 0.6


def between_rests(hands: Array, rate: float) -> list[slice]:
    """The frames of each sign. There is at least one, if any frame shows a hand."""
    seen = is_seen(hands).any(axis=1)
    if not seen.any():
        return []
    height, _ = _motion(hands, rate)
    top, bottom = np.percentile(height[seen], [95, 2])
    lowered, signing = height < min(top - REST_DEPTH, bottom + REST_BAND), np.ones(len(hands), bool)
    for run in _runs(lowered):
        if run.start == 0 or run.stop == len(hands) or (run.stop - run.start) / rate >= MIN_REST:
            signing[run] = False
    # Fidgeting at rest is no sign, and a moment's hand is a false detection, unless there is nothing else.
    spans = [run for run in _runs(signing) if np.sum(~lowered[run]) / rate >= MIN_SIGN]
    return spans or [slice(0, len(hands))]


def between_holds(hands: Array, rate: float, span: slice) -> list[slice]:
    """A span cut after each long hold. What follows the last one joins it, unless the hands go on to a sign."""
    height, speed = _motion(hands[span], rate)
    cuts = [
        run.stop for run in _runs((speed < STILL) & np.isfinite(height)) if (run.stop - run.start) / rate >= MIN_HOLD
    ]
    if cuts and (len(height) - cuts[-1]) / rate < MIN_HOLD:
        cuts.pop()
    parts = [slice(span.start + start, span.start + stop) for start, stop in pairwise([0, *cuts, len(height)])]
    return [part for part in parts if is_seen(hands[part]).any()]


def _motion(hands: Array, rate: float) -> tuple[Array, Array]:
    """The height of the higher hand and the speed of the faster, in palm lengths. An unseen hand is still."""
    hands = tracked(hands)
    hands /= np.nanmedian(palm_length(hands))
    steps = np.nan_to_num(separation(hands[1:], hands[:-1])).max(axis=1)
    return heights(hands).max(axis=1), rate * ndimage.median_filter(np.append(steps, 0), 5)


def _runs(mask: Array) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]
