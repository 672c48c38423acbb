"""Pixels of a radar image that speckle does not explain: point targets, and values at or under zero."""

import numpy as np

from fieldwise.core import averages, masks
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.noise import speckle

# Speckle alone passes for a target this rarely: less than once in a Sentinel-1 scene.
FALSE_ALARMS = 1e-10
# With many looks even faint detail is improbable. That is the filter's to keep; a target is at least this bright.
MIN_TARGET_CONTRAST = 10.0
# The background is the 9 x 9 square about a pixel, less the 5 x 5 square that a target may spill into.
OUTER = np.ones(9)
INNER = np.pad(np.ones(5), 2)
RING_AREA = OUTER.sum() ** 2 - INNER.sum() ** 2
# Ground is at the sensor's noise floor if no square of this side fits between its zeros.
FLOOR_SIDE = 13
# Ground this many times brighter than the geometric mean of the floor about it is an island, a dyke or a ship.
ISLAND_CONTRAST = 12.0
# The floor is averaged over an `averages.blur` of this many levels, which holds about this many independent pixels.
FLOOR_LEVELS, FLOOR_PIXELS = 3, 100
# The ring's own mean is uncertain, so a target must pass its threshold by this factor.
RING_MARGIN = 1.2
# A lone zero closes to itself, and is no floor: that must cover this share of its surroundings.
MIN_FLOOR_SHARE = 0.15


def remove_point_targets(intensity: Array, looks: float) -> Array:
    """Replace pixels too bright to be speckle by the mean of the ring about them, in place. Returns where they were."""
    ring = smooth(intensity, (OUTER - INNER, OUTER / RING_AREA))
    ring += smooth(intensity, (INNER, (OUTER - INNER) / RING_AREA))
    targets = intensity > ring * max(RING_MARGIN * speckle.exceeded(looks, FALSE_ALARMS), MIN_TARGET_CONTRAST)
    np.copyto(intensity, ring, where=targets)
    return targets


def lift_zeros(intensity: Array, known: Array) -> Array:
    """Raise zeros, and the nearly zero pixels about them, to where their logarithm does not pass for detail."""
    near = masks.dilated(known & (intensity <= 0), FLOOR_SIDE)
    size = _geometric_mean(intensity, known, 1)
    return np.where(near, np.maximum(intensity, size / 2), intensity)


def restore_floor(estimate: Array, std: Array, intensity: Array, known: Array) -> None:
    """Give ground at the noise floor its plain local mean, in place.

    Its law is not speckle's, so the filter's level is wrong there and the detail that it keeps is noise.
    """
    under = known & (intensity <= 0)
    if not under.any():
        return
    # Closing fills the space between the zeros without creeping up the shore.
    floor = known & masks.closed(under, FLOOR_SIDE)
    floor &= averages.blur(floor, 2) > MIN_FLOOR_SHARE
    values = np.where(floor, intensity, np.float32(0))
    floor &= smooth(values, gaussian(0.8)) < ISLAND_CONTRAST * _geometric_mean(values, floor, FLOOR_LEVELS)
    mean = averages.local_mean(values, floor, FLOOR_LEVELS)
    variance = averages.local_mean(np.square(values - mean), floor, FLOOR_LEVELS)
    error = np.sqrt(variance / np.maximum(FLOOR_PIXELS * averages.blur(floor, FLOOR_LEVELS), 1))
    estimate[floor], std[floor] = mean[floor], error[floor]


def _geometric_mean(intensity: Array, where: Array, levels: int) -> Array:
    """The local size of the pixels that are not zero, which bright ground nearby sways little."""
    sized = where & (intensity != 0)
    logs = np.log(np.where(sized, np.abs(intensity), np.float32(1)))
    # Among nothing but zeros, a mean over a wider area stands in.
    wide = averages.local_mean(logs, sized, levels + 2)
    return np.asarray(np.exp(averages.ratio_of_blurs(logs * sized + 0.01 * wide, sized + np.float32(0.01), levels)))
