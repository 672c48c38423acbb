"""A source at a lower resolution."""

from typing import Any

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side


class Reduced:
    """The means of the known pixels in blocks of `step` x `step`. Any window is read in bounded memory."""

    lazy: Any = None

    def __init__(self, source: Source, step: int) -> None:
        self.source, self.step, self.dtype = source, step, source.dtype
        self.shape = source.shape[0], -(-source.shape[1] // step), -(-source.shape[2] // step)

    def read(self, window: Window) -> Array:
        if self.step == 1:
            return self.source.read(window)
        reduced = np.empty((self.shape[0], *window.shape), self.dtype)
        for tile in window.tiles(max(tile_side(self.source.shape) // self.step, 1)):
            top, left, bottom, right = (self.step * edge for edge in tile.box)
            values = self.source.read(Window(top, left, *map(min, (bottom, right), self.source.shape[1:])))
            reduced[tile.within(window).index] = self._reduced(values)
        return reduced

    def _reduced(self, values: Array) -> Array:
        counts = self._sums(known := np.isfinite(values))
        return np.asarray(self._sums(np.where(known, values, 0)) / np.where(counts, counts, np.nan))

    def _sums(self, values: Array) -> Array:
        down = np.zeros((len(values), -(-values.shape[1] // self.step), values.shape[2]))
        for first in range(self.step):
            down[:, : len(values[0, first :: self.step])] += values[:, first :: self.step]
        return np.add.reduceat(down, np.arange(0, values.shape[2], self.step), axis=2)


class Decimated(Reduced):
    """Every `step`-th pixel, which keeps the distribution of the noise."""

    def _reduced(self, values: Array) -> Array:
        return values[:, :: self.step, :: self.step]
