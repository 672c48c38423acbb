"""From the beliefs of a Potts field to labels, and to probabilities that own up to doubt."""

import numpy as np

from fieldwise.core.types import Array


def verdict(belief: Array, probability: Array, numbers: Array) -> tuple[Array, Array]:
    """The `(1, row, col)` labels that `belief` favours, 0 where it is NaN, and `probability` made to agree."""
    winners = np.zeros(belief.shape[1:], np.uint8)
    best, stated = belief[0].copy(), probability[0].copy()
    for rival in range(1, len(belief)):
        ahead = belief[rival] > best
        np.copyto(winners, rival, where=ahead)
        np.copyto(best, belief[rival], where=ahead)
        np.copyto(stated, probability[rival], where=ahead)
    # Where the prior overruled the evidence, its class comes first, but only just.
    highest = probability.max(axis=0)
    rows, cols = np.nonzero(stated < highest)
    probability[winners[rows, cols], rows, cols] = 1.001 * highest[rows, cols]
    labels, missing = numbers.astype(np.int32)[winners], np.isnan(best)
    labels[missing], probability[:, missing] = 0, np.nan
    return labels[None], normalised(probability)


def tempered(belief: Array, temperature: float, doubt: float = 0.0) -> Array:
    """Beliefs count shared noise as fresh evidence, so take their root. `doubt` is spread over all the classes."""
    logs = np.log(np.maximum(belief, np.float32(1e-30)))
    logs /= np.float32(temperature)
    probability = normalised(np.exp(logs, out=logs))
    probability += np.float32(doubt / len(belief))
    return probability


def normalised(odds: Array) -> Array:
    """In place."""
    odds /= odds.sum(axis=0)
    return odds
