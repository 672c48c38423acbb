"""Pixels of a radar image that speckle does not explain: point targets, and values at or under zero."""

import numpy as np

from fieldwise.models import speckle
from fieldwise.models.separable import smooth
from fieldwise.restoration import gaps
from fieldwise.results import Array

# Speckle alone passes for a target this rarely: less than once in a Sentinel-1 scene.
FALSE_ALARMS = 1e-10
# With many looks even faint detail is improbable. That is the filter's to keep; a target is at least this bright.
LEAST_TARGET_CONTRAST = 10.0
# The background is the 9 x 9 square about a pixel, less the 5 x 5 square that a target may spill into.
OUTER = np.ones(9)
INNER = np.pad(np.ones(5), 2)
RING_AREA = OUTER.sum() ** 2 - INNER.sum() ** 2
# Thermal-noise removal leaves zeros scattered. A solid square of this side was filled in, not measured.
SOLID = np.ones(7)
# Where this share of nearby pixels is at or under zero, the ground is at the sensor's noise floor.
FLOOR_SHARE = 0.03
# Ground this many times brighter than the floor beside it is the shore.
SHORE_CONTRAST = 2.0


def point_targets(intensity: Array, looks: float) -> Array:
    """Where a pixel is too bright to be speckle on the ring of ground about it."""
    ring = smooth(intensity, (OUTER - INNER, OUTER)) + smooth(intensity, (INNER, OUTER - INNER))
    # The ring's own mean is uncertain, which the margin allows for.
    contrast = max(1.2 * speckle.exceeded(looks, FALSE_ALARMS), LEAST_TARGET_CONTRAST)
    return np.asarray(intensity > ring * np.float32(contrast / RING_AREA))


def solid(mask: Array) -> Array:
    """The part of a mask that whole squares cover."""
    if not mask.any():
        return mask
    return np.asarray(smooth(smooth(~mask, (SOLID, SOLID)) == 0, (SOLID, SOLID)) > 0)


def restore_floor(estimate: Array, std: Array, intensity: Array, known: Array) -> None:
    """Give ground at the noise floor its plain local mean, in place.

    Its law is not speckle's and it has no logarithm, so the filter's level is wrong there and its detail is noise.
    """
    under = (known & (intensity <= 0)).astype(np.float32)
    if not under.any():
        return
    near = gaps.local_mean(under, known.astype(np.float32), 2) > FLOOR_SHARE
    floor = known & near & ((estimate < SHORE_CONTRAST * gaps.local_mean(estimate, under, 2)) | (under > 0))
    weights = floor.astype(np.float32)
    values = np.where(floor, intensity, np.float32(0))
    mean = gaps.local_mean(values, weights, 3)
    spread = np.sqrt(gaps.local_mean(np.square(values - mean), weights, 3))
    # An average over this width holds some 500 pixels, of which correlation leaves about 100 independent.
    error = spread / np.sqrt(np.maximum(100 * gaps.blur(weights, 3), 1))
    estimate[floor], std[floor] = mean[floor], error[floor]
