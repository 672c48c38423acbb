"""What the embedder and the reader both do to a picture on the grid."""

import numpy as np

from fieldwise.apps.watermark.format import SIGNS
from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array

# Radii of the box whose mean is taken away, and of the one in which variance is measured.
DETAIL_RADIUS, VARIANCE_RADIUS = 2, 2
# In squared levels, for luma and for Cb. Even a bare wall has this much noise once it is compressed.
NOISE_FLOORS = (2.0, 0.5)


def detail(plane: Array) -> Array:
    return np.asarray(plane - box_mean(plane, DETAIL_RADIUS))


def detail_gain(frequencies: Array) -> Array:
    """How much of a wave of these (row, column) cycles a pixel is left by `detail`."""
    side = 2 * DETAIL_RADIUS + 1
    return np.asarray(1 - np.prod(np.sinc(side * frequencies) / np.sinc(frequencies), axis=-1))


def precision(details: Array, floor: float) -> Array:
    """One over the local variance: the weight that a matched filter gives to each pixel."""
    return np.asarray(1 / (box_mean(details * details, VARIANCE_RADIUS) + np.float32(floor)))


def weighted_detail(planes: Array) -> tuple[Array, Array]:
    """What the message is read from, given luma and Cb, and the weights in it."""
    details = np.array([detail(plane) for plane in planes * SIGNS])
    weights = np.array([precision(each, floor) for each, floor in zip(details, NOISE_FLOORS, strict=True)])
    return details * weights, weights


def project(planes: Array, frequencies: Array) -> Array:
    """The Fourier transform of the last two axes, about their centre, at these (row, column) cycles a pixel."""
    down, across = map(_waves, planes.shape[-2:], frequencies.T)
    return np.asarray(((planes @ across.view(np.float32)).view(np.complex64) * down).sum(axis=-2))


def _waves(size: int, frequencies: Array) -> Array:
    """A cosine and a sine in single precision are far quicker than a complex exponential."""
    phases = np.outer(np.arange(size) - (size - 1) / 2, -2 * np.pi * frequencies).astype(np.float32)
    return np.asarray(np.cos(phases) + 1j * np.sin(phases))


@kernel
def box_mean(plane: Array, radius: int) -> Array:
    """With the edge repeated. It runs several times a frame, for which SciPy's `uniform_filter` is too slow."""
    rows, cols = plane.shape
    result, sums = np.zeros((rows, cols), np.float32), np.empty(cols + 2 * radius, np.float32)
    weight = np.float32(1 / (2 * radius + 1) ** 2)
    for row in range(rows):
        inner, line = sums[radius : radius + cols], result[row]
        inner[:] = 0
        for near in range(row - radius, row + radius + 1):
            source = plane[min(max(near, 0), rows - 1)]
            for col in range(cols):
                inner[col] += source[col]
        sums[:radius], sums[radius + cols :] = inner[0], inner[-1]
        for shift in range(2 * radius + 1):
            source = sums[shift:]
            for col in range(cols):
                line[col] += weight * source[col]
    return result
