"""What the runner needs from an input, an output and a fitted computation."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from fieldwise.core.types import Array
from fieldwise.core.window import Window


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
    """Takes one raster result. Only the thread that runs the task writes to it."""

    def write(self, window: Window, values: Array) -> None: ...


class Operator(Protocol):
    """A fitted computation whose result at a pixel depends only on the pixels near it."""

    @property
    def halo(self) -> int:
        """How many pixels it needs around a tile."""

    @property
    def alignment(self) -> int:
        """The row and column at which its input starts must be multiples of this."""

    def apply(self, tile: Array, origin: tuple[int, int]) -> Sequence[Array]:
        """The `(band, row, col)` results for a tile, halo included, that starts at `origin` in the scene."""
