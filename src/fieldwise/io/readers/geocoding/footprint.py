"""The map grid of a product: the part of its footprint that the bounds and the DEM cover."""

import logging
from typing import Any

import numpy as np
import pyproj
import shapely
from rasterio import Affine
from rasterio.crs import CRS

from fieldwise.core.errors import InputError
from fieldwise.io.readers.bounds import checked_bounds
from fieldwise.io.readers.geocoding.geometry import Geometry
from fieldwise.io.readers.geocoding.terrain import Dem

# In degrees. Pieces this short stay straight from one projection to another.
LONGEST_EDGE = 0.02
# The geolocation grid misses peaks and valleys, which move the swath's edge by up to this many degrees.
RELIEF_MARGIN = 0.02
# A DEM that covers less than this share of what was asked for is worth a word.
COVERED = 0.9

logger = logging.getLogger("fieldwise")


def map_grid(geometry: Geometry, bounds: Any, dem: Dem | None) -> tuple[CRS, Affine, tuple[int, int]]:
    """UTM, with corners on whole multiples of the product's pixel size, so that dates line up."""
    # Longitudes run on past 180 degrees, where the product crosses it.
    middle = geometry.lon.flat[0]
    points = np.stack([_near(geometry.lon, middle), geometry.lat], axis=-1)
    area = shapely.Polygon(np.concatenate([points[0], points[:, -1], points[-1, ::-1], points[::-1, 0]]))
    where = f"lies within {' '.join(f'{side:.4f}' for side in area.bounds)}"
    area = centred = area.buffer(RELIEF_MARGIN * bool(dem))
    if bounds is not None:
        west, south, east, north = checked_bounds(bounds)
        box = shapely.union_all([shapely.box(west + turn, south, east + turn, north) for turn in (-360, 0, 360)])
        area = centred = area.intersection(box)
        if not area.area:
            raise InputError(
                f"The bounds miss the product, which {where}: give west, south, east and north in degrees."
            )
    if dem:
        asked = area
        if not (area := _covered(dem, area, middle)).area:
            what = "the bounds" if bounds is not None else f"the product, which {where}"
            raise InputError(f"The DEM does not cover {what}: give one that does, or leave it out.")
        if (share := area.area / asked.area) < COVERED:
            logger.warning(f"The DEM covers only {100 * share:.2g}% of the area, and the rest is left out.")
    code, size = _projection(*centred.centroid.coords[0]), float(geometry.spacing)
    project = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform
    x, y = np.array(project(*shapely.get_coordinates(area.segmentize(LONGEST_EDGE)).T)) / size
    left, bottom, right, top = *np.floor([x.min(), y.min()]), *np.ceil([x.max(), y.max()])
    transform = Affine(size, 0, size * left, 0, -size, size * top)
    return CRS.from_epsg(code), transform, (int(top - bottom), int(right - left))


def _near(lon: Any, middle: float) -> Any:
    return (lon - middle + 180) % 360 + middle - 180


def _covered(dem: Dem, area: Any, middle: float) -> Any:
    """The area is cut in the DEM's own pixels, since a DEM may go round the world."""

    def moved(shape: Any, function: Any, longest: float) -> Any:
        return shapely.make_valid(shapely.transform(shape.segmentize(longest), function, interleaved=False))

    def degrees(rows: Any, cols: Any) -> Any:
        lon, lat = dem.degrees(rows, cols)
        return _near(lon, middle), lat

    part = moved(area, dem.places, LONGEST_EDGE).intersection(shapely.box(0, 0, *dem.scene.shape[1:]))
    return moved(part, degrees, part.length / 64).intersection(area) if part.area else part


def _projection(lon: float, lat: float) -> int:
    """The EPSG code of the UTM zone or, beyond its latitudes, of the polar stereographic projection."""
    zone = int((lon + 180) % 360 // 6) + 1 if -80 <= lat <= 84 else 61
    return (32600 if lat >= 0 else 32700) + zone
