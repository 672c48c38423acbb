"""A task over a chunked scene, as Dask arrays that are computed when they are used."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from fieldwise.results import Array
from fieldwise.tiling.engine import apply_within
from fieldwise.tiling.protocols import Layout, Sink, Task
from fieldwise.tiling.window import Window

# Chunks computed for one window are kept for the next, up to this many bytes. The latest are kept whatever their size.
CACHE_BYTES = 2**27


def lazy_results(task: Task, scene: Any, side: int, layouts: Sequence[Layout]) -> list[Any]:
    """The results share one graph, whose tiles are the engine's own, whatever the chunks of `scene`."""
    whole = Window.covering(scene.shape)
    tiles = whole.tiles(side)
    across = -(-whole.right // side)
    rows, cols = tiles[::across], tiles[:across]
    spans = [
        [tile.grown(task.halo, task.alignment, whole).span[n] for tile in line] for n, line in enumerate((rows, cols))
    ]
    # Each tile and its halo become one block of a larger array.
    scene = da.concatenate([scene[:, start:stop] for start, stop in spans[0]], axis=1)
    scene = da.concatenate([scene[:, :, start:stop] for start, stop in spans[1]], axis=2)
    blocks = scene.rechunk((-1, *(tuple(stop - start for start, stop in axis) for axis in spans)))
    chunks = tuple(tile.shape[0] for tile in rows), tuple(tile.shape[1] for tile in cols)
    # The task is one node of the graph, so that a cluster gets it once.
    shared = dask.delayed(task, name=f"task-{uuid4().hex}", traverse=False)
    stacked = blocks.map_blocks(
        _apply, shared, whole, side, chunks=((1,), *chunks), meta=np.empty((0, 0, 0), object), token="fieldwise"
    )
    return [
        stacked.map_blocks(_pick, n, dtype, chunks=((bands,), *chunks), meta=np.empty((0, 0, 0), dtype))
        for n, (bands, dtype) in enumerate(layouts)
    ]


def _apply(values: Array, task: Task, whole: Window, side: int, block_id: Any = None) -> list[Array]:
    top, left = side * block_id[1], side * block_id[2]
    window = Window(top, left, min(top + side, whole.bottom), min(left + side, whole.right))
    return apply_within(task, values.copy(), window.grown(task.halo, task.alignment, whole), window)


def _pick(results: list[Array], number: int, dtype: Any) -> Array:
    return results[number].astype(dtype)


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
