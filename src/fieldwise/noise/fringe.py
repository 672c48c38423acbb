"""The untagged fringe of a radar scene: a strip of almost no power along its edge, which would pass for water."""

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array

# Thermal-noise removal leaves single dark pixels on water, but no square of this side.
SIDE = 5


def without_fringe(intensity: Array, darkest: Array | float) -> Array:
    """`(..., row, col)` intensity, with NaN where a whole square is under `darkest`, and one pixel beyond."""
    dark = intensity < darkest
    if np.count_nonzero(dark) < SIDE:
        return intensity
    cores = ndimage.minimum_filter(dark | np.isnan(intensity), SIDE, axes=(-2, -1)) & dark
    return np.where(ndimage.maximum_filter(cores, SIDE + 2, axes=(-2, -1)), np.nan, intensity)
