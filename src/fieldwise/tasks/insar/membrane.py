"""Gaps filled by a membrane, which unlike a stiff plate never leaves the range of the values around it."""

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.inverse import conjugate_gradients

# A known pixel holds the membrane this many times as firmly as a neighbour does.
FIRMNESS = 100.0
MAX_STEPS = 30
# In the values' units, squared, for each pixel.
TOLERANCE = 1e-7


def fill(values: Array, known: Array) -> Array:
    """Laplace's equation in the gaps, by conjugate gradients with a multigrid cycle. At least one pixel is known."""
    if known.all():
        return values
    mean, weights = values[known].mean(), [np.float32(FIRMNESS) * known]
    while max(weights[-1].shape) > 1:
        weights.append(_summed(weights[-1]))
    solution = np.where(known, values - mean, 0).astype(np.float32)

    def cycle(residual: Array, level: int = 0) -> Array:
        _relax(guess := np.zeros_like(residual), residual, weights[level], False)
        if level + 1 < len(weights):
            coarse = cycle(_summed(residual - _force(guess, weights[level])), level + 1)
            guess += coarse.repeat(2, axis=0).repeat(2, axis=1)[: len(guess), : guess.shape[1]]
        _relax(guess, residual, weights[level], True)
        return guess

    conjugate_gradients.descend(
        solution,
        weights[0] * solution - _force(solution, weights[0]),
        lambda step: _force(step, weights[0]),
        cycle,
        steps=MAX_STEPS,
        min_residual=TOLERANCE * values.size,
    )
    return np.where(known, values, solution + mean)


@kernel
def _summed(fine: Array) -> Array:
    coarse = np.zeros(((fine.shape[0] + 1) // 2, (fine.shape[1] + 1) // 2), np.float32)
    for row in range(fine.shape[0]):
        for col in range(fine.shape[1]):
            coarse[row // 2, col // 2] += fine[row, col]
    return coarse


@kernel
def _force(values: Array, weight: Array) -> Array:
    """The weight times the values, less their Laplacian with the border mirrored."""
    (rows, cols), out = values.shape, np.empty_like(values)
    for r in range(rows):
        above, row, below = values[max(r - 1, 0)], values[r], values[min(r + 1, rows - 1)]
        for c in range(cols):
            around = above[c] + below[c] + row[max(c - 1, 0)] + row[min(c + 1, cols - 1)]
            out[r, c] = (weight[r, c] + 4) * row[c] - around
    return out


@kernel
def _relax(values: Array, wanted: Array, weight: Array, backwards: bool) -> None:
    """One red-black sweep of Gauss and Seidel."""
    rows, cols = values.shape
    for colour in range(2):
        for r in range(rows):
            for c in range((r + colour + backwards) % 2, cols, 2):
                total, count = wanted[r, c], weight[r, c]
                for y, x in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                    if 0 <= y < rows and 0 <= x < cols:
                        total, count = total + values[y, x], count + np.float32(1)
                values[r, c] = total / count
