"""Checks of the arguments that the models share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.results import Array

MOST_SAMPLE_VALUES = 2**31


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return float(value)


def checked_shape(shape: Any, ndim: int) -> tuple[int, ...]:
    sides = tuple(shape) if np.iterable(shape) else (shape,)
    if len(sides) != ndim or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise InputError(f"shape must be {ndim} whole number{'s' * (ndim > 1)} above zero, not {shape!r}.")
    if np.prod(sides, dtype=float) > MOST_SAMPLE_VALUES:
        raise InputError(f"A sample holds up to {MOST_SAMPLE_VALUES:,} values: choose a smaller shape.")
    return tuple(map(int, sides))


def observed(image: Any, ndim: int | None = None) -> Array:
    """Real numbers in floating point, NaN where masked or not finite. It may be the array that was given."""
    values = np.asanyarray(image)
    if values.dtype.kind not in "biuf" or not values.size or values.ndim != (ndim or max(values.ndim, 1)):
        wanted = f" in {ndim} dimension{'s' * (ndim > 1)}" if ndim else ""
        raise InputError(f"Give an array of real numbers{wanted}, not {values.dtype} of shape {values.shape}.")
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    values = np.asarray(np.ma.filled(values.astype(dtype, copy=False), np.nan))
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def centred(image: Any) -> Array:
    """`observed`, in double precision and less its mean, for a model to be fitted on."""
    values = observed(image).astype(float)
    known = values[np.isfinite(values)]
    if len(known) < 2 or known.min() == known.max():
        raise InputError("The image is constant or empty, so no model can be fitted: give one that varies.")
    return np.asarray(values - known.mean())
