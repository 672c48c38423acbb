"""Small scenes with known classes."""

import numpy as np
from scipy import ndimage

from fieldwise.noise import speckle

ROWS, COLS = np.indices((128, 128))
QUARTERS = 1 + 2 * (ROWS >= 64) + (COLS >= 64)
RIVER = abs(COLS - 96 - 6 * np.sin(ROWS / 12)) < 1.5
WITH_RIVER = np.where(RIVER, 1, QUARTERS)
# Two squares in each quarter, clear of the river.
CORNERS = [(row + down, col) for row in (0, 64) for col in (8, 70) for down in (8, 40)]
TRAINING = np.zeros_like(QUARTERS)
for top, left in CORNERS:
    TRAINING[top : top + 14, left : left + 14] = QUARTERS[top, left]


def radar(rng, truth=WITH_RIVER, looks=4, decibels=(-22, -12, -9, -6)):
    noise = np.stack([speckle.simulate(truth.shape, looks, 0.4, rng=rng) for _ in range(2)])
    return (10 ** (np.array(decibels)[truth - 1] / 10) * noise).astype(np.float32)


def textures(rng):
    """Dark water, and three classes that differ only in their grain."""
    grains = [ndimage.gaussian_filter(rng.normal(size=ROWS.shape), widths) for widths in ((0, 1.5), (1.5, 0), 0)]
    return np.choose(WITH_RIVER - 1, [grains[2] / 3 - 6, *(grain / grain.std() for grain in grains)])


def mosaic(rng):
    """The image, truth and training of patches a few pixels wide. Class 2 looks much like a mixture of the others."""

    def relief(count, width):
        heights = ndimage.gaussian_filter(rng.normal(size=(count, 192, 192)), (0, width, width))
        return heights / heights.std()

    truth = 1 + np.argmax(relief(3, 2) + 0.7 * relief(3, 14), axis=0)
    centres = np.zeros_like(truth)
    for label in (1, 2, 3):
        centres.flat[rng.choice(np.flatnonzero(ndimage.minimum_filter(truth == label, 7)), 8)] = label
    image = np.array([[-1, 0, 1], [0, 0.7, 0]])[:, truth - 1] + 0.55 * relief(2, 0.8) + 0.3 * relief(2, 4)
    return image, truth, ndimage.maximum_filter(centres, 7)


def error(result, truth=WITH_RIVER):
    return np.mean(np.asarray(result.labels) != truth)
