"""What varies within regions: a smooth trend across the scene, and texture."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre

from fieldwise.core.types import Array

BLOCK = 8
# Borders are blurred and uncertain, so a block counts only this far inside its region.
MARGIN = 2
# Fewer blocks fix no trend, and more blocks or pairs of them only take longer.
MIN_BLOCKS, MAX_BLOCKS = 60, 2**15
MAX_PAIRS = 2**10
# Of a trend's polynomial. A higher one would begin to follow the regions.
MAX_DEGREE = 4
# Regions' own slopes mimic a trend, so a term must gain this many times the nats that its coefficient costs.
PENALTY_FACTOR = 2
# The median of the square of a standard normal variable.
MEDIAN_SQUARE = 0.455
# The noise's variance is an estimate, so only what exceeds this many times it counts as texture.
NOISE_MARGIN = 1.2
# A step between two blocks that is this many median deviations from the usual one is an edge.
EDGE_DEVIATIONS = 4


@dataclass(frozen=True, eq=False)
class Interiors:
    """Square blocks that lie well inside one region each."""

    rows: Array
    cols: Array
    regions: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, labels: Array) -> Self | None:
        """None if there are too few to tell anything."""
        if min(labels.shape) < BLOCK + 2 * MARGIN:
            return None
        step = BLOCK * int(np.ceil(np.sqrt(labels.size / MAX_BLOCKS) / BLOCK))
        corners = np.meshgrid(*(np.arange(MARGIN, side - BLOCK - MARGIN + 1, step) for side in labels.shape))
        rows, cols = (corner.ravel() for corner in corners)
        regions = labels[rows, cols]
        around = _squares(labels, rows - MARGIN, cols - MARGIN, BLOCK + 2 * MARGIN)
        pure = (around == regions[:, None, None]).all(axis=(1, 2))
        pure &= (regions > 0) & (np.bincount(regions, pure)[regions] > 2)
        return cls(rows[pure], cols[pure], regions[pure], labels.shape) if pure.sum() >= MIN_BLOCKS else None

    @classmethod
    def of_like_pairs(cls, image: Array, valid: Array) -> Self | None:
        """With no regions yet: pairs of neighbouring blocks, each a region, unless an edge seems to part them."""
        step = max(2 * BLOCK, int(np.sqrt(image.size / MAX_PAIRS)))
        corners = np.meshgrid(*(np.arange(0, side - 2 * BLOCK + 1, step) for side in image.shape))
        if corners[0].size < MIN_BLOCKS / 4:
            return None
        pairs = []
        for down, across in ((BLOCK, 0), (0, BLOCK)):
            rows, cols = np.add.outer((0, down), corners[0].ravel()), np.add.outer((0, across), corners[1].ravel())
            steps = np.diff(_squares(image, rows, cols, BLOCK).mean(axis=(2, 3)), axis=0)[0]
            unusual = np.abs(steps - np.median(steps))
            alike = unusual <= EDGE_DEVIATIONS * np.median(unusual)
            alike &= _squares(valid, rows, cols, BLOCK).all(axis=(0, 2, 3))
            pairs.append(np.stack([rows, cols])[..., alike])
        rows, cols = np.concatenate(pairs, axis=2).reshape(2, -1)
        return cls(rows, cols, np.tile(np.arange(len(rows) // 2), 2), image.shape) if len(rows) >= MIN_BLOCKS else None

    def means(self, channels: Array) -> Array:
        """`(channel, block)`"""
        return np.asarray(_squares(channels, self.rows, self.cols, BLOCK).mean(axis=(2, 3)))

    def trend(self, means: Array) -> Array | None:
        """The polynomial surface that best explains one channel's slopes within regions, or None if none pays."""
        down, across = (legendre.legvander(np.linspace(-1, 1, side), MAX_DEGREE) for side in self.shape)
        degrees = [(i, total - i) for total in range(1, MAX_DEGREE + 1) for i in range(total + 1)]
        rows, cols = self.rows + BLOCK // 2, self.cols + BLOCK // 2
        design = np.array([self._centred(down[rows, i] * across[cols, j]) for i, j in degrees])
        target = self._centred(means)
        count = len(target) - len(np.unique(self.regions))
        normal, right = design @ design.T + 1e-6 * count * np.eye(len(design)), design @ target
        matrix, best_gain = np.zeros((MAX_DEGREE + 1,) * 2), 0.0
        for degree in range(1, MAX_DEGREE + 1):
            used = (degree + 1) * (degree + 2) // 2 - 1
            coefficients = np.linalg.solve(normal[:used, :used], right[:used])
            left_over = max(1 - coefficients @ right[:used] / (target @ target + 1e-30), 1e-6)
            if (gain := -count / 2 * np.log(left_over) - PENALTY_FACTOR * used * np.log(count) / 2) > best_gain:
                matrix[*np.transpose(degrees[:used])], best_gain = coefficients, gain
        return (down @ matrix).astype(np.float32) @ across.T.astype(np.float32) if best_gain else None

    def texture(self, means: Array) -> float:
        """The variance of block means within regions beyond that of their noise, whose variance is 1 for a pixel."""
        sizes = np.bincount(self.regions)[self.regions]
        squares = [np.median(np.square(self._centred(channel)) * sizes / (sizes - 1)) for channel in means]
        return float(np.maximum(np.divide(squares, MEDIAN_SQUARE) - NOISE_MARGIN / BLOCK**2, 0).sum())

    def _centred(self, values: Array) -> Array:
        means = np.bincount(self.regions, values) / np.maximum(np.bincount(self.regions), 1)
        return np.asarray(values - means[self.regions])


def _squares(image: Array, rows: Array, cols: Array, side: int) -> Array:
    return np.asarray(sliding_window_view(image, (side, side), axis=(-2, -1))[..., rows, cols, :, :])
