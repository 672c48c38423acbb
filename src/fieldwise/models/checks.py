"""Checks of the arguments that the models and the tasks share."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.results import Array, Noise, Preview, Restoration

MOST_SAMPLE_VALUES = 2**31


def positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return float(value)


def number(name: str, value: Any, least: float, most: float = np.inf) -> float:
    if not (isinstance(value, Real) and least <= float(value) <= most and float(value) < np.inf):
        bounds = f"from {least:g} to {most:g}" if most < np.inf else f"of {least:g} or more"
        raise InputError(f"{name} must be a number {bounds}, not {value!r}.")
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


def restoration_of(image: Any, values: Array, estimate: Array, std: Array, noise_variance: float) -> Restoration:
    """A model's estimate from the `observed` values of an image. A labelled array keeps its labels."""
    results = [result.astype(values.dtype, copy=False) for result in (estimate, std)]
    preview = Preview(tuple(raster[None] for raster in (values, *results)), 1) if values.ndim == 2 else None
    if hasattr(image, "dims"):
        results = [type(image)(result, image.coords, image.dims, image.name) for result in results]
    return Restoration(results[0], results[1], Noise(sigma=float(noise_variance) ** 0.5), preview=preview)
