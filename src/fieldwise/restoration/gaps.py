"""Averages that leave out missing pixels, and gaps filled so that filters meet neither NaN nor a false edge."""

import numpy as np

from fieldwise.models.separable import decimate, gaussian, interpolate, smooth
from fieldwise.restoration.bands import stack
from fieldwise.results import Array

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
# Halvings of the grid. Four reach about 30 pixels into a gap, and no filter looks further.
FILL_LEVELS = 4
# A stand-in comes from a level only as far as this share of the pixels there is known; the rest is from wider ones.
TRUSTED_SHARE = 0.6
# Noise leaves zeros scattered. A solid square of this side was filled in, not measured.
SOLID_SIDE = 11
# Borrowed detail is smoothed, or the same noise in two bands would pass for scene.
GUIDE_SMOOTHING = gaussian(1.5)


def blur(image: Array, levels: int) -> Array:
    """A wide, nearly Gaussian average, of standard deviation about 0.8 * 2^levels pixels."""
    return double(blur(halve(image), levels - 1), image.shape) if levels else image


def local_mean(image: Array, weights: Array, levels: int) -> Array:
    """A weighted `blur`, zero where there is no weight."""
    return ratio_of_blurs(image * weights, weights, levels)


def ratio_of_blurs(above: Array, below: Array, levels: int) -> Array:
    """Both are smooth, so they are divided on a grid of half the side."""
    above_blur, below_blur = (blur(halve(image), levels - 1) for image in (above, below))
    return double(above_blur / np.maximum(below_blur, 1e-12), above.shape)


def fill(bands: Array, known: Array) -> Array:
    """Stand-ins for the pixels that are not `known`, from their neighbours and from other bands.

    The bands are about zero on average, which is what the depths of a wide gap fade to.
    """
    if known.all():
        return bands
    bands = np.where(known, bands, np.float32(0))
    guide: Array = np.zeros((), np.float32)
    if np.any(known != known[0]):
        # A band's own gap borrows the others' detail; a smooth stand-in would blur them when all are filtered together.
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
    """Push the known pixels up a pyramid and pull their means back down."""
    sums, shares = halve(weighted), halve(weights)
    if levels == 1:
        return double(sums / np.maximum(shares, 1e-3), weights.shape)
    trust = np.minimum(shares / TRUSTED_SHARE, 1) ** 2
    return double(
        trust * sums / np.maximum(shares, 1e-6) + (1 - trust) * _spread(sums, shares, levels - 1), weights.shape
    )


def halve(image: Array) -> Array:
    return decimate(image, (BINOMIAL, BINOMIAL))


def double(image: Array, shape: tuple[int, ...]) -> Array:
    return interpolate(image, (2 * BINOMIAL, 2 * BINOMIAL), shape)


def variance_factor(known: Array) -> Array | float:
    """How many times less certain an estimate is for the neighbours that it lacks."""
    if known.all():
        return 1.0
    return 1 / np.maximum([blur(mask, 2) for mask in known], 0.02)


def solid(mask: Array) -> Array:
    """The part of a mask that whole squares cover."""
    # Any such square, even one that the border cuts, holds a point of this lattice and its neighbour.
    step = SOLID_SIDE // 4
    coarse = mask[::step, ::step]
    possible = coarse.any() if min(coarse.shape) < 2 else np.any(coarse[1:, 1:] & coarse[:-1, :-1])
    return ~closed(~mask, SOLID_SIDE) if possible else np.zeros_like(mask)


def closed(mask: Array, side: int) -> Array:
    """The mask with every space filled that a square of this side does not fit in."""
    return ~dilated(~dilated(mask, side), side)


def dilated(mask: Array, side: int) -> Array:
    return smooth(mask, (np.ones(side), np.ones(side))) > 0
