"""From pixels to map coordinates, by a grid, by control points or by RPCs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from fieldwise.results import Array, Header

# Control points and RPCs bend straight lines, so edges are cut into pieces of at most this many pixels.
LONGEST_PIECE = 24
# A world-wide equal-area projection, in metres.
EQUAL_AREA = "EPSG:6933"


def on_map(outlines: list[Any], header: Header) -> tuple[list[Any], Any]:
    """Polygons in pixels as polygons in map units, and their coordinate system."""
    if header.transform is not None:
        matrix = np.reshape(header.transform, (3, 3))
        # Term by term, since a matrix product may round one vertex differently in two polygons.
        placed = shapely.transform(
            outlines, lambda p: p[:, :1] * matrix[:2, 0] + p[:, 1:] * matrix[:2, 1] + matrix[:2, 2]
        )
        return list(shapely.orient_polygons(placed)), header.crs
    if len(header.gcps) < 3 and not header.rpcs:
        return outlines, None
    from rasterio.crs import CRS
    from rasterio.transform import GCPTransformer, RPCTransformer

    if len(header.gcps) >= 3:
        # A thin-plate spline passes through every point; GDAL's default polynomial misses Sentinel-1's by many pixels.
        transformer, crs, height = GCPTransformer(_unwrapped(header), tps=True), header.crs, 0.0
    else:
        transformer, crs, height = RPCTransformer(header.rpcs), CRS.from_epsg(4326), header.rpcs.height_off
    with transformer:
        return _bent(outlines, lambda p: transformer.xy(p[:, 1], p[:, 0], np.full(len(p), height), offset="ul")), crs


def areas(polygons: list[Any], crs: Any) -> Array:
    """In square metres if the coordinate system is known, and otherwise in the polygons' own units."""
    if crs and crs.is_geographic:
        from rasterio import warp

        def project(points: Array) -> Array:
            # Area does not depend on longitude, and so the antimeridian is kept out of the way.
            return np.transpose(
                warp.transform(
                    crs,
                    EQUAL_AREA,
                    points[:, 0] - (points[:, 0].min() + points[:, 0].max()) / 2,
                    points[:, 1].clip(-90, 90),
                )
            )

        polygons = shapely.transform(polygons, project)
    return np.asarray(shapely.area(polygons) * (crs.linear_units_factor[1] ** 2 if crs and crs.is_projected else 1))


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
