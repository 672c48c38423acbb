"""Loopy belief propagation for a Potts field on four neighbours, by forward-backward passes along columns and rows."""

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array

# Chains solved side by side: enough to fill vector registers, and few enough to stay in cache.
LANES = 32


def messages(evidence: Array, strength: float, weights: Array | None, rounds: int) -> Array:
    """The product of the four messages that reach each pixel."""
    edge_weights = np.ones((2, *evidence.shape[1:]), np.float32) if weights is None else weights
    gains = np.expm1(np.float32(strength) * edge_weights, dtype=np.float32)
    # Rows are solved as the columns of the transpose.
    transposed, row_gains = evidence.transpose(0, 2, 1).copy(), gains[1].T.copy()
    vertical, horizontal = np.empty_like(evidence), np.ones_like(transposed)
    for _ in range(rounds):
        _solve_columns(evidence, gains[0], horizontal, vertical)
        _solve_columns(transposed, row_gains, vertical, horizontal)
    vertical *= horizontal.transpose(0, 2, 1)
    return vertical


@kernel
def _solve_columns(evidence: Array, gains: Array, across: Array, along: Array) -> None:
    """The messages `along` every column, given those from `across` it, which are transposed."""
    classes, rows, cols = evidence.shape
    local = np.ones((rows, classes, LANES), np.float32)
    incoming = np.empty((rows, classes, LANES), np.float32)
    gain = np.zeros((rows, LANES), np.float32)
    for start in range(0, cols, LANES):
        # Unsigned, or the check for a negative index would keep these loops from being vectorised.
        first, lanes = np.uintp(start), np.uintp(min(LANES, cols - start))
        for row in range(rows):
            for lane in range(lanes):
                gain[row, lane] = gains[row, first + lane]
        for k in range(classes):
            for row in range(rows):
                for lane in range(lanes):
                    local[row, k, lane] = evidence[k, row, first + lane] * across[k, first + lane, row]
        _forward_backward(local, gain, incoming)
        for k in range(classes):
            for row in range(rows):
                for lane in range(lanes):
                    along[k, row, first + lane] = incoming[row, k, lane]


@kernel
def _forward_backward(local: Array, gain: Array, incoming: Array) -> None:
    """A pixel whose belief without its neighbour is b sends it 1 + (exp(strength w) - 1) b."""
    length, classes, lanes = local.shape
    message = np.empty((classes, lanes), np.float32)
    scale = np.empty(lanes, np.float32)
    incoming.fill(1)
    for direction in (1, -1):
        message.fill(1)
        step = 0 if direction == 1 else length - 1
        for _ in range(length - 1):
            scale.fill(0)
            for k in range(classes):
                for lane in range(lanes):
                    message[k, lane] *= local[step, k, lane]
                    scale[lane] += message[k, lane]
            edge = min(step, step + direction)
            for lane in range(lanes):
                scale[lane] = gain[edge, lane] / scale[lane]
            step += direction
            for k in range(classes):
                for lane in range(lanes):
                    message[k, lane] = np.float32(1) + scale[lane] * message[k, lane]
                    incoming[step, k, lane] *= message[k, lane]
