"""From the beliefs of a Potts field to labels, and to probabilities by temperature scaling."""

import numpy as np

from fieldwise.core.types import Array


def decide(belief: Array, probability: Array, numbers: Array) -> tuple[Array, Array]:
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


def temperature_scaled(belief: Array, temperature: float, error_rate: float = 0.0) -> Array:
    """Beliefs count correlated noise as independent evidence. `error_rate` is spread over all the classes."""
    logs = np.log(np.maximum(belief, np.float32(1e-30)))
    logs /= np.float32(temperature)
    probability = normalised(np.exp(logs, out=logs))
    probability += np.float32(error_rate / len(belief))
    return probability


def normalised(odds: Array) -> Array:
    """In place."""
    odds /= odds.sum(axis=0)
    return odds
