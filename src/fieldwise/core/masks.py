"""Masks of pixels: their solid parts, their surroundings, and what lies nearest to them."""

import numpy as np

from fieldwise.core.separable import smooth
from fieldwise.core.types import Array

# Noise leaves zeros scattered. A solid square of this side was filled in, not measured.
SOLID_SIDE = 11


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


def from_nearest(values: Array, known: Array) -> Array:
    """Each place takes the values of the nearest one that is known. At least one must be."""
    from scipy import ndimage

    if known.all():
        return values
    return np.asarray(values[*ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)])


def patterns(masks: Array) -> tuple[Array, Array, Array]:
    """The distinct rows of a mask, how often each occurs, and which one each row is."""
    keys = np.ascontiguousarray(np.packbits(masks, axis=1)).view(f"V{-(-masks.shape[1] // 8)}").ravel()
    _, examples, which, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return masks[examples], counts, which
