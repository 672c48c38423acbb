"""Gaps filled so that filters meet neither NaN nor a false edge."""

import numpy as np

from fieldwise.core.averages import blur, double, halve
from fieldwise.core.bands import stack
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# Halvings of the grid. Four reach about 30 pixels into a gap, and no filter looks further.
FILL_LEVELS = 4
# A fill value comes from a level only as far as this share of the pixels there is known; the rest is from wider ones.
TRUSTED_SHARE = 0.6
# Borrowed detail is smoothed, or the same noise in two bands would pass for scene.
GUIDE_SMOOTHING = gaussian(1.5)


def fill(bands: Array, known: Array) -> Array:
    """Fill values for the pixels that are not `known`, from their neighbours and from other bands.

    The bands are about zero on average, which is what the depths of a wide gap fade to.
    """
    if known.all():
        return bands
    bands = np.where(known, bands, np.float32(0))
    guide: Array = np.zeros((), np.float32)
    if np.any(known != known[0]):
        # A band's own gap borrows the others' detail; a smooth fill value would blur them when all are filtered
        # together.
        guide = _fill_band(
            bands.sum(axis=0) / np.maximum(known.sum(axis=0), 1, dtype=np.float32), np.asarray(known.any(axis=0))
        )
        guide = smooth(guide, GUIDE_SMOOTHING)
    return stack([_fill_band(band - guide, mask) + guide for band, mask in zip(bands, known, strict=True)])


def _fill_band(band: Array, known: Array) -> Array:
    if known.all():
        return band
    weights = known.astype(np.float32)
    return np.where(known, band, _spread(band * weights, weights, FILL_LEVELS))


def _spread(weighted: Array, weights: Array, levels: int) -> Array:
    """Push-pull interpolation: means of the known pixels go up a pyramid, and come back down."""
    sums, shares = halve(weighted), halve(weights)
    if levels == 1:
        return double(sums / np.maximum(shares, 1e-3), weights.shape)
    trust = np.minimum(shares / TRUSTED_SHARE, 1) ** 2
    wider = _spread(sums, shares, levels - 1)
    return double(trust * sums / np.maximum(shares, 1e-6) + (1 - trust) * wider, weights.shape)


def variance_factor(known: Array) -> Array | float:
    """How many times less certain an estimate is for the neighbours that it lacks."""
    if known.all():
        return 1.0
    return 1 / np.maximum([blur(mask, 2) for mask in known], 0.02)
