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
    """Each centre's `x` and `y` on the map, and the object's area, length and width on the ground."""
    row, col = catalogue.table["row"], catalogue.table["col"]
    squares, crs = georeference.on_map(list(shapely.box(col, row, col + 1, row + 1)), header)
    x, y = shapely.get_coordinates(shapely.centroid(squares)).T
    areas = georeference.areas(squares, crs)
    columns = {"x": x, "y": y, "area": catalogue.table["pixels"] * areas}
    if not (crs and (crs.is_geographic or crs.is_projected)):
        return columns
    # A pixel's sides on the map give its shape on the ground, and its true area gives the scale.
    corners = shapely.multipoints(np.column_stack([col, row])[:, None] + [(0, 0), (0, 1), (1, 0)])
    points = shapely.get_coordinates(georeference.on_map(list(corners), header)[0]).reshape(-1, 3, 2)
    sides = points[:, 1:] - points[:, :1]
    sides[..., 0] *= np.cos(np.radians(y))[:, None] if crs.is_geographic else 1
    sides *= np.sqrt(areas / np.abs(np.linalg.det(sides)))[:, None, None]
    for name, turn in (("length", 0), ("width", 90)):
        angle = np.radians(catalogue.table["angle"] + turn)[:, None]
        step = np.sin(angle) * sides[:, 1] - np.cos(angle) * sides[:, 0]
        columns[f"{name}_m"] = catalogue.table[name] * np.linalg.norm(step, axis=1)
    return columns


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
