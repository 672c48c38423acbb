"""Figures with their standard errors: of an image, and pooled over views and samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fieldwise.core.types import Array
from fieldwise.core.window import Window

# An image is cut into this many blocks each way, whose scatter says how well it stands for its sample.
BLOCKS = 4


class Estimate(NamedTuple):
    """A value and its standard error. Either is NaN if it could not be measured."""

    value: float
    error: float
    shared: float = 0.0
    """The part of the error that is the method's. More images do not average it away."""


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """The mean. Its error is that of the parts or, if it is greater, that which their scatter shows."""
    values, errors, shared = np.reshape([each for each in estimates if np.isfinite(each.value)], (-1, 3)).T
    if len(values) < 2:
        return Estimate(*map(float, (*values, *errors, *shared))) if len(values) else Estimate(np.nan, np.nan)
    random = np.fmax(np.mean(errors**2 - shared**2), values.var(ddof=1)) / len(values)
    return Estimate(float(values.mean()), float(np.sqrt(random + shared.mean() ** 2)), float(shared.mean()))


class Shares:
    """Counts a class map, tile by tile."""

    def __init__(self, numbers: Sequence[int], shape: tuple[int, ...]) -> None:
        self._numbers, self._shape = numbers, shape[-2:]
        self._counts, self._misclassed = np.zeros((len(numbers), BLOCKS**2)), np.zeros((2, len(numbers)))

    def count(self, window: Window, labels: Array, probability: Array) -> None:
        rows, cols = (np.arange(*span) * BLOCKS // side for span, side in zip(window.span, self._shape, strict=True))
        blocks = rows[:, None] * BLOCKS + cols
        for n, number in enumerate(self._numbers):
            own = labels == number
            self._counts[n] += np.bincount(blocks[own], minlength=BLOCKS**2)
            self._misclassed[:, n] += np.sum(1 - probability[n][own]), np.nansum(probability[n][~own])

    def estimates(self) -> list[Estimate]:
        """The method's error is from the areas that the probabilities expect to be wrongly in and out."""
        sizes = self._counts.sum(axis=0)
        total, blocks = sizes.sum() or np.nan, np.count_nonzero(sizes)
        shares, shared = self._counts.sum(axis=1) / total, np.hypot(*self._misclassed) / total
        scatter = np.sum((self._counts - shares[:, None] * sizes) ** 2, axis=1) / total**2 * blocks / max(blocks - 1, 1)
        return [Estimate(*each) for each in np.transpose([shares, np.sqrt(scatter + shared**2), shared]).tolist()]
