"""Objects placed on the map, as points and as polygons."""

from collections import defaultdict
from typing import Any

import numpy as np
import rasterio.features
import shapely

from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.io import georeference
from fieldwise.tasks.objects.catalogue import Catalogue

# Objects are traced together in squares of this side.
TRACING_SIDE = 512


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
