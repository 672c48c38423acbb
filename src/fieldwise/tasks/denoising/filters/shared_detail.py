"""Recover detail that is too faint to survive in one component, from the same detail in the strongest ones."""

from itertools import pairwise

import numpy as np

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# Only the strongest components keep detail enough to guide.
GUIDES = 4
# Bands of one sensor differ in sharpness, so the guides' detail is split at these widths and each part has its gain.
WIDTHS = (0.7, 2.0)
# Gains are constant in squares of this side.
CELL = 8
# The precision of the prior on a gain. Gains are small, since the components are uncorrelated over the whole scene.
RIDGE = 100.0
# The weight of a neighbouring cell's sums, without which gains would jump from cell to cell.
NEIGHBOUR_WEIGHT = 0.75


def shared_detail(estimates: Array, residuals: Array) -> Array:
    """The part of each `(component, row, col)` residual that a local regression on the guides' detail explains.

    `estimates` are those of the first components, which guide.

    Materials differ in spectrum, so components that are uncorrelated over a scene are correlated in each place.
    The noise of different components is independent, so what another's detail explains is scene.
    """
    guides = min(GUIDES, len(estimates))
    smoothed = [estimates[:guides], *(smooth(estimates[:guides], gaussian(width)) for width in WIDTHS)]
    features = _to_cells(np.concatenate([finer - coarser for finer, coarser in pairwise(smoothed)]))
    # In double precision, which keeps the ridge beside strong edges. A row of cells at a time stays in the cache.
    normal = _pooled(np.array([row @ row.mT for row in (cells.astype(float) for cells in features)]))
    right = _pooled(features @ _to_cells(residuals).mT)
    gains = np.zeros_like(right)
    owner = np.tile(np.arange(guides), len(WIDTHS))
    # A guide's estimate holds some of its own noise, so it is explained by the other guides alone.
    for component in range(min(guides + 1, len(residuals))):
        used = np.flatnonzero(owner != component)
        explained = slice(component, component + 1 if component < guides else None)
        system = normal[..., used[:, None], used] + RIDGE * np.eye(len(used))
        gains[..., used, explained] = np.linalg.solve(system, right[..., used, explained])
    return _from_cells(gains.mT @ features, residuals.shape)


def _to_cells(images: Array) -> Array:
    """From `(image, row, col)` to `(cell row, cell col, image, pixel)`, padded with zeros."""
    padded = np.pad(images, [(0, 0), *((0, -side % CELL) for side in images.shape[1:])])
    count, rows, cols = padded.shape
    cells = padded.reshape(count, rows // CELL, CELL, cols // CELL, CELL).transpose(1, 3, 0, 2, 4)
    return cells.reshape(*cells.shape[:3], CELL**2)


def _from_cells(cells: Array, shape: tuple[int, ...]) -> Array:
    rows, cols, count, _ = cells.shape
    images = cells.reshape(rows, cols, count, CELL, CELL).transpose(2, 0, 3, 1, 4)
    return images.reshape(count, rows * CELL, cols * CELL)[:, : shape[1], : shape[2]]


def _pooled(sums: Array) -> Array:
    """Add to each cell's sums most of its neighbours'."""
    for _ in range(2):
        pooled = sums.copy()
        pooled[1:] += NEIGHBOUR_WEIGHT * sums[:-1]
        pooled[:-1] += NEIGHBOUR_WEIGHT * sums[1:]
        sums = pooled.swapaxes(0, 1)
    return sums
