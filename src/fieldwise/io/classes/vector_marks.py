"""Polygons, lines and points in any coordinate system, as class numbers on a scene's grid."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import Affine
from rasterio.features import rasterize
from rasterio.transform import GCPTransformer, RPCTransformer

from fieldwise.errors import InputError, InputNotFoundError, ReadError
from fieldwise.io.classes.class_fields import read_classes
from fieldwise.io.classes.marks import Marks
from fieldwise.io.gdal import gdal_reason
from fieldwise.io.georeference import unwrapped
from fieldwise.io.grids import Placed
from fieldwise.io.staging import SHAPEFILE_PARTS
from fieldwise.results import Array, Header
from fieldwise.tiling.window import Window

# A polygon of fewer pixels than this may hold no pixel's centre, so it also marks the pixel that it lies on.
SMALL_POLYGON = 4
# Another projection bends straight edges, so a shape is cut into pieces of at most this share of its outline.
LONGEST_PIECE = 1 / 32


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
        shapes, crs, table = _read(features, layer, "validation-layer" if role == "validation" else "layer")
        parts = SHAPEFILE_PARTS if Path(features).suffix.lower() == ".shp" else ()
        files = tuple(str(Path(features).absolute().with_suffix(end)) for end in (Path(features).suffix, *parts))
    else:
        shapes, crs = np.asarray(features.geometry), features.crs
        columns = (name for name in features.columns if name != features.geometry.name)
        table = {str(name): features[name].to_numpy(object, na_value=None) for name in columns}
    classes = read_classes(table, field, title)
    # Twice, for a collection that holds multipolygons.
    shapes, owners = shapely.get_parts(shapes, return_index=True)
    shapes, within = shapely.get_parts(shapes, return_index=True)
    numbers = classes.numbers[owners[within]]
    shapes, numbers = (values[(numbers > 0) & ~shapely.is_empty(shapes)] for values in (shapes, numbers))
    if not len(shapes):
        raise InputError(f"{title} holds no feature with both a shape and a class: draw some, and fill in the field.")
    with np.errstate(invalid="ignore"):
        shapes = _in_pixels(shapes, crs, scene.header, title)
    shapes, numbers = (values[np.isfinite(shapely.bounds(shapes)).all(axis=1)] for values in (shapes, numbers))
    small = (shapely.get_dimensions(shapes) == 2) & (shapely.area(shapes) < SMALL_POLYGON)
    shapes, numbers = np.append(shapes, shapely.point_on_surface(shapes[small])), np.append(numbers, numbers[small])
    return Marks(title, Shapes(shapes, numbers, scene.shape), classes.names, {}, files, classes.own_numbers)


def _read(path: str, layer: str | None, option: str) -> tuple[Array, Any, dict[str, Array]]:
    if not Path(path).exists():
        raise InputNotFoundError(f"{path} does not exist: check the name and the folder.")
    try:
        with warnings.catch_warnings(action="ignore"):  # of heights, measures and repeated ids, none of which is used
            layers = [name for name, kind in pyogrio.list_layers(path) if kind]
            if not layers:
                raise InputError(f"{path} holds no shapes: save its points or polygons as a GeoPackage.")
            if layer not in layers and (layer is not None or len(layers) > 1):
                problem = "holds several layers" if layer is None else f"has no layer {layer!r}"
                raise InputError(f"{path} {problem}: set its layer (--{option}) to one of {', '.join(layers)}.")
            about, _, shapes, columns = pyogrio.raw.read(path, layer or layers[0], force_2d=True)
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise ReadError(f"Cannot read {path} ({gdal_reason(error)}): check that it is a whole vector file.") from error
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    # Editors leave features without a shape. But GDAL also gives none for one in a text file that it cannot parse.
    unparsed = "json" in Path(path).suffix.lower() and shapely.is_missing(shapes).any()
    if unparsed or not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise ReadError(f"{path} has a feature whose coordinates are missing or not numbers: repair it or remove it.")
    return shapes, about["crs"], dict(zip(about["fields"], columns, strict=True))


def _in_pixels(shapes: Array, crs: Any, header: Header, title: str) -> Array:
    """Shapes without a coordinate system are in the scene's own, and those on a plain picture in its pixels."""
    if header.transform is None and len(header.gcps) < 3 and not header.rpcs:
        # QGIS hangs a plain picture below the x axis.
        below = shapely.total_bounds(shapes)[1::2].sum() < 0
        return np.asarray(shapely.transform(shapes, lambda points: points * (1, -1 if below else 1)))
    by_rpcs = header.transform is None and len(header.gcps) < 3
    target = "EPSG:4326" if by_rpcs else header.crs
    steps: list[Callable[[Array, Array], Any]] = []
    # GeoJSON that names no system is said to be in degrees, whatever its numbers.
    if crs and target and not (pyproj.CRS(crs).is_geographic and abs(shapely.total_bounds(shapes)[1::2]).max() > 90):
        try:
            steps.append(pyproj.Transformer.from_crs(crs, target, always_xy=True).transform)
        except pyproj.exceptions.ProjError:
            raise InputError(f"{title} cannot be brought to the image's coordinate system: save it in that.") from None
    if target and pyproj.CRS(target).is_geographic:
        near = header.rpcs.long_off if by_rpcs else header.transform.c if header.transform else unwrapped(header)[0].x
        # A grid starts at its western edge, and may go all the way round.
        west = near - (1 if header.transform and header.transform.a > 0 else 180)
        steps.append(lambda x, y: ((x - west) % 360 + west, y))
    steps.append(lambda x, y: _to_grid(x, y, header))
    pieces = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) * LONGEST_PIECE, 1e-9))
    points = shapely.get_coordinates(pieces).T
    for step in steps:
        points = np.array(step(*points))
    owners = shapely.get_coordinates(pieces, return_index=True)[1]
    placed = np.bincount(owners, ~np.isfinite(points).all(axis=0), len(pieces)) == 0
    pieces[placed] = shapely.set_coordinates(pieces[placed], points.T[placed[owners]])
    pieces[~placed] = None
    return np.asarray(pieces)


def _to_grid(x: Array, y: Array, header: Header) -> Any:
    if header.transform is not None:
        return (np.reshape(~header.transform, (3, 3)) @ [x, y, np.ones_like(x)])[:2]
    by_points = len(header.gcps) >= 3
    heights = np.full(len(x), 0 if by_points else header.rpcs.height_off)
    with (
        GCPTransformer(unwrapped(header), tps=True) if by_points else RPCTransformer(header.rpcs) as transformer,
        warnings.catch_warnings(action="ignore"),
    ):
        return transformer.rowcol(x, y, heights, op=np.positive)[::-1]
