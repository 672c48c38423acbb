"""Checks of the arguments that the models and the tasks share."""

from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array

MAX_SAMPLE_VALUES = 2**31
# Double precision holds the fourth power of any size from the inverse of the first to the first, as the variance of a
# variance needs. Single precision holds the sum of an image's values up to the second.
LARGEST, LARGEST_SINGLE = 1e50, 1e30
LARGEST_VARIANCE = LARGEST**3
# Noise under the first share of a field's variance is lost in rounding. Over the second, so is the field.
MIN_NOISE, MAX_NOISE = 1e-12, 1e20


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return number(name, value, 1 / LARGEST_VARIANCE, LARGEST_VARIANCE)


def whole(name: str, value: Any, minimum: int, maximum: int) -> int:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise InputError(f"{name} must be a whole number from {minimum} to {maximum:,}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, minimum: float, maximum: float = np.inf) -> float:
    if not (isinstance(value, Real) and minimum <= float(value) <= maximum and float(value) < np.inf):
        bounds = f"from {minimum:g} to {maximum:g}" if maximum < np.inf else f"of {minimum:g} or more"
        raise InputError(f"{name} must be a number {bounds}, not {value!r}.")
    return float(value)


def noise_share(noise_variance: Any, variance: float) -> float:
    """The noise's variance over a field's, raised to what rounding leaves."""
    if (share := positive("noise_variance", noise_variance) / variance) > MAX_NOISE:
        raise InputError(f"noise_variance is {share:.3g} times the field's variance: give both in the same units.")
    return max(share, MIN_NOISE)


def workable(name: str, values: Array | float) -> None:
    """Refuse finite values whose greatest size, unless it is zero, would overflow or vanish in a fit."""
    size = np.max(np.abs(values), initial=0)
    if size and not 1 / LARGEST <= size <= LARGEST:
        raise InputError(f"{name} is {size:.3g} in size, not from {1 / LARGEST:g} to {LARGEST:g}: change its units.")


def checked_shape(shape: Any, ndim: int) -> tuple[int, ...]:
    sides = tuple(shape) if np.iterable(shape) else (shape,)
    if len(sides) != ndim or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise InputError(f"shape must be {ndim} whole number{'s' * (ndim > 1)} above zero, not {shape!r}.")
    if np.prod(sides, dtype=float) > MAX_SAMPLE_VALUES:
        raise InputError(f"A sample holds up to {MAX_SAMPLE_VALUES:,} values: choose a smaller shape.")
    return tuple(map(int, sides))


def real(name: str, given: Any, largest: float = LARGEST) -> Array:
    """In floating point, NaN where masked or not finite. It may be the array that was given."""
    try:
        values = np.asanyarray(given)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: give an array.") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {values.dtype}.")
    dtype, largest = (np.float32, LARGEST_SINGLE) if np.can_cast(values.dtype, np.float32) else (np.float64, largest)
    values = np.asarray(np.ma.filled(values.astype(dtype, copy=False), np.nan))
    if np.isinf(size := _size(values)):
        size = _size(values := np.where(np.isinf(values), np.nan, values))
    if size > largest:
        raise InputError(f"{name} reaches {size:.3g}, over {largest:g}: mark fill values as missing, or change units.")
    return values


def _size(values: Array) -> float:
    return float(max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0)))


def finite(name: str, given: Any, largest: float = LARGEST) -> Array:
    """`real` in double precision, with nothing missing."""
    if np.isnan(values := real(name, given, largest)).any():
        raise InputError(f"{name} must hold finite numbers only: leave out or fill those that are missing.")
    return values.astype(float, copy=False)


def coefficients(name: str, given: Iterable[Any]) -> Array:
    return np.array([number(name, value, -LARGEST, LARGEST) for value in given])


def observed(image: Any, ndim: int | None = None) -> Array:
    """`real`, for an image with at least one pixel."""
    values = real("The array", image)
    if not values.size or values.ndim != (ndim or max(values.ndim, 1)):
        wanted = f" in {ndim} dimension{'s' * (ndim > 1)}" if ndim else ""
        raise InputError(f"Give an array of real numbers{wanted}, not one of shape {values.shape}.")
    return values


def centred(image: Any) -> Array:
    """`observed`, in double precision and less its mean, for a model to be fitted on."""
    values = observed(image).astype(float)
    known = values[np.isfinite(values)]
    if len(known) < 2 or known.min() == known.max():
        raise InputError("The image is constant or empty, so no model can be fitted: give one that varies.")
    workable("The image's range", np.ptp(known))
    return np.asarray(values - known.mean())


def choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"Unknown {name} {value!r}: choose {', '.join(choices)}.")
    return value


def no_valid_pixel() -> InputError:
    return InputError("No pixel is valid in every band: leave out the bands that are empty.")


def per_axis(**arguments: Any) -> list[list[Any]]:
    """Each argument as a list over the axes. A single value serves for all."""
    lists = [list(value) if np.iterable(value) else [value] for value in arguments.values()]
    axes = max(map(len, lists))
    pairs = zip(arguments.values(), lists, strict=True)
    if not all(lists) or any(np.iterable(value) and len(values) != axes for value, values in pairs):
        raise InputError(f"Give {' and '.join(arguments)} as single numbers, or with one for each axis.")
    return [values * (axes // len(values)) for values in lists]


def places(arguments: tuple[Any, ...], ndim: int) -> list[Array]:
    """Lags or frequencies along each axis."""
    values = [finite("A lag or frequency", argument) for argument in arguments]
    if len(values) == ndim:
        with suppress(ValueError):
            np.broadcast(*values)
            return values
    raise InputError(f"Give one argument for each of the field's {ndim} axes, in shapes that broadcast together.")
