"""Separable filters in single precision, with mirrored borders: smoothing, and halving or doubling a grid."""

import numpy as np

from fieldwise.models.compiled import kernel
from fieldwise.results import Array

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
    rows, cols = (
        _mirrored(n, len(t) // 2, spread, p * (spread > 1)) for n, t, p in zip(grid, taps, phase, strict=True)
    )
    out = np.empty((len(range(first_row, grid[0], step)), len(range(first_col, grid[1], step))), np.float32)
    down, across = (np.asarray(t, np.float32) for t in taps)
    _filter(np.ascontiguousarray(image, np.float32), rows[first_row:], cols[first_col:], down, across, step, out)
    return out


def _mirrored(length: int, reach: int, spread: int, phase: int) -> Array:
    """The input index at each point of the extended axis, or -1 between inputs."""
    period = max(2 * length - 2, 1)
    points = np.arange(-reach, length + reach)
    folded = np.minimum(points % period, -points % period)
    return np.where(points % spread == phase, folded // spread, -1)


@kernel
def _filter(image: Array, rows: Array, cols: Array, down: Array, across: Array, step: int, out: Array) -> None:
    # One more element, always zero, for the index -1 to find.
    column_sums = np.zeros(image.shape[1] + 1, np.float32)
    extended = np.empty(len(cols), np.float32)
    line = np.empty(len(cols) - len(across) + 1, np.float32)
    for row in range(out.shape[0]):
        column_sums[:] = 0
        for tap in range(len(down)):
            if rows[row * step + tap] >= 0:
                source, weight = image[rows[row * step + tap]], down[tap]
                for col in range(len(source)):
                    column_sums[col] += weight * source[col]
        for col in range(len(cols)):
            extended[col] = column_sums[cols[col]]
        line[:] = 0
        for tap in range(len(across)):
            shifted, weight = extended[tap:], across[tap]
            for col in range(len(line)):
                line[col] += weight * shifted[col]
        for col in range(out.shape[1]):
            out[row, col] = line[col * step]
