"""From crests to curves one pixel wide: bridging, hysteresis and thinning."""

from functools import cache

import numpy as np
from scipy import ndimage

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.tasks.lines.crests import bridged

MAX_GAP = 5
# A curve must somewhere pass the threshold by the first, and its summed excess must pass the second times it.
MIN_PEAK, MIN_EXCESS = 1.2, 8
# One that spans this many pixels is kept in any case, so that a tile with this halo need not see its ends.
LONG = 48
# Clockwise round a pixel, from the one above.
NEIGHBOURS = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])


def curves(crests: Array, strength: Array, angle: Array, threshold: float) -> Array:
    """The crests above the threshold that belong to a significant curve."""
    pieces, count = ndimage.label(bridged(crests & (strength > threshold), angle, MAX_GAP), np.ones((3, 3)))
    on = np.nonzero(pieces)
    piece, excess = pieces[on], strength[on] - threshold
    kept = np.bincount(piece, excess > MIN_PEAK, count + 1) > 0
    kept &= np.bincount(piece, excess, count + 1) > MIN_EXCESS * threshold
    for places in on:
        first, last = np.full(count + 1, places.max(initial=0)), np.zeros(count + 1, int)
        np.minimum.at(first, piece, places)
        np.maximum.at(last, piece, places)
        kept |= last - first >= LONG
    return np.asarray(kept[pieces])


def thinned(mask: Array) -> Array:
    """Without the pixels that neither join nor end a curve."""
    padded = np.pad(mask, 1)
    _thin(padded, _removable())
    return padded[1:-1, 1:-1]


@cache
def _removable() -> Array:
    """For each pattern of neighbours: whether there are several, and Yokoi's connectivity number is one."""
    empty = 1 - (np.arange(256)[:, None] >> np.arange(8)) % 2
    corners = np.roll(empty, -1, axis=1) * np.roll(empty, -2, axis=1)
    return np.asarray(((empty * (1 - corners))[:, ::2].sum(axis=1) == 1) & (empty.sum(axis=1) < 7))


@kernel
def _thin(mask: Array, removable: Array) -> None:
    """Pixels of one parity are no neighbours, so the order among them does not matter."""
    for sweep in range(8):
        for row in range(1 + sweep % 2, mask.shape[0] - 1, 2):
            for col in range(1 + sweep // 2 % 2, mask.shape[1] - 1, 2):
                if mask[row, col]:
                    pattern = 0
                    for n in range(8):
                        pattern |= int(mask[row + NEIGHBOURS[n, 0], col + NEIGHBOURS[n, 1]]) << n
                    mask[row, col] = not removable[pattern]
