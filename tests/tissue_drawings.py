"""Drawn tissue and endoscopy frames, with their truth."""

import numpy as np
from scipy import ndimage

STAINS = np.array([[0.62, 0.73, 0.29], [0.09, 0.97, 0.21]])


def stained(rng, side=160, radius=9, vectors=STAINS, depth=1.0):
    """uint8 (3, row, col) nuclei on a jittered lattice in eosin, and a label for each."""
    rows, cols = np.indices((side, side))
    truth, spacing = np.zeros((side, side), np.int32), int(3.5 * radius)
    centres = np.mgrid[spacing // 2 : side - radius : spacing, spacing // 2 : side - radius : spacing].reshape(2, -1).T
    for number, (row, col) in enumerate(centres + rng.uniform(-0.3, 0.3, centres.shape) * radius, 1):
        truth[np.hypot(rows - row, (cols - col) * rng.uniform(0.9, 1.1)) < radius] = number
    nuclei = ndimage.gaussian_filter((truth > 0) * 1.0, radius / 9)
    amounts = np.stack([1.3 * nuclei, 0.7 * (1 - nuclei)], -1) * rng.gamma(60, 1 / 60, (side, side, 2))
    return np.moveaxis(255 * np.exp(-depth * amounts @ vectors), -1, 0).round().astype(np.uint8), truth


def mucosa(rng, shape=(96, 128)):
    """Float (3, row, col) pink tissue with soft folds."""
    folds = ndimage.gaussian_filter(rng.normal(size=shape), 6)
    return np.array([190.0, 110, 85])[:, None, None] * (1 + 0.04 * folds / folds.std())


def with_polyp(rng, shape=(64, 80)):
    """A uint8 frame, and its labels: 1 mucosa, 2 polyp."""
    rows, cols = np.indices(shape)
    row, col = rng.uniform(0.3, 0.7, 2) * shape
    polyp = np.hypot(rows - row, cols - col) < 0.25 * shape[0]
    frame = mucosa(rng, shape) * np.where(polyp, np.array([1.1, 0.6, 1.4])[:, None, None], 1)
    return frame.clip(0, 255).astype(np.uint8), 1 + polyp


def dice(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())
