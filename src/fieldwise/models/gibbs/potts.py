"""Inference under a Potts prior, p(labels) ~ exp(strength sum_{i~j} w_ij [label_i = label_j]), on four neighbours.

Log-likelihoods are `(class, row, col)`. A pixel with a NaN among them is missing: it has no evidence of its own,
but its neighbours still hear each other through it. Edge weights are `(2, row, col)`: each pixel's tie to the pixel
below, then to the one on its right.
"""

from functools import partial

import numpy as np
import scipy  # Its optimisers are slow to load, and load on first use.

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array

# A round is exact along every column and then every row. Labels hardly change after four.
ROUNDS = 4
# Pixels to read around a tile. Influence has no strict limit, but beyond this it decides only near ties.
HALO = 32
# Four neighbours at this strength already outvote odds of ten billion to one.
MAX_STRENGTH = 6.0
# Worse log odds are raised to this, which keeps single precision clear of its slow subnormal numbers.
MIN_LOG_ODDS = -50.0
# Chains solved side by side: enough to fill vector registers, and few enough to stay in cache.
LANES = 32


def marginals(log_likelihood: Array, strength: float, weights: Array | None = None, *, rounds: int = ROUNDS) -> Array:
    """The posterior probability of each class at each pixel by belief propagation, NaN where missing.

    It is exact on one row or column. On a grid it counts evidence again around loops, and so is overconfident.

    >>> evidence = np.log([[[0.9, 0.4, 0.9]], [[0.1, 0.6, 0.1]]])
    >>> marginals(evidence, 0.0).argmax(axis=0).tolist(), marginals(evidence, 1.0).argmax(axis=0).tolist()
    ([[0, 1, 0]], [[0, 0, 0]])
    """
    evidence, missing = _evidence(log_likelihood)
    belief = _support(evidence, strength, weights, rounds)
    belief *= evidence
    belief /= belief.sum(axis=0)
    belief[:, missing] = np.nan
    return belief


def estimate_strength(log_likelihood: Array, weights: Array | None = None) -> float:
    """The strength under which each pixel's data is best predicted from all the others'.

    This is the pseudo-likelihood with the labels summed out. It costs about ten calls of `marginals`, so give it
    a sample of a large scene. Noise that neighbours share passes for agreement, and raises the estimate.
    """
    cost = partial(_surprise, _evidence(log_likelihood)[0], weights)
    return float(scipy.optimize.minimize_scalar(cost, bounds=(0, MAX_STRENGTH), options={"xatol": 0.05}).x)


def pseudo_likelihood(log_likelihood: Array, strength: float, weights: Array | None = None) -> float:
    """The log of what `estimate_strength` maximises, by which other choices can be compared too."""
    evidence, missing = _evidence(log_likelihood)
    return float(log_likelihood.max(axis=0)[~missing].sum(dtype=float)) - _surprise(evidence, weights, strength)


def contrasts(guide: Array) -> Array:
    """The squared steps of a `(band, row, col)` image along the edges; NaN off the image and beside missing pixels."""
    steps = np.full((2, *guide.shape[1:]), np.nan, np.float32)
    steps[0, :-1] = np.square(np.diff(guide, axis=1)).sum(axis=0)
    steps[1, :, :-1] = np.square(np.diff(guide, axis=2)).sum(axis=0)
    return steps


def edge_weights(steps: Array, typical: float) -> Array:
    """Ties that loosen across contrast: 1 / (1 + step / typical), for `steps` from `contrasts`.

    Take `typical` once for a scene, such as a few times the median step, so that all its tiles agree.
    """
    return np.asarray(np.nan_to_num(1 / (1 + steps / np.float32(max(typical, 1e-30))), nan=1.0))


def _evidence(log_likelihood: Array) -> tuple[Array, Array]:
    """Likelihoods relative to each pixel's best, and where there are none."""
    best = log_likelihood.max(axis=0)
    missing = ~np.isfinite(best)
    odds = np.maximum(log_likelihood - np.where(missing, 0, best), MIN_LOG_ODDS).astype(np.float32, "C", copy=False)
    odds[:, missing] = 0
    return np.exp(odds, out=odds), missing


def _surprise(evidence: Array, weights: Array | None, strength: float) -> float:
    support = _support(evidence, strength, weights, ROUNDS)
    return -float(np.log((support * evidence).sum(axis=0) / support.sum(axis=0)).sum(dtype=float))


def _support(evidence: Array, strength: float, weights: Array | None, rounds: int) -> Array:
    """The product of the four messages that reach each pixel."""
    ties = np.ones((2, *evidence.shape[1:]), np.float32) if weights is None else weights
    gains = np.expm1(np.float32(strength) * ties, dtype=np.float32)
    # Rows are solved as the columns of the transpose.
    turned, turned_gains = evidence.transpose(0, 2, 1).copy(), gains[1].T.copy()
    vertical, horizontal = np.empty_like(evidence), np.ones_like(turned)
    for _ in range(rounds):
        _solve_columns(evidence, gains[0], horizontal, vertical)
        _solve_columns(turned, turned_gains, vertical, horizontal)
    vertical *= horizontal.transpose(0, 2, 1)
    return vertical


@kernel
def _solve_columns(evidence: Array, gains: Array, across: Array, along: Array) -> None:
    """The messages `along` every column, given those from `across` it, which are transposed."""
    classes, rows, cols = evidence.shape
    local = np.ones((rows, classes, LANES), np.float32)
    heard = np.empty((rows, classes, LANES), np.float32)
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
        _forward_backward(local, gain, heard)
        for k in range(classes):
            for row in range(rows):
                for lane in range(lanes):
                    along[k, row, first + lane] = heard[row, k, lane]


@kernel
def _forward_backward(local: Array, gain: Array, heard: Array) -> None:
    """A pixel whose belief without its neighbour is b tells it 1 + (exp(strength w) - 1) b."""
    length, classes, lanes = local.shape
    message = np.empty((classes, lanes), np.float32)
    scale = np.empty(lanes, np.float32)
    heard.fill(1)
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
                    heard[step, k, lane] *= message[k, lane]
