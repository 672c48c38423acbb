"""One pass of each sampler over the free pixels of a torus, in place, with its random numbers given."""

import math

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import union
from fieldwise.core.types import Array

# A pixel's 3 x 3 block has places 0 to 8. One more always holds label 0, for the clique of the pixel alone.
LABEL_ZERO = 9


@kernel
def draw_labels(state: Array, free: Array, places: Array, factors: Array, levels: int, uniform: Array) -> None:
    """A clique whose other pixels, at `places`, share a label multiplies the odds of that label by its factor."""
    rows, cols = state.shape
    block, odds = np.zeros(LABEL_ZERO + 1, np.int32), np.empty(levels)
    for r in range(rows):
        for c in range(cols):
            if not free[r, c]:
                continue
            for down in range(3):
                row = _wrapped(r + down - 1, rows)
                for across in range(3):
                    block[3 * down + across] = state[row, _wrapped(c + across - 1, cols)]
            odds.fill(1)
            for n in range(len(factors)):
                label = block[places[n, 0]]
                agree = (label == block[places[n, 1]]) & (label == block[places[n, 2]])
                odds[label] *= factors[n] if agree else 1.0
            for label in range(1, levels):
                odds[label] += odds[label - 1]
            drawn, threshold = 0, uniform[r, c] * odds[levels - 1]
            for label in range(levels - 1):
                drawn += odds[label] <= threshold
            state[r, c] = drawn


@kernel
def recolour_clusters(state: Array, free: Array, offsets: Array, bonds: Array, colours: Array) -> None:
    """Swendsen-Wang: bonded neighbours that agree form clusters, and each without a fixed pixel is recoloured."""
    rows, cols = state.shape
    parent = np.arange(rows * cols)
    for n in range(len(offsets)):
        for r in range(rows):
            row = _wrapped(r + offsets[n, 0], rows)
            for c in range(cols):
                col = _wrapped(c + offsets[n, 1], cols)
                if bonds[n, r, c] & (state[r, c] == state[row, col]):
                    union(parent, r * cols + c, row * cols + col)
    for r in range(rows):
        for c in range(cols):
            # A parent comes before its child, and so already points to the root.
            parent[r * cols + c] = root = parent[parent[r * cols + c]]
            if not free[r, c]:
                colours[root] = state[r, c]
    for r in range(rows):
        for c in range(cols):
            state[r, c] = colours[parent[r * cols + c]]


@kernel
def draw_binomials(state: Array, free: Array, offsets: Array, theta: Array, log_ways: Array, uniform: Array) -> None:
    """Each count is found by inversion, outwards from the mode, in a number of steps like its standard deviation."""
    trials = len(log_ways) - 1
    for r in range(state.shape[0]):
        for c in range(state.shape[1]):
            if not free[r, c]:
                continue
            log_odds = theta[0]
            for n in range(len(offsets)):
                log_odds += theta[n + 1] * (_opposite_sum(state, r, c, offsets[n, 0], offsets[n, 1]) / trials - 1)
            log_odds = min(max(log_odds, -40.0), 40.0)
            odds = math.exp(log_odds)
            drawn = low = high = min(int((trials + 1) * odds / (1 + odds)), trials)
            below = above = math.exp(log_ways[drawn] + drawn * log_odds - trials * math.log1p(odds))
            left = uniform[r, c] - above
            while left > 0 and (low > 0 or high < trials):
                if high < trials and (above >= below or low == 0):
                    above *= odds * (trials - high) / (high + 1)
                    drawn = high = high + 1
                    left -= above
                else:
                    below *= low / (odds * (trials - low + 1))
                    drawn = low = low - 1
                    left -= below
            state[r, c] = drawn


@kernel
def draw_gaussians(state: Array, free: Array, offsets: Array, weights: Array, noise: Array) -> None:
    for r in range(state.shape[0]):
        for c in range(state.shape[1]):
            if free[r, c]:
                value = noise[r, c]
                for n in range(len(offsets)):
                    value += weights[n] * _opposite_sum(state, r, c, offsets[n, 0], offsets[n, 1])
                state[r, c] = value


@subroutine
def _opposite_sum(state: Array, r: int, c: int, down: int, across: int) -> float:
    rows, cols = state.shape
    ahead = state[_wrapped(r + down, rows), _wrapped(c + across, cols)]
    return float(ahead + state[_wrapped(r - down, rows), _wrapped(c - across, cols)])


@subroutine
def _wrapped(index: int, length: int) -> int:
    return index + length if index < 0 else index - length if index >= length else index
