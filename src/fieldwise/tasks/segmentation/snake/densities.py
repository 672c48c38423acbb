"""The densities of the snake's two regions, fitted to the current labels: 1 outside, 2 inside, 0 missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array, Law
from fieldwise.tasks.segmentation.grid.costs import COUNTS, GAMMA, GAUSSIAN, SQUARES, region_costs
from fieldwise.tasks.segmentation.grid.polygon_grid import label_sums, running_sums
from fieldwise.tasks.segmentation.step_densities import FIRST_STEPS, complexity, equal_steps, joined_steps


@dataclass(frozen=True, eq=False)
class StepDensities:
    index: Array
    """Each pixel's step among the first, finest steps; one past the last where it is missing."""
    count: int
    weight: float

    @classmethod
    def of(cls, image: Array, weight: float) -> Self:
        bounds = equal_steps(image, FIRST_STEPS)
        index = np.zeros(image.shape, np.uint8)
        for bound in bounds:
            index += image > bound
        index[np.isnan(image)] = len(bounds) + 1
        return cls(index, len(bounds) + 1, weight)

    def cell_counts(self, side: int) -> Array:
        """The histogram of each square cell, `(row, col, step)`."""
        rows, cols = (np.arange(length, dtype=np.int32) // side for length in self.index.shape)
        cells = np.add.outer(rows * (cols[-1] + 1), cols)
        return self._counts(cells, int(cells[-1, -1]) + 1).reshape(rows[-1] + 1, cols[-1] + 1, -1)

    def for_grid(self, labels: Array) -> tuple[Array, Array]:
        """Running sums and families for a `PolygonGrid`."""
        joined = self._joined(self._counts(labels, 3)[1:])
        running = _running_counts(self.index, np.append(joined, -1), joined[-1] + 1)
        return running, np.tile([COUNTS, self.weight], (joined[-1] + 1, 1))

    def preference(self, labels: Array) -> Array:
        """The nats that each pixel saves by being inside."""
        counts = self._counts(labels, 3)[1:]
        joined = self._joined(counts)
        outside, inside = (np.bincount(joined, row) + 0.5 for row in counts)
        saved = self.weight * np.log(inside / inside.sum() / (outside / outside.sum()))
        return np.asarray(np.append(saved[joined], 0).astype(np.float32)[self.index])

    def nats(self, labels: Array) -> float:
        counts = self._counts(labels, 3)[1:]
        return complexity(np.add.reduceat(counts, joined_steps(counts, self.weight), axis=1), self.weight)

    def _counts(self, groups: Array, total: int) -> Array:
        return _histograms(groups.astype(np.int32, copy=False), self.index, total, self.count + 1)[:, :-1]

    def _joined(self, counts: Array) -> Array:
        """The new step of each first step. While the regions still look alike, all steps are kept."""
        starts = joined_steps(counts, self.weight)
        return (
            np.arange(self.count) if len(starts) == 1 else np.searchsorted(starts, np.arange(self.count), "right") - 1
        )


@kernel
def _histograms(groups: Array, index: Array, total: int, steps: int) -> Array:
    counts = np.zeros((total, steps))
    for row in range(index.shape[0]):
        for col in range(index.shape[1]):
            counts[groups[row, col], index[row, col]] += 1
    return counts


@kernel
def _running_counts(index: Array, joined: Array, steps: int) -> Array:
    """`running_sums` of the steps' indicators, without making them."""
    running = np.empty((index.shape[0], index.shape[1] + 1, 1 + steps), np.float32)
    increments = np.zeros((len(joined), 1 + steps), np.float32)
    for first_step in range(len(joined) - 1):
        increments[first_step, 0] = increments[first_step, 1 + joined[first_step]] = 1
    for row in range(index.shape[0]):
        for channel in range(1 + steps):
            total = running[row, 0, channel] = np.float32(0)
            for col in range(index.shape[1]):
                total += increments[index[row, col], channel]
                running[row, col + 1, channel] = total
    return running


@dataclass(frozen=True, eq=False)
class ParametricDensities:
    """Gaussian with their own mean and variance, gamma of one shape, or Poisson."""

    channels: Array
    families: Array
    valid: Array
    constant: float
    """The part of the pixels' nats that no partition changes."""

    @classmethod
    def of(cls, image: Array, weight: float, law: Law) -> Self:
        valid = np.isfinite(image)
        values = image[valid].astype(float)
        if law == "gaussian":
            spread = values.std() or 1.0
            standard = np.where(valid, (image - values.mean()) / spread, 0)
            constant = weight * len(values) * np.log(2 * np.pi * np.e * spread**2) / 2
            return cls(np.stack([standard, standard**2]), np.array([[GAUSSIAN, 0], [SQUARES, weight]]), valid, constant)
        positive, values = np.where(valid, np.maximum(image, 0), 0)[None], np.maximum(values, 0)
        if law == "poisson":
            return cls(positive, np.array([[COUNTS, weight]]), valid, weight * np.sum(values + gammaln(values + 1)))
        # For gamma pixels of shape k, (a - b) / (a + b) of two of them has variance 1 / (2 k + 1), whatever their mean.
        contrast = np.nanmean(np.square(np.append((image[:, 3:] - image[:, :-3]) / (image[:, 3:] + image[:, :-3]), 0)))
        shape = np.clip((1 / (contrast + 1e-9) - 1) / 2, 0.25, 1e4)
        constant = np.sum(gammaln(shape) + shape * (1 - np.log(shape)) + (1 - shape) * np.log(values))
        return cls(positive, np.array([[GAMMA, weight * shape]]), valid, weight * constant)

    def for_grid(self, labels: Array) -> tuple[Array, Array]:
        return running_sums(self.channels, self.valid), self.families

    def preference(self, labels: Array) -> Array:
        sums = label_sums(labels, self.channels, 3)[1:]
        means = (sums[:, 1:] + 1e-6) / np.maximum(sums[:, :1], 1)
        (family, weight), image, costs = self.families[-1], self.channels[0], []
        for mean, *square in means:
            if family == SQUARES:
                variance = max(square[0] - mean**2, 1e-6)
                costs.append((np.square(image - mean) / variance + np.log(variance)) / 2)
            else:
                costs.append(image / mean + np.log(mean) if family == GAMMA else mean - image * np.log(mean))
        return np.asarray(weight * (costs[0] - costs[1]) * self.valid, np.float32)

    def nats(self, labels: Array) -> float:
        sums = label_sums(labels, self.channels, 3)[1:]
        sums = sums[sums[:, 0] > 0]
        return float(
            region_costs(sums, self.families).sum() + len(self.families) * np.log(sums[:, 0]).sum() / 2 + self.constant
        )
