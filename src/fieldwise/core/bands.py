"""Stacks of bands, and numbers that have a value for each band."""

from collections.abc import Sequence

import numpy as np

from fieldwise.core import masks
from fieldwise.core.quantiles import median
from fieldwise.core.types import Array


def stack(bands: Sequence[Array]) -> Array:
    """`np.stack`, without a copy in the common case of one band."""
    return bands[0][None] if len(bands) == 1 else np.stack(bands)


def per_band(values: object) -> Array:
    """Numbers of a `Noise`, shaped to broadcast over `(band, row, col)`."""
    return np.asarray(values, float).reshape(-1, 1, 1)


def typical(sample: Array) -> Array:
    """Each band's median, or zero for a band with nothing in the sample."""
    valid = (band.ravel() if (known := np.isfinite(band)).all() else band[known] for band in sample)
    return per_band([median(values[:: 1 + len(values) // 10_000]) if len(values) else 0 for values in valid])


def are_whole(values: Array) -> bool:
    """Whether every value that is not missing is a whole number."""
    return not np.any(values > np.floor(values))


def solid_zeros(bands: Array) -> Array:
    """Each band's areas of zeros that were filled in, not measured."""
    return stack([masks.solid(band == 0) for band in bands])


def broadcasting(values: object, ndim: int) -> Array:
    """With axes added at the end, so that values for each band meet an array of `ndim` axes."""
    array = np.asarray(values)
    return array.reshape(array.shape + (1,) * (ndim - array.ndim))
