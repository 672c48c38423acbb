"""Oriented filters: derivatives of elongated Gaussians, rotated through 16 directions.

An elongated Gaussian is a round one followed by an average along a line. The round one's derivatives steer exactly,
and leave an image so smooth that a few whole-pixel taps make the average. So no Fourier transform is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.loops import add_scaled
from fieldwise.core.separable import smooth
from fieldwise.core.types import Array

DIRECTIONS = 16
ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
"""Clockwise from the top. In (row, col), a line runs along (-cos, sin), and (sin, cos) is its normal."""
# The side of the grid of frequencies on which an atom's gain for noise is summed.
GRID = 128
# Rows filtered at once, which then stay in the cache.
STRIP = 64


@dataclass(frozen=True)
class Atom:
    """The first (edges) or the negative second (ridges) derivative across a Gaussian of these two deviations."""

    order: int
    across: float
    along: float

    @property
    def reach(self) -> int:
        return len(self._round[0]) // 2 + self._margin

    def add_responses(self, image: Array, gains: Array, out: Array) -> None:
        """Add the response in each direction, times its gain, to the `(direction, row, col)` array `out`."""
        smoothed = np.pad(smooth(image, self._round), self._margin, "reflect")
        offsets, weights = self._taps
        _accumulate(smoothed, self._stencils, offsets, (weights * gains[:, None]).astype(np.float32), out)

    @cached_property
    def transfer(self) -> Array:
        """The transfer function in each direction, at the frequencies of `rfft2` on a square of side `GRID`."""
        impulse, out = np.zeros((GRID, GRID), np.float32), np.zeros((DIRECTIONS, GRID, GRID), np.float32)
        impulse[GRID // 2, GRID // 2] = 1
        self.add_responses(impulse, np.ones(DIRECTIONS), out)
        return np.fft.rfft2(out)

    @property
    def _round(self) -> tuple[Array, Array]:
        reach = int(np.ceil(3.5 * self.across))  # A derivative magnifies the step at which the taps are cut off.
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / self.across) ** 2)
        return taps / taps.sum(), taps / taps.sum()

    @property
    def _margin(self) -> int:
        return int(abs(self._taps[0]).max()) + 1

    @cached_property
    def _stencils(self) -> Array:
        """The derivative along each normal, as 3 x 3 differences."""
        same, first, second = np.array([[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]])
        down, right = np.sin(ANGLES)[:, None, None], np.cos(ANGLES)[:, None, None]
        if self.order == 1:
            return np.asarray(down * np.outer(first, same) + right * np.outer(same, first), np.float32)
        twist = 2 * down * right * np.outer(first, first)
        return -np.asarray(down**2 * np.outer(second, same) + twist + right**2 * np.outer(same, second), np.float32)

    @cached_property
    def _taps(self) -> tuple[Array, Array]:
        """Along each direction, the whole pixels that lie nearest to the line, and their weights."""
        spread, spacing = np.sqrt(self.along**2 - self.across**2), max(1.8 * self.across, 2.0)
        places = spacing * np.arange(1, max(round(2 * spread / spacing), 1) + 1)
        reach = int(places[-1]) + 2
        lattice = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
        along, aside = (
            lattice @ axis for axis in ([-np.cos(ANGLES), np.sin(ANGLES)], [np.sin(ANGLES), np.cos(ANGLES)])
        )
        nearest = np.argmin((along[..., None] - places) ** 2 + 9 * aside[..., None] ** 2, axis=0)
        offsets = np.concatenate([np.zeros((DIRECTIONS, 1, 2), int), lattice[nearest], -lattice[nearest]], axis=1)
        weights = np.exp(-0.5 * (offsets**2).sum(axis=2) / spread**2)
        return offsets, weights / weights.sum(axis=1, keepdims=True)


@kernel
def _accumulate(padded: Array, stencils: Array, offsets: Array, weights: Array, out: Array) -> None:
    directions, rows, cols = out.shape
    reach = (padded.shape[0] - rows) // 2 - 1
    steered = np.empty((STRIP + 2 * reach, cols + 2 * reach), np.float32)
    for top in range(0, rows, STRIP):
        count = min(STRIP, rows - top)
        for n in range(directions):
            (a, b, c), (d, e, f), (g, h, i) = stencils[n, 0], stencils[n, 1], stencils[n, 2]
            rise = np.abs(offsets[n, :, 0]).max()
            for row in range(reach - rise, count + reach + rise):
                above, here, below, line = padded[top + row], padded[top + row + 1], padded[top + row + 2], steered[row]
                for col in range(len(line)):
                    line[col] = (
                        (a * above[col] + b * above[col + 1] + c * above[col + 2])
                        + (d * here[col] + e * here[col + 1] + f * here[col + 2])
                        + (g * below[col] + h * below[col + 1] + i * below[col + 2])
                    )
            for row in range(count):
                for tap in range(weights.shape[1]):
                    down, right = offsets[n, tap, 0], offsets[n, tap, 1]
                    add_scaled(out[n, top + row], steered[row + reach + down, reach + right :], weights[n, tap])
