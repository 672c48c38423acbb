"""Polygons as users give them: a vector file, a GeoDataFrame, or shapely geometries."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.io.georeference import in_pixels
from fieldwise.io.labels.features import PIXELS
from fieldwise.io.readers.paths import paths_of

COLUMNS = ("zone", "band", "time", "mean", "std_error", "pixels")
# A GeoPackage keeps these names for itself.
RESERVED = ("fid", "geom")
POLYGON, COLLECTION = shapely.GeometryType.POLYGON, shapely.GeometryType.GEOMETRYCOLLECTION


@dataclass(frozen=True, eq=False)
class Zones:
    shapes: Array
    crs: Any
    attributes: dict[str, Array]
    files: tuple[str, ...]
    in_pixels: bool
    """Whether they are drawn in the image's columns and rows, as a microscope's annotations are."""

    def polygons(self, header: Header) -> tuple[Array, Array]:
        """The valid polygons in a scene's pixels, and the zone of each."""
        shapes = self.shapes.copy() if self.in_pixels else in_pixels(self.shapes, self.crs, header, "The polygons")
        broken = ~shapely.is_valid(shapes)
        shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
        parts, owners = shapely.get_parts(shapes, return_index=True)
        kept = (shapely.get_type_id(parts) == POLYGON) & ~shapely.is_empty(parts)
        return parts[kept], owners[kept]


def read_zones(polygons: Any, layer: str | None) -> Zones:
    files: tuple[str, ...] = ()
    if len(paths := paths_of(polygons)) == 1:
        from fieldwise.io.labels.vector_file import files_of, read_features

        shapes, crs, table = read_features(Path(paths[0]), layer, "layer")
        files = files_of(Path(paths[0]))
    else:
        shapes, crs = np.array(getattr(polygons, "geometry", polygons), object, ndmin=1), getattr(polygons, "crs", None)
        names = [name for name in getattr(polygons, "columns", ()) if name != polygons.geometry.name]
        table = {str(name): polygons[name].to_numpy() for name in names}
    if shapes.ndim > 1 or not shapely.is_valid_input(shapes).all() or not np.any(shapely.get_dimensions(shapes) == 2):
        raise InputError("The zones hold no polygons: give a vector file, a GeoDataFrame or shapely polygons.")
    for zone in np.flatnonzero(shapely.get_type_id(shapes) == COLLECTION):
        parts = shapely.get_parts(shapely.make_valid(shapes[zone]))
        shapes[zone] = shapely.union_all(parts[shapely.get_dimensions(parts) == 2])
    shapes = np.where(shapely.get_dimensions(shapes) == 2, shapes, shapely.Polygon())
    system = CRS.from_user_input(crs) if crs and crs is not PIXELS else None
    return Zones(shapes, system, _renamed(table), files, crs is PIXELS)


def _renamed(table: dict[str, Array]) -> dict[str, Array]:
    """An attribute whose name is taken, in any case, gets a prefix."""
    taken, renamed = {*COLUMNS, *RESERVED}, {}
    for name, column in table.items():
        while name.lower() in taken:
            name = f"zone_{name}"
        taken.add(name.lower())
        renamed[name] = column
    return renamed
