"""Poisson noise: the root that makes it nearly Gaussian with unit variance, and the way back."""

import numpy as np

from fieldwise.core.types import Array

ANSCOMBE_SHIFT = 3 / 8


def anscombe(counts: Array) -> Array:
    """2 sqrt(counts + 3/8), continued as a straight line under zero, where read noise takes some pixels."""
    return np.asarray(2 * np.sqrt(np.maximum(counts, 0) + ANSCOMBE_SHIFT) + np.minimum(counts, 0) / ANSCOMBE_SHIFT**0.5)


def mean_count(root: Array) -> Array:
    """The Poisson mean whose `anscombe` has the mean `root`, in the closed form of Makitalo and Foi (2011)."""
    least = 2 * ANSCOMBE_SHIFT**0.5
    inverse, k = 1 / np.maximum(root, least), 1.5**0.5
    mean = 1 / (4 * inverse**2) - 1 / 8 + inverse * (k / 4 + inverse * (-11 / 8 + inverse * 5 / 8 * k))
    return np.asarray(mean + np.minimum(root - least, 0) * ANSCOMBE_SHIFT**0.5)
