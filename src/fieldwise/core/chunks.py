"""Dask arrays, read, mapped and stored by window."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np

from fieldwise.core.protocols import Sink, Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side

# Chunks computed for one window are kept for the next, up to this many bytes. The latest are kept whatever their size.
CACHE_BYTES = 2**27


def by_window(function: Callable[[Array, Window], Array], scene: Any) -> Any:
    """Map a function of a copy of each chunk and its place."""
    return scene.map_blocks(partial(_placed, function), meta=scene._meta, name=f"masked-{uuid4().hex}")


def _placed(function: Callable[[Array, Window], Array], values: Array, block_info: Any = None) -> Array:
    (top, bottom), (left, right) = block_info[0]["array-location"][1:]
    return function(values.copy(), Window(top, left, bottom, right))


def store(results: Sequence[Any], sinks: Sequence[Sink]) -> None:
    """Compute arrays that share a graph, a row of chunks at a time, and write each to its sink."""
    edges = np.cumsum([0, *results[0].chunks[1]]).tolist()
    for top, bottom in pairwise(edges):
        for sink, strip in zip(sinks, da.compute(*(result[:, top:bottom] for result in results)), strict=True):
            sink.write(Window(top, 0, bottom, strip.shape[2]), strip)


def from_source(source: Source) -> Any:
    """An array whose chunks are read when they are computed."""
    blank = da.empty(source.shape, chunks=(-1, *[tile_side(source.shape)] * 2), dtype=source.dtype)
    return by_window(lambda _, window: source.read(window), blank)


def drawn(draw: Callable[[Window], Array], shape: tuple[int, ...], side: int, dtype: Any) -> Any:
    """A `(row, col)` array whose chunks are made from their places alone."""
    blank = da.empty((1, *shape), chunks=side, dtype=dtype)
    return by_window(lambda _, window: draw(window)[None], blank)[0]


class ChunkReader:
    """Reads windows of a Dask array, without computing a large chunk again for each."""

    def __init__(self, scene: Any, scheduler: str | None = None) -> None:
        self._scene, self._scheduler, self._lock = scene, scheduler, threading.Lock()
        self._edges = [np.cumsum([0, *sizes]) for sizes in scene.chunks[1:]]
        self._kept: deque[tuple[Window, Array]] = deque()

    def __reduce__(self) -> tuple[Any, ...]:
        # On a worker, waiting for other workers could leave none free.
        return ChunkReader, (self._scene, "synchronous")

    def read(self, window: Window) -> Array:
        with self._lock:
            outer, values = next((kept for kept in self._kept if kept[0].holds(window)), None) or self._compute(window)
        return values[window.within(outer).index].copy()

    def _compute(self, window: Window) -> tuple[Window, Array]:
        (top, bottom), (left, right) = (
            (int(edges[edges <= start].max()), int(edges[edges >= stop].min()))
            for edges, (start, stop) in zip(self._edges, window.span, strict=True)
        )
        outer = Window(top, left, bottom, right)
        self._kept.append((outer, self._scene[outer.index].compute(scheduler=self._scheduler)))
        while len(self._kept) > 1 and sum(values.nbytes for _, values in self._kept) > CACHE_BYTES:
            self._kept.popleft()
        return self._kept[-1]
