"""Small pictures of scenes of any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Sink, Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side

MAX_SIDE = 1024
MAX_VALUES = 2**23


def preview_step(shape: tuple[int, ...]) -> int:
    """The least step between rows and columns that makes a picture small enough to keep."""
    return int(np.ceil(max(max(shape[1:]) / MAX_SIDE, np.sqrt(np.prod(shape) / MAX_VALUES))))


def read_preview(
    source: Source, step: int, window: Window | None = None, bands: slice | list[int] = slice(None)
) -> Array:
    """Every `step`-th row and column, tile by tile. Pixels are picked, not averaged, so the noise still shows."""
    window = window or Window.covering(source.shape)
    rows: dict[int, list[Array]] = {}
    for tile in window.tiles(step * max(1, tile_side(source.shape) // step)):
        rows.setdefault(tile.top, []).append(source.read(tile)[bands, ::step, ::step].copy())
    return np.block(list(rows.values()))


def preview(source: Source, results: Sequence[Any] = ()) -> Preview:
    """The source and these results, thinned. What is lazy stays so, until it is drawn."""
    step, chunked = preview_step(source.shape), source.lazy
    before = read_preview(source, step) if chunked is None else chunked[:, ::step, ::step]
    return Preview((before, *(result[:, ::step, ::step] for result in results)), step)


class Thinned:
    """A sink that keeps every `step`-th row and column, so that no side passes `side`, and hands all to another."""

    def __init__(self, shape: tuple[int, ...], side: int, dtype: Any = np.float32, also: Sink | None = None) -> None:
        self.step, self._also = -(-max(shape[1:]) // side), also
        self.values = np.zeros((shape[0], *(-(-length // self.step) for length in shape[1:])), dtype)

    def write(self, window: Window, values: Array) -> None:
        place = Window(*(-(-edge // self.step) for edge in window.box))
        self.values[place.index] = values[
            :, -window.top % self.step :: self.step, -window.left % self.step :: self.step
        ]
        if self._also:
            self._also.write(window, values)
