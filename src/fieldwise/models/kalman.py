"""The Kalman filter and smoother, for a row of states that evolve alike and are driven by correlated noise.

A sequence is a row of width one. Observations are taken one at a time, so none needs a matrix inverse, any may be
missing, and the backward pass is that of Bryson and Frazier.
"""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import add_scaled, clear, copy
from fieldwise.core.types import Array


@dataclass(frozen=True, eq=False)
class StateSpace:
    """s[t] = transition s[t - 1] + noise of covariance `drive`. The last element of s is observed, in white noise."""

    transition: Array
    drive: Array
    initial: Array
    """The covariance of the first state."""

    def estimate(self, values: Array, across: Array, noise_variance: float, *, causal: bool) -> tuple[Array, Array]:
        """Means and variances for `(step, place, series)` values, whose series all miss the same places.

        `across` is the covariance between places. A causal estimate uses the steps up to its own. The variances are
        the same for every series, and have no such axis.
        """
        steps, width, _ = values.shape
        known = np.isfinite(values[..., 0])
        innovations = np.ascontiguousarray(np.where(known[..., None], values, 0), float)
        means, variances = np.empty_like(innovations), np.empty((steps, width))
        links = np.empty((0 if causal else steps, width, width * len(self.transition)))
        shared = np.ascontiguousarray(self.transition), known, float(noise_variance), innovations, means, variances
        _forward(np.kron(self.initial, across), np.kron(self.drive, across), *shared, links)
        if not causal:
            _backward(*shared, links)
        return means, np.maximum(variances, 0)


@kernel
def _forward(
    covariance: Array,
    drive: Array,
    transition: Array,
    known: Array,
    noise: float,
    values: Array,
    means: Array,
    variances: Array,
    links: Array,
) -> None:
    """Turn `values` into innovations. If `links` has room, keep the predictions, and otherwise the filtered states.

    A link is the covariance of the predicted state with the element that is observed.
    """
    steps, width, series = values.shape
    size = len(covariance)
    state, spare = np.zeros((size, series)), np.empty((size, series))
    scratch, link = np.empty((size, size)), np.empty(size)
    for step in range(steps):
        if step:
            _advance(transition, state, spare)
            state, spare = spare, state
            _advance_both_sides(transition, covariance, scratch)
            for i in range(size):
                add_scaled(covariance[i], drive[i], 1.0)
        for place in range(width):
            seen, value = size - width + place, values[step, place]
            copy(link, covariance[seen])
            if len(links):
                copy(links[step, place], link)
                copy(means[step, place], state[seen])
                variances[step, place] = link[seen]
            if known[step, place]:
                add_scaled(value, state[seen], -1.0)
                for i in range(size):
                    gain = link[i] / (link[seen] + noise)
                    add_scaled(state[i], value, gain)
                    add_scaled(covariance[i], link, -gain)
        for place in range(0 if len(links) else width):
            seen = size - width + place
            copy(means[step, place], state[seen])
            variances[step, place] = covariance[seen, seen]


@kernel
def _backward(
    transition: Array, known: Array, noise: float, innovations: Array, means: Array, variances: Array, links: Array
) -> None:
    """Correct the predictions by the score and the information that later observations give about the state."""
    steps, width, series = innovations.shape
    size, backwards = links.shape[2], transition.T.copy()
    score, spare = np.zeros((size, series)), np.empty((size, series))
    information, scratch = np.zeros((size, size)), np.empty((size, size))
    weighted, shift = np.empty(size), np.empty(series)
    for step in range(steps - 1, -1, -1):
        for place in range(width - 1, -1, -1):
            seen, link = size - width + place, links[step, place]
            clear(shift)
            for i in range(size):
                weighted[i] = _dot(information[i], link)
                add_scaled(shift, score[i], link[i])
            explained = _dot(weighted, link)
            add_scaled(means[step, place], shift, 1.0)
            if known[step, place]:
                total = link[seen] + noise
                for n in range(series):
                    correction = (innovations[step, place, n] - shift[n]) / total
                    score[seen, n] += correction
                    means[step, place, n] += link[seen] * correction
                for i in range(size):
                    information[seen, i] -= weighted[i] / total
                    information[i, seen] -= weighted[i] / total
                information[seen, seen] += (explained / total + 1) / total
                variances[step, place] = noise / total * (link[seen] - noise / total * explained)
            else:
                variances[step, place] -= explained
        _advance(backwards, score, spare)
        score, spare = spare, score
        _advance_both_sides(backwards, information, scratch)


@subroutine
def _advance(transition: Array, rows: Array, out: Array) -> None:
    """Multiply by the transition of every place at once, which is its Kronecker product with the identity."""
    width = len(rows) // len(transition)
    for stage in range(len(transition)):
        for place in range(width):
            target = out[stage * width + place]
            clear(target)
            for source in range(len(transition)):
                add_scaled(target, rows[source * width + place], transition[stage, source])


@subroutine
def _advance_both_sides(transition: Array, symmetric: Array, scratch: Array) -> None:
    _advance(transition, symmetric, scratch)
    for i in range(len(scratch)):
        for j in range(i):
            scratch[i, j], scratch[j, i] = scratch[j, i], scratch[i, j]
    _advance(transition, scratch, symmetric)


@subroutine
def _dot(one: Array, other: Array) -> float:
    total = 0.0
    for n in range(len(one)):
        total += one[n] * other[n]
    return total
