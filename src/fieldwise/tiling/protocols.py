"""What the engine needs from an input, an output and a task."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from fieldwise.results import Array
from fieldwise.tiling.window import Window

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many tiles are done, and of how many."""


class Source(Protocol):
    """A scene that any thread can read by window. It can be pickled."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Bands, rows and columns."""

    @property
    def dtype(self) -> np.dtype[np.floating]: ...

    def read(self, window: Window) -> Array:
        """A new `(band, row, col)` array of `dtype`, NaN where missing."""


class Sink(Protocol):
    """Takes one raster result. Only the thread that runs the engine writes to it."""

    def write(self, window: Window, values: Array) -> None: ...


class Task(Protocol):
    """A fitted computation whose result at a pixel depends only on the pixels near it."""

    @property
    def halo(self) -> int:
        """How many pixels it needs around a tile."""

    @property
    def alignment(self) -> int:
        """The row and column at which its input starts must be multiples of this."""

    def apply(self, tile: Array, origin: tuple[int, int]) -> Sequence[Array]:
        """The `(band, row, col)` results for a tile, halo included, that starts at `origin` in the scene."""
