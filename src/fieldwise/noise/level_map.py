"""One map of the noise's level, for a task that weighs several bands or dates together."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise


def joint_level(*noises: Noise) -> CoarseMap:
    """The root mean square of every band's level, which is 1 where it holds steady."""
    variances = [np.square(noise.level.values).mean(axis=0) if noise.level else np.ones((1, 1)) for noise in noises]
    shape = next((noise.level.shape for noise in noises if noise.level), (1, 1))
    return CoarseMap(np.sqrt(np.mean(np.broadcast_arrays(*variances), axis=0), dtype=np.float32)[None], shape)


def at_windows(level: CoarseMap, corners: Array, sample: Array) -> Array:
    """A map of one band at the windows of a sample, shaped to broadcast over them."""
    return np.concatenate([level.at(corner, sample.shape[-2:]) for corner in corners])
