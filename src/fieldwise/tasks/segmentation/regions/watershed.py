"""Partitions made pixel by pixel: the watershed of an image's gradient, and connected components."""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import find_root, union
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.regions.merging import Adjacency, renumbered

# Steeper than any ground, and still finite, as kernels need.
WALL = np.float32(2**126)


def watershed(channels: Array, valid: Array) -> Array:
    """Labels from 1, or 0 where not valid. Each catchment basin is connected through pixels' sides."""
    across, down = (np.pad(np.square(np.diff(channels, axis=axis)).sum(axis=0), 1) for axis in (2, 1))
    across, down = across[1:-1].astype(np.float32), down[:, 1:-1].astype(np.float32)
    steepness = across[:, :-1] + across[:, 1:] + down[:-1] + down[1:]
    walled = np.pad(np.where(valid, np.minimum(steepness, WALL / 4), WALL), 1, constant_values=WALL)
    return renumbered(_descend(walled, across, down).reshape(valid.shape))


def neighbours(labels: Array) -> Adjacency:
    """Which labels touch. Their borders are not measured."""
    sides = _touching(labels)
    return Adjacency.of(sides, np.empty((len(sides), 0)))


@kernel
def _touching(labels: Array) -> Array:
    """The labels on both sides of each border, once for each straight stretch of it."""
    sides, count = np.empty((2 * labels.size, 2), np.int32), 0
    for row in range(labels.shape[0]):
        for col in range(labels.shape[1]):
            own, up, left = labels[row, col], labels[max(row - 1, 0), col], labels[row, max(col - 1, 0)]
            corner = labels[row - 1, col - 1] if row and col else -1
            # Written without branches, which borders as dense as these would mispredict.
            sides[count, 0], sides[count, 1] = own, up
            count += (own != up) & ((own != left) | (up != corner))
            sides[count, 0], sides[count, 1] = own, left
            count += (own != left) & (left != up) & ((own != up) | (left != corner))
    return sides[:count]


@kernel
def _descend(walled: Array, across: Array, down: Array) -> Array:
    """One more than the flat index of the pixel where each pixel's path downhill ends.

    `walled` is the steepness, with a WALL around it and where pixels are missing.
    """
    rows, cols = len(across), down.shape[1]
    parents = np.zeros(rows * cols + 1, np.int32)
    for row in range(rows):
        first = 1 + row * cols
        above, line, below, out = walled[row], walled[row + 1], walled[row + 2], parents[first:]
        for col in range(cols):
            own = line[col + 1]
            up = _way_down(own, above[col + 1], down[row, col], True)
            left = _way_down(own, line[col], across[row, col], True)
            right = _way_down(own, line[col + 2], across[row, col + 1], False)
            least = min(up, left, right, _way_down(own, below[col + 1], down[row + 1, col], False))
            offset = -cols if up == least else -1 if left == least else 1 if right == least else cols
            out[col] = (first + col + offset * (least < WALL)) * (own < WALL)
    return _roots(parents)


@subroutine
def _way_down(own: float, other: float, step: float, drains: bool) -> float:
    """A pixel beside an edge goes with the side that it resembles. Level ground `drains` up and left."""
    lower = (other < own) | (drains & (other == own) & (step == 0))
    return other + (step + step) if lower & (step + step <= own) else WALL  # type: ignore[return-value]


def connected_components(labels: Array) -> Array:
    """A label from 1 for each component that is connected through pixels' sides. Zero stays zero."""
    return renumbered(_join_equal(np.ascontiguousarray(labels, np.int32)).reshape(labels.shape))


@kernel
def _join_equal(labels: Array) -> Array:
    rows, cols = labels.shape
    parents = np.zeros(rows * cols + 1, np.int32)
    for row in range(rows):
        for col in range(cols):
            pixel, label = 1 + row * cols + col, labels[row, col]
            if label:
                parents[pixel] = parents[pixel - 1] if col and labels[row, col - 1] == label else pixel
                if row and labels[row - 1, col] == label and parents[pixel - cols] != parents[pixel]:
                    parents[pixel] = union(parents, pixel, pixel - cols)
    return _roots(parents)


@kernel
def _roots(parents: Array) -> Array:
    for pixel in range(len(parents)):
        parents[pixel] = find_root(parents, pixel)
    return parents[1:]
