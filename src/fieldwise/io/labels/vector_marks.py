"""Polygons, lines and points in any coordinate system, as class numbers on a scene's grid."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.georeference import in_pixels
from fieldwise.io.grids import Placed
from fieldwise.io.labels.class_fields import read_classes, read_colours
from fieldwise.io.labels.features import PIXELS
from fieldwise.io.labels.marks import Marks
from fieldwise.io.labels.vector_file import files_of, read_features

# A polygon of fewer pixels than this may hold no pixel's centre, so it also marks the pixel that it lies on.
SMALL_POLYGON = 4


class Shapes:
    """A source that marks the pixels whose centres a polygon holds. Where two classes claim one, neither gets it."""

    dtype = np.dtype(np.float64)
    lazy = None

    def __init__(self, shapes: Array, numbers: Array, shape: tuple[int, int, int]) -> None:
        order = np.argsort(numbers)
        self._shapes, self._numbers, self.shape = shapes[order], numbers[order], (1, *shape[1:])
        self._index = shapely.STRtree(self._shapes)

    def read(self, window: Window) -> Array:
        near = np.sort(self._index.query(shapely.box(window.left, window.top, window.right, window.bottom)))
        if not len(near):
            return np.zeros((1, *window.shape), np.float32)
        pairs = list(zip(map(shapely.geometry.mapping, self._shapes[near]), self._numbers[near], strict=True))
        corner = Affine.translation(window.left, window.top)
        highest, lowest = (rasterize(pairs[::way], window.shape, transform=corner, dtype="int32") for way in (1, -1))
        return np.where(highest == lowest, highest, 0.0)[None]


def vector_marks(features: Any, title: str, scene: Placed, field: str | None, layer: str | None, role: str) -> Marks:
    """`features` is a path or a GeoDataFrame."""
    files: tuple[str, ...] = ()
    if isinstance(features, str):
        option = "validation-layer" if role == "validation" else "layer"
        shapes, crs, table = read_features(Path(features), layer, option)
        files = files_of(Path(features))
    else:
        shapes, crs = np.asarray(features.geometry), features.crs
        columns = (name for name in features.columns if name != features.geometry.name)
        table = {str(name): features[name].to_numpy(object, na_value=None) for name in columns}
    if role == "mask":  # Every feature counts, whatever its fields.
        table, field = {"class": np.ones(len(shapes), int)}, "class"
    classes = read_classes(table, field, title)
    colours = read_colours(table, classes.numbers)
    # Twice, for a collection that holds multipolygons.
    shapes, owners = shapely.get_parts(shapes, return_index=True)
    shapes, within = shapely.get_parts(shapes, return_index=True)
    numbers = classes.numbers[owners[within]]
    shapes, numbers = (values[(numbers > 0) & ~shapely.is_empty(shapes)] for values in (shapes, numbers))
    if not len(shapes):
        raise InputError(f"{title} holds no feature with both a shape and a class: draw some, and fill in the field.")
    with np.errstate(invalid="ignore"):
        shapes = shapes if crs is PIXELS else in_pixels(shapes, crs, scene.header, title)
    shapes, numbers = (values[np.isfinite(shapely.bounds(shapes)).all(axis=1)] for values in (shapes, numbers))
    small = (shapely.get_dimensions(shapes) == 2) & (shapely.area(shapes) < SMALL_POLYGON)
    shapes, numbers = np.append(shapes, shapely.point_on_surface(shapes[small])), np.append(numbers, numbers[small])
    return Marks(title, Shapes(shapes, numbers, scene.shape), classes.names, colours, files, classes.own_numbers)
