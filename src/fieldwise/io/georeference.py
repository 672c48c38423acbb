"""Between pixels and map coordinates, by a grid, by control points or by RPCs."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import shapely

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array

# Control points and RPCs bend straight lines, so edges are cut into pieces of at most this many pixels.
LONGEST_PIECE = 24
# Another projection bends them too, so a shape on the map is cut into pieces of at most this share of its outline.
LONGEST_SHARE = 1 / 32
# No sound geometry makes one pixel this many times the size of another.
MAX_STRETCH = 50
# UTM and national grids are truer than this, so their areas are the map's own, as any GIS gives them.
MAX_AREA_DISTORTION = 0.01
# An edge is straight on its map, and pieces of it of so many metres are nearly geodesics.
LONGEST_ARC, METRES_PER_DEGREE = 11_000, 110_000


def on_map(outlines: list[Any], header: Header) -> tuple[list[Any], Any]:
    """Polygons in pixels as polygons in map units, and their coordinate system."""
    if header.transform is not None:
        matrix = np.reshape(header.transform, (3, 3))
        # Term by term, since a matrix product may round one vertex differently in two polygons.
        placed = shapely.transform(
            outlines, lambda p: p[:, :1] * matrix[:2, 0] + p[:, 1:] * matrix[:2, 1] + matrix[:2, 2]
        )
        return list(shapely.orient_polygons(placed)), header.crs
    crs, height, makers = _bending(header)
    if not makers:
        return outlines, None
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import RasterioError

    for make in makers:
        with suppress(CPLE_BaseError, RasterioError, shapely.GEOSException), make() as transformer:
            polygons = _bent(outlines, partial(_placed, transformer, height))
            stretch = shapely.area(polygons) / shapely.area(outlines)
            if shapely.is_valid(polygons).all() and 0 < stretch.max() < MAX_STRETCH * stretch.min():
                return polygons, crs
    raise InputError(
        "The scene's control points or RPCs fold it over: correct them, or warp the scene to a grid first."
    )


def lines_on_map(lines: Array, header: Header) -> tuple[Any, Any]:
    """Likewise for lines, which have no neighbours to keep in step with."""
    crs, height, makers = _bending(header)
    if header.transform is not None or not makers:
        return on_map(list(lines), header)
    with makers[0]() as transformer:
        pieces = shapely.segmentize(lines, LONGEST_PIECE)
        return shapely.transform(pieces, lambda points: np.transpose(_placed(transformer, height, points))), crs


def in_pixels(shapes: Array, crs: Any, header: Header, title: str) -> Array:
    """Shapes without a coordinate system are in the scene's own, and those on a plain picture in its pixels."""
    import pyproj

    grid, (target, height, makers) = header.transform, _bending(header)
    if grid is None and not makers:
        # QGIS hangs a plain picture below the x axis.
        below = shapely.total_bounds(shapes)[1::2].sum() < 0
        return np.asarray(shapely.transform(shapes, lambda points: points * (1, -1 if below else 1)))
    pieces = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) * LONGEST_SHARE, 1e-9))
    points, owners = shapely.get_coordinates(pieces, return_index=True)
    x, y = points.T
    # GeoJSON that names no system is said to be in degrees, whatever its numbers.
    if crs and target and not (pyproj.CRS(crs).is_geographic and abs(y).max() > 90):
        try:
            x, y = pyproj.Transformer.from_crs(crs, target, always_xy=True).transform(x, y)
        except pyproj.exceptions.ProjError:
            raise InputError(f"{title} cannot be brought to the image's coordinate system: save it in that.") from None
    if target and target.is_geographic:
        near = grid.c if grid else _unwrapped(header)[0].x if len(header.gcps) >= 3 else header.rpcs.long_off
        # A grid starts at its western edge, and may go all the way round.
        west = near - (1 if grid and grid.a > 0 else 180)
        x = (x - west) % 360 + west
    if grid:
        points = (np.reshape(~grid, (3, 3)) @ [x, y, np.ones_like(x)])[:2].T
    else:
        with makers[0]() as transformer, ignoring():
            points = np.transpose(transformer.rowcol(x, y, np.full(len(x), height), op=np.positive)[::-1])
    placed = np.bincount(owners, ~np.isfinite(points).all(axis=1), len(pieces)) == 0
    pieces[placed] = shapely.set_coordinates(pieces[placed], points[placed[owners]])
    pieces[~placed] = None
    return np.asarray(pieces)


