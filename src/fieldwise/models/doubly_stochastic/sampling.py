"""White noise coloured by roots that change from pixel to pixel."""

from math import comb

import numpy as np

from fieldwise.core.types import Array


def coloured(noise: Array, rho: Array, multiplicity: int, axis: int) -> Array:
    """Filter along an axis by a Laguerre network, whose steps are rotations and so keep its state white.

    The noise has a first `multiplicity` - 1 extra places along it to start from, and may have extra ones at the start
    of the later axes.
    """
    extra = [(count * (n != axis), 0) for n, count in enumerate(np.subtract(noise.shape, rho.shape))]
    rho, noise = np.moveaxis(np.pad(rho, extra, "edge"), axis, 0), np.moveaxis(noise, axis, 0)
    weights = np.array([comb(multiplicity - 1, stage) * rho**stage for stage in range(multiplicity)])
    weights /= np.linalg.norm(weights, axis=0)
    state, out, leak = noise[:multiplicity].copy(), np.empty(rho.shape), np.sqrt(1 - rho**2)
    for row, entering in enumerate(noise[multiplicity - 1 :]):
        for stage in state if row else ():
            stage[:], entering = rho[row] * stage + leak[row] * entering, leak[row] * stage - rho[row] * entering
        out[row] = np.sum(weights[:, row] * state, axis=0)
    return np.moveaxis(out, 0, axis)
