"""Sums over polygons, in which each pixel counts by the exact share of it that is covered.

Each edge adds its signed area to the cells that it crosses, and a running sum along the rows then fills the polygon,
as in a font rasteriser.
"""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

# What rounding leaves of the running sum outside a polygon.
MIN_COVER = 1e-9


@kernel
def polygon_sums(
    edges: Array, spans: Array, boxes: Array, own: Array, values: Array, spreads: Array, covariance: Array
) -> Array:
    """For each polygon and band: the covered pixels, the sum of their values, and that sum's variance.

    A polygon has the `edges` (x, y, x, y) within its span, and lies in its box (top, left, bottom, right). Only the
    pixels in the box `own` count, and the rest are their neighbours. A spread under zero marks a missing pixel. The
    errors of two pixels have their spreads times `covariance[band, rows apart, columns apart]` as their covariance.
    """
    bands, down, across = covariance.shape
    sums = np.zeros((len(spans), bands, 3))
    for polygon in range(len(spans)):
        top, left, bottom, right = boxes[polygon]
        # With zeros all round, each lag is one product of the flat arrays.
        rows, cols, width = bottom - top, right - left, right - left + across
        cover, start = np.zeros((rows, cols + 1)), (down - 1) * width + across
        for edge in edges[spans[polygon, 0] : spans[polygon, 1]]:
            _add_edge(cover, edge[0] - left, edge[1] - top, edge[2] - left, edge[3] - top)
        for row in range(rows):
            total = 0.0
            for col in range(cols):
                total += cover[row, col]
                cover[row, col] = total if total > MIN_COVER else 0
        every, mine = np.zeros(2 * start + rows * width, np.float32), np.zeros(rows * width, np.float32)
        for band in range(bands):
            pixels, total, variance = 0.0, 0.0, 0.0
            for row in range(rows):
                line, spread = values[band, top + row, left:right], spreads[band, top + row, left:right]
                for col in range(cols):
                    every[start + row * width + col] = cover[row, col] * max(spread[col], 0)
                if own[0] <= top + row < own[2]:
                    for col in range(max(own[1] - left, 0), min(own[3] - left, cols)):
                        share = cover[row, col] * (spread[col] >= 0)
                        pixels, total = pixels + share, total + share * line[col]
                        mine[row * width + col] = every[start + row * width + col]
            # A pair of pixels is counted, twice, by the first of them.
            for below in range(down):
                for beside in range(1 - across if below else 0, across):
                    factor = covariance[band, below, abs(beside)] * (1 + (below != 0 or beside != 0))
                    if factor > 0:
                        variance += factor * _dot(mine, every[start + below * width + beside :])
            sums[polygon, band, 0], sums[polygon, band, 1], sums[polygon, band, 2] = pixels, total, variance
    return sums


@subroutine
def _dot(one: Array, other: Array) -> float:
    total = np.float32(0)
    for n in range(len(one)):
        total += one[n] * other[n]
    return float(total)


@subroutine
def _add_edge(cover: Array, x0: float, y0: float, x1: float, y1: float) -> None:
    rows, cols = cover.shape[0], cover.shape[1] - 1
    first, last = max(min(y0, y1), 0.0), min(max(y0, y1), float(rows))
    if first >= last:
        return
    slope, sign = (x1 - x0) / (y1 - y0), 1.0 if y1 < y0 else -1.0
    for row in range(int(first), int(np.ceil(last))):
        above, below = max(first, row), min(last, row + 1)
        one, other = x0 + slope * (above - y0), x0 + slope * (below - y0)
        west = min(one, other)
        east = max(one, other, west + 1e-7)
        rise = sign * (below - above) / (east - west)
        cover[row, 0] += rise * (min(east, 0.0) - min(west, 0.0))
        for col in range(int(min(max(west, 0.0), cols)), int(np.ceil(min(max(east, 0.0), cols)))):
            enters, leaves = max(west, col), min(east, col + 1)
            part, middle = rise * (leaves - enters), (enters + leaves) / 2 - col
            cover[row, col] += part * (1 - middle)
            cover[row, col + 1] += part * middle
