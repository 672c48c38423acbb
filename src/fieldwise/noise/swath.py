"""Noise whose level changes across a scene."""

from dataclasses import replace

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.estimation.noise import identify
from fieldwise.noise.estimation.swath import GRID, relative_level
from fieldwise.noise.models import noise_model

# If the level is steady in this many bands, it is taken to be so in all.
VOTING_BANDS = 3


def across_swath(sample: Array, corners: Array, shape: tuple[int, int], given: Noise, noise: Noise) -> Noise:
    """The `noise` that was identified on a sample or, if its level changes, that at its usual level and a map.

    A level that is `given` holds everywhere, and that of counts follows from their mean.
    """
    if given.sigma is not None or given.looks is not None or noise.kind == "poisson":
        return noise

    model = noise_model(noise, sample)
    # Ground at the sensor's floor has no speckle to measure.
    stabilised = model.stabilise(sample if noise.units in (None, "db") else np.where(sample > 0, sample, np.nan))
    if all(relative_level(band, corners, shape) is None for band in stabilised[:: -(-len(sample) // VOTING_BANDS)]):
        return noise
    grids = (relative_level(band, corners, shape) for band in stabilised)
    level = CoarseMap(np.array([np.ones((GRID, GRID)) if grid is None else grid for grid in grids]), shape)
    local = np.stack([level.at(corner, sample.shape[2:]) for corner in corners], axis=1)
    steady = model.invert(_steadied(stabilised, local), np.zeros(1))[0]
    noise = identify(steady, replace(given, kind=noise.kind, units=noise.units))
    return replace(noise, level=level) if noise.noisy.any() else noise


def _steadied(windows: Array, level: Array) -> Array:
    known = np.isfinite(windows)
    means = windows.sum(axis=(2, 3), where=known, keepdims=True) / np.maximum(known.sum(axis=(2, 3), keepdims=True), 1)
    return np.asarray(means + (windows - means) / level)
