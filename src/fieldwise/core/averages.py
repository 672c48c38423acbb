"""Local averages: wide ones through a pyramid of halved grids, and those that leave out missing pixels."""

import numpy as np

from fieldwise.core.separable import Taps, decimate, interpolate, smooth
from fieldwise.core.types import Array

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def halve(image: Array) -> Array:
    return decimate(image, (BINOMIAL, BINOMIAL))


def double(image: Array, shape: tuple[int, ...]) -> Array:
    return interpolate(image, (2 * BINOMIAL, 2 * BINOMIAL), shape)


def blur(image: Array, levels: int) -> Array:
    """A wide, nearly Gaussian average, of standard deviation about 0.8 * 2^levels pixels."""
    return double(blur(halve(image), levels - 1), image.shape) if levels else image


def blurred_pixels(levels: int) -> float:
    """How many pixels a `blur` averages, in effect."""
    return float(4 * np.pi * (0.8 * 2**levels) ** 2)


def local_mean(image: Array, weights: Array, levels: int) -> Array:
    """A weighted `blur`, zero where there is no weight."""
    return ratio_of_blurs(image * weights, weights, levels)


def ratio_of_blurs(above: Array, below: Array, levels: int) -> Array:
    """Both are smooth, so they are divided on a grid of half the side."""
    above_blur, below_blur = (blur(halve(image), levels - 1) for image in (above, below))
    return double(above_blur / np.maximum(below_blur, 1e-12), above.shape)


def smooth_known(image: Array, known: Array, taps: Taps) -> Array:
    """`smooth` over the known pixels alone. It runs on into gaps as far as the taps reach, and is zero beyond."""
    if known.all():
        return smooth(image, taps)
    return np.asarray(smooth(np.where(known, image, 0), taps) / np.maximum(smooth(known, taps), 1e-6))
