"""Cubic resizing between a picture's planes and the mark's grid, which is all the work done at full size."""

from functools import lru_cache

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array


def resized(plane: Array, shape: tuple[int, ...]) -> Array:
    """In single precision, and without aliasing."""
    rows, cols = _taps(plane.shape[0], shape[0]), _taps(plane.shape[1], shape[1])
    return np.ascontiguousarray(_along_rows(_transposed(_along_rows(np.ascontiguousarray(plane), *rows)), *cols).T)


def with_change(plane: Array, change: Array, top: int) -> Array:
    """A plane of integers plus a change on the grid, rounded and clipped."""
    wide = _transposed(_along_rows(_transposed(change), *_taps(change.shape[1], plane.shape[1])))
    result = np.array(plane, order="C")
    _add_along_rows(result, wide, *_taps(change.shape[0], plane.shape[0]), top)
    return result


def _transposed(array: Array) -> Array:
    return np.ascontiguousarray(array.T, np.float32)


@lru_cache(32)
def _taps(old: int, new: int) -> tuple[Array, Array]:
    """For each new sample, the old ones that it mixes and their Catmull-Rom weights."""
    width = max(old / new, 1)
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    places = np.floor(centres - 2 * width) + 1 + np.arange(np.ceil(4 * width))
    x = np.minimum(abs(places - centres) / width, 2)
    weights = np.where(x < 1, (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return places.clip(0, old - 1).astype(np.intp), (weights / weights.sum(1, keepdims=True)).astype(np.float32)


@kernel
def _along_rows(plane: Array, places: Array, weights: Array) -> Array:
    result = np.zeros((len(places), plane.shape[1]), np.float32)
    for row in range(len(places)):
        for tap in range(places.shape[1]):
            line, source, weight = result[row], plane[places[row, tap]], weights[row, tap]
            for col in range(len(line)):
                line[col] += weight * np.float32(source[col])
    return result


@kernel
def _add_along_rows(plane: Array, change: Array, places: Array, weights: Array, top: int) -> None:
    for row in range(len(plane)):
        line, added = plane[row], _along_rows(change, places[row : row + 1], weights[row : row + 1])[0]
        for col in range(len(line)):
            level = np.float32(line[col]) + added[col] + np.float32(0.5)
            line[col] = np.int32(min(max(level, np.float32(0)), np.float32(top)))
