"""What the engine needs from an input, an output and a task."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from fieldwise.core.types import Array
from fieldwise.core.window import Window

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many tiles are done, and of how many."""
Layout: TypeAlias = tuple[int, Any]
"""The number of bands of a result, and its dtype."""


class Source(Protocol):
    """A scene that any thread can read by window. It can be pickled."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Bands, rows and columns."""

    @property
    def dtype(self) -> np.dtype[np.floating]: ...

    @property
    def lazy(self) -> Any:
        """If the scene came in chunks, what `read` gives as a Dask array. Otherwise None."""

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


class Pool(Protocol):
    """Runs one function on many items, `width` at a time."""

    @property
    def width(self) -> int: ...

    def submit(self, item: Any) -> Any: ...

    def result(self, future: Any) -> Any: ...
