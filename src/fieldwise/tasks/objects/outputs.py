"""Objects written as polygons, as a table or as a label raster, while they are found."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.window import Window, tile_side
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster
from fieldwise.io.writers.tables import Features, Table
from fieldwise.tasks.objects.catalogue import FRAME_COLUMNS, Catalogue, columns

# The labels of a stack are painted for all frames at once, in strips of about this many values.
STRIP_VALUES = 2**23


def object_outputs(shape: tuple[int, ...], header: Header) -> list[Output]:
    axes, optional = header.frame_axes, tuple(FRAME_COLUMNS.values())
    labels = replace(header.for_result(), axes=axes) if axes else header.for_result("object")
    return [
        Features("output", header, "objects", columns(header), optional),
        Table("output", header, columns(header), optional),
        Raster("output", (header.frames, shape[-2], shape[-1]), labels, np.int32),
    ]


def write_objects(
    strips: Iterable[tuple[Catalogue, int]], sinks: Sequence[Any], shape: tuple[int, ...], header: Header
) -> None:
    """Each strip has further objects, and the row above which no later one reaches.

    A tile of labels is written once no further object can reach it, and the objects above are then forgotten.
    """
    from fieldwise.tasks.objects.placing import map_polygons

    polygons, table, labels = sinks
    waiting = deque(Window.covering(shape).tiles(tile_side((1, shape[-2], shape[-1]))))
    if header.frame_axes:
        (rows, cols), step = shape[-2:], max(STRIP_VALUES // (header.frames * shape[-1]), 1)
        waiting = deque(Window(top, 0, min(top + step, rows), cols) for top in range(0, rows, step))
    held: list[Catalogue] = []
    for strip, settled in strips:
        if polygons:
            shapes, crs = map_polygons(strip, header)
            polygons.write(shapes, strip.table, crs)
        elif table:
            table(strip.table)
        else:
            near = Catalogue.joined([*held, strip])
            while waiting and waiting[0].bottom <= settled:
                window = waiting.popleft()
                labels.write(window, near.painted(*window.box, header.frame_axes).reshape(-1, *window.shape))
            held = [near.take(np.unique(near.runs[near.runs[:, 1] >= waiting[0].top, 0]))] if waiting else []