def _bending(header: Header) -> tuple[Any, float, list[Callable[[], Any]]]:
    """The coordinate system, the ground's height and, for a scene with no grid, its transformers, the best first."""
    if header.transform is not None or (len(header.gcps) < 3 and not header.rpcs):
        return header.crs, 0, []
    from rasterio.crs import CRS
    from rasterio.transform import GCPTransformer, RPCTransformer

    if len(header.gcps) < 3:
        return CRS.from_epsg(4326), header.rpcs.height_off, [partial(RPCTransformer, header.rpcs)]
    # A thin-plate spline passes through every point, which GDAL's polynomial misses by many pixels on Sentinel-1.
    # But it folds where points disagree, and then the polynomial serves.
    return header.crs, 0.0, [partial(GCPTransformer, _unwrapped(header), tps=spline) for spline in (True, False)]


def _placed(transformer: Any, height: float, points: Array) -> Any:
    with ignoring():
        return np.nan_to_num(
            transformer.xy(points[:, 1], points[:, 0], np.full(len(points), height), offset="ul"), posinf=0, neginf=0
        )


def areas(polygons: list[Any], crs: Any) -> Array:
    """Square metres on the ground; without a coordinate system on the globe, the polygons' own units."""
    flat = np.asarray(shapely.area(polygons), float)
    if not (crs and (crs.is_geographic or crs.is_projected) and len(flat)):
        return flat
    import pyproj

    system, shapes = pyproj.CRS.from_wkt(crs.to_wkt()), np.array(polygons, object)
    curved = np.ones(len(flat), bool)
    if crs.is_projected:
        flat *= crs.linear_units_factor[1] ** 2
        projection, bounds = pyproj.Proj(system), shapely.bounds(shapes)
        scales = projection.get_factors(*projection(bounds[:, ::2], bounds[:, 1::2], inverse=True)).areal_scale
        curved = np.any(np.abs(np.asarray(scales) - 1) > MAX_AREA_DISTORTION, axis=1) & np.isfinite(scales).all(axis=1)
        pieces = shapely.segmentize(shapes[curved], LONGEST_ARC / crs.linear_units_factor[1])
        shapes = shapely.transform(pieces, partial(projection, inverse=True), interleaved=False)
    else:
        shapes = shapely.segmentize(shapes, LONGEST_ARC / METRES_PER_DEGREE)
    if curved.any() and (ellipsoid := system.get_geod()):
        flat[curved] = [abs(ellipsoid.geometry_area_perimeter(shape)[0]) for shape in shapes]
    return flat


def _unwrapped(header: Header) -> list[Any]:
    """Control points whose longitudes run on past 180 degrees, where they cross it."""
    from rasterio.control import GroundControlPoint

    longitudes = np.array([point.x for point in header.gcps])
    if header.crs and header.crs.is_geographic and np.ptp(longitudes % 360) < min(np.ptp(longitudes) - 1, 90):
        longitudes %= 360
    return [GroundControlPoint(p.row, p.col, x, p.y, p.z) for p, x in zip(header.gcps, longitudes, strict=True)]


def _bent(outlines: list[Any], transform: Callable[[Array], Any]) -> list[Any]:
    """Cut each edge at the same points in both of its polygons, and transform each distinct point once."""
    kind, points, (rings, *nesting) = shapely.to_ragged_array(outlines)
    following = np.roll(points, -1, axis=0)
    counts = np.maximum(np.ceil(np.hypot(*(following - points).T) / LONGEST_PIECE).astype(int), 1)
    counts[rings[1:] - 1] = 1
    starts = np.concatenate([[0], np.cumsum(counts)])
    edge = np.repeat(np.arange(len(points)), counts)
    done, total = (np.arange(len(edge)) - starts[edge])[:, None], counts[edge, None]
    # This sum is the same from either end.
    cuts = np.where(done > 0, (points[edge] * (total - done) + following[edge] * done) / total, points[edge])
    distinct, place = np.unique(cuts @ (1, 1j), return_inverse=True)
    placed = np.transpose(transform(np.column_stack([distinct.real, distinct.imag])))[place]
    polygons = shapely.orient_polygons(shapely.from_ragged_array(kind, placed, (starts[rings], *nesting)))
    return [
        new.geoms[0] if new.geom_type != old.geom_type else new for new, old in zip(polygons, outlines, strict=True)
    ]
