"""A task over a chunked scene, as Dask arrays that are computed when they are used."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from fieldwise.core.protocols import Operator
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.tiles import apply_within
from fieldwise.io.writers.rasters import Raster


def lazy_results(operator: Operator, scene: Any, side: int, rasters: Sequence[Raster]) -> list[Any]:
    """The results share one graph, whose tiles are the runner's own, whatever the chunks of `scene`."""
    whole = Window.covering(scene.shape)
    tiles = whole.tiles(side)
    across = -(-whole.right // side)
    rows, cols = tiles[::across], tiles[:across]
    spans = [
        [tile.grown(operator.halo, operator.alignment, whole).span[n] for tile in line]
        for n, line in enumerate((rows, cols))
    ]
    # Each tile and its halo become one block of a larger array.
    scene = da.concatenate([scene[:, start:stop] for start, stop in spans[0]], axis=1)
    scene = da.concatenate([scene[:, :, start:stop] for start, stop in spans[1]], axis=2)
    blocks = scene.rechunk((-1, *(tuple(stop - start for start, stop in axis) for axis in spans)))
    chunks = tuple(tile.shape[0] for tile in rows), tuple(tile.shape[1] for tile in cols)
    # The operator is one node of the graph, so that a cluster gets it once.
    shared = dask.delayed(operator, name=f"task-{uuid4().hex}", traverse=False)
    stacked = blocks.map_blocks(
        _apply, shared, whole, side, chunks=((1,), *chunks), meta=np.empty((0, 0, 0), object), token="fieldwise"
    )
    return [
        stacked.map_blocks(_pick, n, one.dtype, chunks=(one.shape[:1], *chunks), meta=np.empty((0, 0, 0), one.dtype))
        for n, one in enumerate(rasters)
    ]


def _apply(values: Array, operator: Operator, whole: Window, side: int, block_id: Any = None) -> list[Array]:
    top, left = side * block_id[1], side * block_id[2]
    window = Window(top, left, min(top + side, whole.bottom), min(left + side, whole.right))
    return apply_within(operator, values.copy(), window.grown(operator.halo, operator.alignment, whole), window)


def _pick(results: list[Array], number: int, dtype: Any) -> Array:
    return results[number].astype(dtype)
