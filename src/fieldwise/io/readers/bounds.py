"""An area of interest in degrees, as a window of a scene."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.warp import transform_bounds

from fieldwise.core.errors import InputError
from fieldwise.core.window import Window
from fieldwise.io import georeference
from fieldwise.io.grids import GRID_TOLERANCE, Placed
from fieldwise.io.readers import cf

WGS84 = CRS.from_epsg(4326)


def checked_bounds(bounds: Any) -> tuple[float, float, float, float]:
    """West, south, east and north. Across the antimeridian, east comes back above 180."""
    if np.iterable(bounds) and len(sides := list(bounds)) == 4 and all(isinstance(side, Real) for side in sides):
        west, south, east, north = map(float, sides)
        if -90 <= south < north <= 90 and -180 <= west <= 360 and -180 <= east <= 360 and west != east:
            return west, south, east + 360 * (east < west), north
    raise InputError(f"bounds must be west, south, east and north in degrees, as in 4.2 50.7 4.5 51, not {bounds!r}.")


def bounds_window(scene: Placed, bounds: Any) -> Window:
    """The smallest window that holds all of the scene within the bounds."""
    (west, south, east, north), header, whole = checked_bounds(bounds), scene.header, Window.covering(scene.shape)
    if header.plane and not header.crs and cf.degrees(header.plane[1].get(header.plane[0][1], header.plane[1])):
        header = replace(header, crs=WGS84)
    (outline,), crs = georeference.on_map([shapely.box(0, 0, whole.right, whole.bottom)], header)
    if not (crs and (crs.is_geographic or crs.is_projected)):
        raise InputError("bounds are in degrees, and the image is not on a map: leave them out, or crop it first.")
    covered = list(outline.bounds if crs.is_geographic else transform_bounds(crs, WGS84, *outline.bounds))
    # The corners of a geostationary disc are in space.
    covered = covered if np.isfinite(covered).all() else [-180, -90, 180, 90]
    covered[2] += 360 * (covered[2] < covered[0])
    # A projection holds only near its scene, so the bounds are cut to that first.
    boxes = [shapely.box(west + turn, south, east + turn, north) for turn in (-360, 0, 360)]
    pieces = shapely.intersection(boxes, shapely.box(*covered))
    pieces = pieces[shapely.area(pieces) > 0]
    if crs.is_geographic and header.transform:
        matrix = np.reshape(~header.transform, (3, 3))
        pieces = shapely.transform(pieces, lambda points: points @ matrix[:2, :2].T + matrix[:2, 2])
    elif len(pieces):
        pieces = georeference.in_pixels(pieces, WGS84, header, "The area")
    inside = shapely.intersection(shapely.make_valid(pieces), shapely.box(0, 0, whole.right, whole.bottom))
    if np.any(shapely.area(inside) > 0):
        left, top, right, bottom = shapely.total_bounds(inside)
        top, left = (int(start + GRID_TOLERANCE) for start in (top, left))
        bottom, right = (int(np.ceil(stop - GRID_TOLERANCE)) for stop in (bottom, right))
        if window := whole.overlap(Window(top, left, max(bottom, top + 1), max(right, left + 1))):
            return window
    raise InputError(
        f"The bounds miss the scene, which lies within {' '.join(f'{side:.4f}' for side in covered)}: "
        "give west, south, east and north in degrees."
    )
