"""The customary marks of missing pixels, which lose their tag when a file is converted or read into an array."""

from functools import partial

import numpy as np

from fieldwise.core.masked import Masked
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window

# 32767 and 65535 are not among them, since they also mean saturation.
CUSTOMARY = np.array([-999, -9999, -32767, -32768, -99999, -999999, -1e20, -1e30, 1e20, 1e30])
FILLS = np.union1d(CUSTOMARY, CUSTOMARY.astype(np.float32))
NEAREST = FILLS[FILLS < 0].max().item(), FILLS[FILLS > 0].min().item()
# One of them is no measurement if it lies this many times further from zero than all else on its side.
FAR = 4


def without_fill_values(source: Source, usual: Array) -> Source:
    """Mask those that lie far beyond the `usual` values. A sample may have missed them, so they need not be in it."""
    least, most = np.inf, -np.inf
    for band in np.atleast_2d(usual):  # One at a time stays in the cache.
        ends = np.array([band.min(initial=np.inf), band.max(initial=-np.inf)])
        others = ends if NEAREST[0] < ends[0] <= ends[1] < NEAREST[1] else band[np.isfinite(band) & ~among(band)]
        least, most = others.min(initial=least), others.max(initial=most)
    fills = FILLS[np.where(FILLS < 0, FAR * least > FILLS, FAR * most < FILLS)]
    return Masked(source, partial(_masked, fills)) if least < most and len(fills) else source


def among(values: Array, fills: Array = FILLS) -> Array:
    """`np.isin`, for which two comparisons rule out nearly every pixel."""
    found = (values <= NEAREST[0]) | (values >= NEAREST[1])
    if found.any():
        found[found] = np.isin(values[found], fills)
    return np.asarray(found)


def _masked(fills: Array, values: Array, window: Window) -> Array:
    """A sample may also miss a trench that passes through one of them, so one beside a value like it is kept."""
    candidates = among(values, fills)
    for number in np.flatnonzero(candidates.any(axis=(1, 2))):
        band, found = values[number], candidates[number]
        for fill in np.unique(band[found]):
            alike = (band <= fill / FAR if fill < 0 else band >= fill / FAR) & np.isfinite(band) & ~found
            band[(band == fill) & ~_beside(alike)] = np.nan
    return values


def _beside(mask: Array) -> Array:
    if not mask.any():
        return mask
    from scipy import ndimage

    return np.asarray(ndimage.maximum_filter(mask, 3))
