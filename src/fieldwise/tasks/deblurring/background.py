"""The background under a measured kernel, such as the camera's offset in a picture of a bead."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.gaussian import MEDIAN_TO_STD

# Two rings of this width, the outermost, show the background. A smaller kernel has no room for any.
RING, MIN_SIDE = 2, 11
# They are level if they agree to this share of the background. The wings of a real blur fall faster.
MAX_SLOPE = 0.05
# Light is what stands this many standard errors above the background.
SIGNIFICANCE = 4.0


def without_background(kernel: Array) -> Array:
    """Where the kernel's margin is level and not zero: the light that stands out from it, and zero elsewhere.

    Left in, a background of a thirtieth of the peak can hold most of the weight.
    """
    from scipy import ndimage

    if min(kernel.shape) < MIN_SIDE:
        return kernel
    depth = np.minimum.outer(*(np.minimum(np.arange(side), np.arange(side)[::-1]) for side in kernel.shape))
    outer, inner = kernel[depth // RING == 0], kernel[depth // RING == 1]
    level = np.median(outer)
    spread = MEDIAN_TO_STD * np.median(np.abs(outer - level))
    rise = abs(np.median(inner) - level)
    if not (level or spread) or rise > MAX_SLOPE * abs(level) + SIGNIFICANCE * spread / np.sqrt(inner.size / 3):
        return kernel
    light = kernel - level
    lit = ndimage.uniform_filter(light, 3, mode="constant") > SIGNIFICANCE * spread / 3 + 1e-9 * abs(level)
    if light.max() < max(2 * SIGNIFICANCE * spread, abs(level) * MAX_SLOPE) or not lit.any():
        return kernel
    return np.where(ndimage.binary_dilation(lit), light, 0)
