"""Where a mark is least seen: in texture and in blue, and away from motion and from what draws the eye."""

import math

import numpy as np
from scipy import fft, ndimage

from fieldwise.apps.watermark.filters import box_mean, detail
from fieldwise.apps.watermark.resizing import resized
from fieldwise.core.types import Array

# The map is smooth, so it is made on cells of this many pixels of the grid.
CELL = 4
# The strength in full texture, and the shares by which each other term can move it.
TEXTURED, BLUE, MOTION, SALIENCY = 3.0, 0.2, 0.4, 0.2
# The levels at which a term has its full effect.
FULL_TEXTURE, FULL_BLUE, FULL_MOTION = 3.5, 24.0, 16.0
CEILING_ITERATIONS = 5
BLACK, GREY = 16, 128


def joint_map(luma: Array, blue: Array, previous: Array, flat: float, energy: float) -> Array:
    """The root mean square change of luma that each pixel hides, which is `flat` on a bare, still, grey wall.

    It is given luma and Cb on the grid, and the last frame's luma. Its mean square is about `energy` at most.
    """
    shape = tuple(-(-side // CELL) for side in luma.shape)
    brightness = resized(luma, shape)
    # An edge beside a flat area hides nothing, so texture is eroded.
    deviation = ndimage.minimum_filter(resized(abs(detail(luma)), shape), 3)
    texture = flat + (TEXTURED - flat) * np.clip(deviation / FULL_TEXTURE, 0, 1)
    blueness = 1 + BLUE * np.clip((resized(blue, shape) - GREY) / FULL_BLUE, -1, 1)
    motion = 1 + MOTION * np.clip(resized(abs(luma - previous), shape) / FULL_MOTION, 0, 1)
    # Black bars stay black.
    lit = np.clip((brightness - BLACK) / 2, 0, 1)
    weight = box_mean(blueness / (motion * (1 + SALIENCY * saliency(brightness))), 1) * lit
    # A mark is read best where the picture is quiet, so excess energy is taken from the busiest parts.
    texture, ceiling = box_mean(texture, 1), TEXTURED
    for _ in range(CEILING_ITERATIONS):
        strength = np.minimum(texture, ceiling) * weight
        ceiling = min(ceiling * math.sqrt(energy / (np.mean(strength**2) + 1e-6)), TEXTURED)
    return resized(strength, luma.shape)


def saliency(brightness: Array) -> Array:
    """From 0 to 1, by the phase spectrum: what is left when every frequency is given one amplitude is what is rare."""
    spectrum = fft.dctn(brightness)
    rare = box_mean(box_mean(fft.idctn(spectrum / (abs(spectrum) + 1), norm="ortho") ** 2, 2), 2)
    return np.asarray(np.clip(rare / (2 * rare.mean() + 1e-12) - 0.5, 0, 1))
