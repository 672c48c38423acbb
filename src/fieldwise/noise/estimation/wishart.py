"""The speckle of polarimetric matrices, from the shares that their channels have of the span.

Texture scales a whole matrix, and so leaves the shares alone. After whitening, the log of a share has the variance
trigamma(L) - trigamma(n L), for L looks and n channels.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from fieldwise.core import hermitian
from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import MAX_LOOKS, RANGES, Noise

# Each block of this side is whitened by its own mean. Most lie within one field.
BLOCK, MAX_BLOCKS = 16, 256
# Pixels this far apart share no speckle, even after a 5 x 5 average.
FAR = 5
MIN_CORRELATION = 0.05
MIN_PAIRS = 8
LOOKS = np.geomspace(MAX_LOOKS, 0.5, 400)


def identify_wishart(sample: Array, given: Noise) -> Noise:
    """The noise of any one intensity. `sample` is `(band, window, row, col)`, NaN where missing."""
    windows, rows, cols = sample.shape[1:]
    blocks = sample.reshape(len(sample), windows, rows // BLOCK, BLOCK, cols // BLOCK, BLOCK)
    blocks = blocks.transpose(1, 2, 4, 0, 3, 5).reshape(-1, len(sample), BLOCK, BLOCK)
    blocks = blocks[np.isfinite(blocks).all(axis=1).sum(axis=(1, 2)) > 0]
    # Half the mean squared difference, by block, lag and axis.
    variograms = np.array([_variogram(block) for block in blocks[:: 1 + len(blocks) // MAX_BLOCKS]])
    variograms = variograms[np.all(variograms > 0, axis=(1, 2))]
    found: dict[str, Any] = {"looks": np.inf, "correlation": np.zeros(2), "falloff": np.full(2, 2.0)}
    if len(variograms):
        size, sill = math.isqrt(len(sample)), variograms[:, -1].mean(axis=1)
        looks = np.interp(np.median(sill), special.zeta(2, LOOKS) - special.zeta(2, size * LOOKS), LOOKS)
        shared = 1 - np.median(variograms[:, :2] / variograms[:, 2:], axis=0)
        one, two = np.clip(speckle.intensity_correlation(float(looks), shared), 1e-4, RANGES["correlation"][1])
        falloff = np.where(two > MIN_CORRELATION, np.log2(np.log(two) / np.log(one)), 2)
        found = {"looks": looks, "correlation": one * (one > MIN_CORRELATION), "falloff": np.clip(falloff, 1, 4)}
    numbers: dict[str, Any] = found | {name: value for name, value in given.numbers.items() if name in found}
    return Noise(units="intensity", band_correlation=np.ones((1, 1)), **numbers).for_bands(1)


def _variogram(block: Array) -> Array:
    intensities = np.tensordot(hermitian.projection(block), block, 1)
    logs = np.log(np.maximum(intensities / intensities.mean(axis=0), 1e-9))
    out = np.zeros((3, 2))
    for n, lag in enumerate((1, 2, FAR)):
        for axis, lines in enumerate((logs, logs.swapaxes(1, 2))):
            squares = np.square(lines[:, lag:] - lines[:, :-lag]).mean(axis=0)
            out[n, axis] = np.nanmean(squares) / 2 if np.isfinite(squares).sum() >= MIN_PAIRS else 0
    return out
