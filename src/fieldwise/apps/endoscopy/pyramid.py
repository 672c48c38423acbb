"""Kernels for a Laplacian pyramid at the speed of video. Planes are float32, with even sides.

A coarse pixel lies at the middle of its four fine ones. Each kernel works a row at a time, and so within the cache.
"""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

# Python's own numbers would turn the arithmetic into double precision.
ZERO, ONE, TWO, THREE, TINY = (np.float32(value) for value in (0, 1, 2, 3, 1e-6))
HALF, THIRD, QUARTER, NEAR = (np.float32(value) for value in (1 / 2, 1 / 3, 1 / 4, 3 / 4))
# No gain takes a band of a pixel above this, which keeps both its hue and what texture it has.
CEILING, WHITE = np.float32(254), np.float32(255)


@kernel
def split(frame: Array) -> tuple[Array, Array, Array]:
    """The brightness (R + G + B) / 3, and at half the size the colour differences R - brightness and (G - B) / 2."""
    _, rows, cols = frame.shape
    brightness, sums = np.empty((rows, cols), np.float32), np.empty((3, cols + 2), np.float32)
    red_green, green_blue = np.empty((rows // 2, cols // 2), np.float32), np.empty((rows // 2, cols // 2), np.float32)
    halved = np.empty((3, cols // 2), np.float32)
    for row in range(rows):
        red, green, blue, out = frame[0, row], frame[1, row], frame[2, row], brightness[row]
        for col in range(cols):
            out[col] = (np.float32(red[col]) + np.float32(green[col]) + np.float32(blue[col])) * THIRD
        if row % 2:
            for band in range(3):
                _reduce_row(frame[band], row // 2, sums[band], halved[band])
            r, g, b, first, second = halved[0], halved[1], halved[2], red_green[row // 2], green_blue[row // 2]
            for col in range(cols // 2):
                first[col], second[col] = (TWO * r[col] - g[col] - b[col]) * THIRD, (g[col] - b[col]) * HALF
    return brightness, red_green, green_blue


@kernel
def reduced(plane: Array) -> Array:
    coarse, line = (
        np.empty((len(plane) // 2, plane.shape[1] // 2), np.float32),
        np.empty(plane.shape[1] + 2, np.float32),
    )
    for row in range(len(coarse)):
        _reduce_row(plane, row, line, coarse[row])
    return coarse


@kernel
def expanded(coarse: Array) -> Array:
    rows, cols = coarse.shape
    plane, line = np.empty((2 * rows, 2 * cols), np.float32), np.empty(cols + 2, np.float32)
    for row in range(2 * rows):
        _expand_row(coarse, row, line, plane[row])
    return plane


@kernel
def take_detail(plane: Array, coarse: Array) -> Array:
    """Leave in the plane only what the coarse one lacks, and return the mean square of that, on the coarse grid."""
    cols = coarse.shape[1]
    energy, line, smooth = np.zeros_like(coarse), np.empty(cols + 2, np.float32), np.empty(2 * cols, np.float32)
    for row in range(len(plane)):
        _expand_row(coarse, row, line, smooth)
        detail, sums = plane[row], energy[row // 2]
        for col in range(2 * cols):
            detail[col] -= smooth[col]
        for col in range(cols):
            sums[col] += (detail[2 * col] * detail[2 * col] + detail[2 * col + 1] * detail[2 * col + 1]) * QUARTER
    return energy


@kernel
def restore_detail(detail: Array, coarse: Array, energy: Array, light: Array, dark: float, slope: float) -> None:
    """Turn detail back into a plane, by an empirical Wiener filter for noise of variance slope x (light + dark)."""
    rows, cols = coarse.shape
    line, smooth, gains = np.empty(cols + 2, np.float32), np.empty(2 * cols, np.float32), np.empty(cols, np.float32)
    offset, scale, inner = np.float32(dark), np.float32(16 * slope), line[1:]
    for row in range(rows):
        above, middle, below, level = energy[max(row - 1, 0)], energy[row], energy[min(row + 1, rows - 1)], light[row]
        for col in range(cols):
            inner[col] = above[col] + TWO * middle[col] + below[col]
        line[0], line[cols + 1] = line[1], line[cols]
        for col in range(cols):
            local = line[col] + TWO * line[col + 1] + line[col + 2]
            gains[col] = max(ONE - scale * (level[col] + offset) / (local + TINY), ZERO)
        for fine in range(2 * row, 2 * row + 2):
            _expand_row(coarse, fine, line, smooth)
            out = detail[fine]
            for col in range(cols):
                out[2 * col] = smooth[2 * col] + gains[col] * out[2 * col]
                out[2 * col + 1] = smooth[2 * col + 1] + gains[col] * out[2 * col + 1]


@kernel
def merge(brightness: Array, red_green: Array, green_blue: Array, gain: Array, lines: Array, powers: Array) -> Array:
    """The frame again, times `gain`, and with each band times 1 + its power x `lines`. Those two are at half size."""
    rows, cols = brightness.shape
    frame, wide = np.empty((3, rows, cols), np.uint8), np.zeros((4, cols), np.float32)
    first, second, gains, marks = wide[0], wide[1], wide[2], wide[3]
    red_power, green_power, blue_power = powers[0], powers[1], powers[2]
    line = np.empty(cols // 2 + 2, np.float32)
    for row in range(rows):
        _expand_row(red_green, row, line, first)
        _expand_row(green_blue, row, line, second)
        _expand_row(gain, row, line, gains)
        if green_power:
            _expand_row(lines, row, line, marks)
        grey = brightness[row]
        for col in range(cols):
            rest = grey[col] - HALF * first[col]
            r, g, b = grey[col] + first[col], rest + second[col], rest - second[col]
            ceiling = min(max(r, g, b, CEILING), WHITE)
            r *= ONE + red_power * marks[col]
            # A light line pales as far as white, or glints would turn green.
            g = min(g * (ONE + green_power * marks[col]), max(g, r))
            b = min(b * (ONE + blue_power * marks[col]), max(b, r))
            factor = min(gains[col], ceiling / max(r, g, b, TINY))
            first[col], second[col], gains[col] = r * factor, g * factor, b * factor
        for band in range(3):
            values, out = wide[band], frame[band, row]
            for col in range(cols):
                out[col] = np.int32(max(values[col], ZERO) + HALF)
    return frame


@subroutine
def _reduce_row(plane: Array, row: int, line: Array, out: Array) -> None:
    """By the taps 1, 3, 3, 1. `line` is two longer than the plane's rows."""
    cols, inner = plane.shape[1], line[1:]
    a, b, c, d = plane[max(2 * row - 1, 0)], plane[2 * row], plane[2 * row + 1], plane[min(2 * row + 2, len(plane) - 1)]
    for col in range(cols):
        inner[col] = np.float32(a[col]) + np.float32(d[col]) + THREE * (np.float32(b[col]) + np.float32(c[col]))
    line[0], line[cols + 1] = line[1], line[cols]
    later = line[2:]
    for col in range(cols // 2):
        total = line[2 * col] + later[2 * col + 1] + THREE * (line[2 * col + 1] + later[2 * col])
        out[col] = total * np.float32(1 / 64)


@subroutine
def _expand_row(coarse: Array, row: int, line: Array, out: Array) -> None:
    """Bilinearly. `line` is two longer than the coarse rows."""
    cols, inner = coarse.shape[1], line[1:]
    near, far = coarse[row // 2], coarse[min(max(row // 2 + 2 * (row % 2) - 1, 0), len(coarse) - 1)]
    for col in range(cols):
        inner[col] = NEAR * near[col] + QUARTER * far[col]
    line[0], line[cols + 1] = line[1], line[cols]
    for col in range(cols):
        out[2 * col] = NEAR * line[col + 1] + QUARTER * line[col]
        out[2 * col + 1] = NEAR * line[col + 1] + QUARTER * line[col + 2]
