"""Separable filters in single precision, with mirrored borders: smoothing, and halving or doubling a grid.

Each works on the last two axes.
"""

import math
from functools import lru_cache

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import add_scaled, clear
from fieldwise.core.types import Array

Taps = tuple[Array, Array]
"""Symmetric taps of odd length: down the columns, then along the rows."""


def gaussian(width: float) -> Taps:
    reach = max(1, round(2.5 * width))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return taps / taps.sum(), taps / taps.sum()


def smooth(image: Array, taps: Taps) -> Array:
    """Filter on the same grid."""
    return _resample(image, taps, image.shape, 1, 1, (0, 0))


def decimate(image: Array, taps: Taps, phase: tuple[int, int] = (0, 0)) -> Array:
    """Filter, then keep every second row and column from `phase` on."""
    return _resample(image, taps, image.shape, 1, 2, phase)


def interpolate(image: Array, taps: Taps, shape: tuple[int, ...], phase: tuple[int, int] = (0, 0)) -> Array:
    """Set the pixels on every second row and column of `shape` from `phase` on, then filter."""
    return _resample(image, taps, shape, 2, 1, phase)


def _resample(image: Array, taps: Taps, grid: tuple[int, ...], spread: int, step: int, phase: tuple[int, int]) -> Array:
    """The input lies on every `spread`-th point of `grid`, and the output on every `step`-th."""
    first_row, first_col = phase if step > 1 else (0, 0)
    down, across = (np.asarray(t, np.float32) for t in taps)
    rows = _mirrored(grid[-2], len(down) // 2, spread, phase[0] - first_row)[first_row:]
    cols = _mirrored(grid[-1], len(across) // 2, spread, phase[1] - first_col)
    shape = len(range(first_row, grid[-2], step)), len(range(first_col, grid[-1], step))
    out = np.empty((math.prod(image.shape[:-2]), *shape), np.float32)
    pixels, (height, width) = np.ascontiguousarray(image, np.float32).ravel(), image.shape[-2:]
    _filter(pixels, height, width, rows, cols, down, across, spread, step, first_col, out)
    return out.reshape(*image.shape[:-2], *shape)


@lru_cache(maxsize=256)
def _mirrored(length: int, reach: int, spread: int, phase: int) -> Array:
    """The input index at each point of the extended axis, or -1 between inputs."""
    period = max(2 * length - 2, 1)
    points = np.arange(-reach, length + reach)
    folded = np.minimum(points % period, -points % period)
    return np.where(points % spread == phase, folded // spread, -1)


@kernel
def _filter(
    pixels: Array,
    height: int,
    width: int,
    rows: Array,
    cols: Array,
    down: Array,
    across: Array,
    spread: int,
    step: int,
    first: int,
    out: Array,
) -> None:
    """Each output row is filtered down into `sums`, laid out with its mirrored margins, and filtered across."""
    reach, extended = len(across) // 2, np.empty(len(cols), np.float32)
    clear(extended)
    inside = extended[reach + (cols[reach] < 0) :]
    sums = inside[:width] if spread == 1 else np.empty(width, np.float32)
    whole_line = np.empty(len(cols) - 2 * reach - first, np.float32)
    weights, starts = np.empty(len(down), np.float32), np.empty(len(down), np.int64)
    shifts = np.empty(len(across), np.int64)
    for tap in range(len(across)):
        shifts[tap] = first + tap
    for plane in range(len(out)):
        for row in range(out.shape[1]):
            count = 0
            for tap in range(len(down)):
                starts[count], weights[count] = (plane * height + rows[row * step + tap]) * width, down[tap]
                count += rows[row * step + tap] >= 0
            _weighted_sum(pixels, starts, weights, count, sums)
            if spread == 2:
                for col in range(len(sums)):
                    inside[2 * col] = sums[col]
            for col in range(reach):
                for place in (col, len(cols) - 1 - col):
                    extended[place] = sums[cols[place]] if cols[place] >= 0 else 0
            line = out[plane, row]
            _weighted_sum(extended, shifts, across, len(across), line if step == 1 else whole_line)
            if step == 2:
                for col in range(len(line)):
                    line[col] = whole_line[2 * col]


@subroutine
def _weighted_sum(values: Array, starts: Array, weights: Array, count: int, out: Array) -> None:
    """Of the runs of `values` from the first `count` of `starts`. Five at a time spare most passes over `out`."""
    clear(out)
    for n in range(0, count - 4, 5):
        a, b, c = values[starts[n] :], values[starts[n + 1] :], values[starts[n + 2] :]
        d, e = values[starts[n + 3] :], values[starts[n + 4] :]
        u, v, w, x, y = weights[n], weights[n + 1], weights[n + 2], weights[n + 3], weights[n + 4]
        for col in range(len(out)):
            out[col] += u * a[col] + v * b[col] + w * c[col] + x * d[col] + y * e[col]
    for n in range(count - count % 5, count):
        add_scaled(out, values[starts[n] :], weights[n])
