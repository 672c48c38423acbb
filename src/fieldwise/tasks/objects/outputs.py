"""Objects written as polygons, as a table or as a label raster, while they are found."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.window import Window, tile_side
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster
from fieldwise.io.writers.tables import Features, Table
from fieldwise.tasks.objects.catalogue import COLUMNS, Catalogue


def object_outputs(shape: tuple[int, ...], header: Header) -> list[Output]:
    return [
        Features("output", header, "objects", COLUMNS),
        Table("output", header, COLUMNS),
        Raster("output", (1, shape[-2], shape[-1]), header.for_result("object"), np.int32),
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
                labels.write(waiting[0], near.painted(*waiting.popleft().box)[None])
            held = [near.take(np.unique(near.runs[near.runs[:, 1] >= waiting[0].top, 0]))] if waiting else []
