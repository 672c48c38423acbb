"""Objects placed on the map, and written as polygons, a table or a label raster as they are found."""

import csv
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import rasterio.features
import shapely

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window, tile_side
from fieldwise.io import georeference
from fieldwise.io.writers import saving, vectors
from fieldwise.io.writers.staging import staged
from fieldwise.tasks.objects.result import COLUMNS, Catalogue

LAYER = "objects"
SHAPEFILE_NAME_LENGTH = 10
# Objects are traced together in squares of this side.
TRACING_SIDE = 512

Write: TypeAlias = Callable[[Catalogue, int], None]
"""Takes further objects, and the row above which no later one reaches. The last call gives the scene's height."""


def places(catalogue: Catalogue, header: Header) -> dict[str, Array]:
    """Each centre's `x` and `y` on the map, and the `area` that the object's pixels have there."""
    row, col = catalogue.table["row"], catalogue.table["col"]
    squares, crs = georeference.on_map(list(shapely.box(col, row, col + 1, row + 1)), header)
    x, y = shapely.get_coordinates(shapely.centroid(squares)).T
    return {"x": x, "y": y, "area": catalogue.table["pixels"] * georeference.areas(squares, crs)}


def outlines(catalogue: Catalogue) -> list[Any]:
    """The objects as polygons in pixels."""
    table, parts = catalogue.table, defaultdict(list)
    squares = table["row"] // TRACING_SIDE + 1j * (table["col"] // TRACING_SIDE)
    for square in np.unique(squares):
        near = catalogue.take(squares == square)
        _, row, col, length = near.runs.T
        labels = near.painted(row.min(), col.min(), row.max() + 1, (col + length).max())
        corner = rasterio.Affine.translation(int(col.min()), int(row.min()))
        for shape, number in rasterio.features.shapes(labels, labels > 0, transform=corner):
            parts[int(number)].append(shapely.Polygon(shape["coordinates"][0], shape["coordinates"][1:]))
    return [parts[n][0] if len(parts[n]) == 1 else shapely.MultiPolygon(parts[n]) for n in table["object"].tolist()]


def map_polygons(catalogue: Catalogue, header: Header) -> tuple[list[Any], Any]:
    """The objects as polygons in map units, and their coordinate system, which is known even if there are none."""
    polygons, crs = georeference.on_map(outlines(catalogue) or [shapely.box(0, 0, 1, 1)], header)
    return polygons[: len(catalogue)], crs


@contextmanager
def object_writer(
    output: PathLike, header: Header, shape: tuple[int, int], *, cog: bool, overwrite: bool
) -> Iterator[Write]:
    """Check the output now, and give a function that writes to it. The file appears when the block succeeds."""
    if driver := vectors.vector_driver(output):
        most = SHAPEFILE_NAME_LENGTH if driver == "ESRI Shapefile" else None

        def write_polygons(catalogue: Catalogue, _: int) -> None:
            polygons, crs = map_polygons(catalogue, header)
            layer.write(polygons, {name[:most]: column for name, column in catalogue.table.items()}, crs)

        with vectors.polygon_output(output, LAYER, header, len(COLUMNS), overwrite=overwrite) as layer:
            yield write_polygons
    elif Path(output).suffix.lower() == ".csv":
        with (
            staged([output], header.files, overwrite=overwrite) as (path,),
            saving.reporting_failure(output),
            path.open("w", encoding="utf-8", newline="") as file,
        ):
            (table := csv.writer(file)).writerow(COLUMNS)
            yield lambda found, _: table.writerows(zip(*(found.table[name].tolist() for name in COLUMNS), strict=True))
    elif saving.raster_format(output, cog) not in (None, "png"):
        labels = saving.RasterOutput(output, (1, *shape), header.for_result("object"), "int32")
        with saving.raster_sinks([labels], cog=cog, overwrite=overwrite) as (sink,):
            assert sink is not None
            yield _Painter(sink, shape)
    else:
        raise InputError(
            f"The ending of {output} picks no format: use .gpkg, .geojson, .fgb, .shp, .csv, or .tif for labels."
        )


class _Painter:
    """Writes each tile of a label raster once no further object can reach it, and forgets the objects above."""

    def __init__(self, sink: Sink, shape: tuple[int, int]) -> None:
        self._sink, self._waiting = sink, deque(Window.covering(shape).tiles(tile_side((1, *shape))))
        self._held: list[Catalogue] = []

    def __call__(self, catalogue: Catalogue, settled: int) -> None:
        held = Catalogue.joined([*self._held, catalogue])
        while self._waiting and self._waiting[0].bottom <= settled:
            window = self._waiting.popleft()
            self._sink.write(window, held.painted(window.top, window.left, window.bottom, window.right)[None])
        if self._waiting:
            self._held = [held.take(np.unique(held.runs[held.runs[:, 1] >= self._waiting[0].top, 0]))]
