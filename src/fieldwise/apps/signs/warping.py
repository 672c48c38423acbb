"""Dynamic time warping (DTW) between many sequences of one length."""

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array

# Sequences whose frames are compared in one matrix product.
BATCH = 8


def warping_distances(queries: Array, templates: Array) -> Array:
    """(query, template): the mean Euclidean distance between frames, along the cheapest symmetric path.

    Both are float32 (sequence, frame, feature).
    """
    count, frames, width = templates.shape
    # The template varies fastest, so that one step of the recursion is a vector operation.
    columns = templates.swapaxes(0, 1).reshape(-1, width)
    norms, distances = (columns**2).sum(axis=1), np.empty((len(queries), count), np.float32)
    for start in range(0, len(queries), BATCH):
        rows = queries[start : start + BATCH].reshape(-1, width)
        squares = (-2 * rows) @ columns.T
        squares += norms
        squares += (rows**2).sum(axis=1, keepdims=True)
        _warp(squares.reshape(-1, frames, frames, count), distances[start : start + BATCH])
    return distances


@kernel
def _warp(squares: Array, distances: Array) -> None:
    _, frames, _, count = squares.shape
    total = np.full((frames + 1, frames + 1, count), 1e30, np.float32)
    total[0, 0] = 0
    for query in range(len(squares)):
        for i in range(frames):
            for j in range(frames):
                for k in range(count):
                    cost = np.sqrt(max(squares[query, i, j, k], np.float32(0)))
                    total[i + 1, j + 1, k] = cost + min(total[i, j, k] + cost, total[i, j + 1, k], total[i + 1, j, k])
        for k in range(count):
            distances[query, k] = total[frames, frames, k] / (2 * frames)
