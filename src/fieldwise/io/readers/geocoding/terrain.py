"""A digital elevation model (DEM), as heights above the ellipsoid, and what its relief hides from a radar."""

from functools import cache
from importlib.resources import files

import numpy as np
import pyproj

from fieldwise.core.errors import InputError
from fieldwise.core.interpolation import bilinear, cubic, nearest
from fieldwise.core.masks import from_nearest
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.geocoding.lattice import Lattice
from fieldwise.io.readers.scene import Scene

# No ground lies outside these metres, so such a value marks a void.
LOWEST, HIGHEST = -1000, 9000
# A spline feels a pixel this far away by less than a ten-thousandth.
SPLINE_MARGIN = 8
MAX_READ_SIDE = 2048
METRES_PER_DEGREE = 111_000


class Dem:
    """One much finer than `spacing` metres is averaged down to about that."""

    def __init__(self, scene: Scene, spacing: float) -> None:
        header = scene.header
        if scene.shape[0] != 1 or not (header.crs and header.transform):
            raise InputError("The DEM must be one band of heights on a map grid: give a GeoTIFF, or a VRT of tiles.")
        crs = pyproj.CRS.from_wkt(header.crs.to_wkt(version="WKT2_2019"))
        self.scene, self._crs = scene, crs.to_2d()
        vertical = crs.axis_info[2:]
        self._metres = vertical[0].unit_conversion_factor if vertical else 1.0
        # Nearly every DEM is above the sea. Only a three-dimensional system says that it is above the ellipsoid.
        self._above_geoid = crs.is_compound or not vertical
        unit = METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
        self._factor = max(int(spacing / (unit * np.hypot(header.transform.b, header.transform.e))), 1)
        self._from_degrees = pyproj.Transformer.from_crs(4326, self._crs, always_xy=True)

    def places(self, lon: Array, lat: Array) -> tuple[Array, Array]:
        """Rows and columns, whole at the corner of a pixel."""
        (x, y), transform = self._from_degrees.transform(lon, lat), self.scene.header.transform
        if self._crs.is_geographic:
            middle = transform.c + transform.a * self.scene.shape[2] / 2
            x = (x - middle + 180) % 360 + middle - 180
        cols, rows = ~transform * (np.nan_to_num(x, posinf=-1e9), np.nan_to_num(y, posinf=-1e9))
        return rows, cols

    def degrees(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        x, y = self.scene.header.transform * (cols, rows)
        return self._from_degrees.transform(x, y, direction="INVERSE")

    def heights(self, lattice: Lattice) -> tuple[Array, Array]:
        """At each pixel of the lattice's window, with nothing missing; and whether the DEM has a value there."""
        rows, cols = (each / self._factor - 0.5 for each in self.places(lattice.lon, lattice.lat))
        whole = Window(0, 0, *(length // self._factor for length in self.scene.shape[1:]))
        window = around(rows, cols, SPLINE_MARGIN).overlap(whole) or Window(0, 0, 1, 1)
        rows, cols = lattice.spread(rows - window.top, float), lattice.spread(cols - window.left, float)
        stored = self._read(window)
        known = (stored > LOWEST) & (stored < HIGHEST)
        if known.all():
            inside = (rows >= -0.5) & (rows < len(known) - 0.5) & (cols >= -0.5) & (cols < known.shape[1] - 0.5)
        else:
            inside = nearest(known[None].astype(np.float32), rows, cols)[0] == 1
            stored = from_nearest(stored, known) if known.any() else np.zeros_like(stored)
        heights = cubic(stored, rows, cols)
        if self._above_geoid:
            heights += lattice.spread(geoid(lattice.lon, lattice.lat))
        return heights, inside

    def _read(self, window: Window) -> Array:
        factor, out = self._factor, np.empty(window.shape, np.float32)
        for part in window.tiles(max(MAX_READ_SIDE // factor, 1)):
            fine = self._metres * self.scene.read(Window(*(factor * side for side in part.box)))[0]
            fine[(fine < LOWEST) | (fine > HIGHEST)] = np.nan
            out[part.within(window).index] = fine.reshape(part.shape[0], factor, -1, factor).mean(axis=(1, 3))
        return out


def around(rows: Array, cols: Array, margin: int) -> Window:
    """The window that holds these places, and a margin."""
    top, left = (int(np.floor(each.min())) - margin for each in (rows, cols))
    return Window(top, left, *(int(np.ceil(each.max())) + margin + 1 for each in (rows, cols)))


def geoid(lon: Array, lat: Array) -> Array:
    """The metres of EGM96 above the ellipsoid. Without its grid files, PROJ would silently take them as zero."""
    rows, cols = (2 * degrees.astype(np.float32) for degrees in (lat + 90, (lon + 180) % 360))
    return np.asarray(bilinear(_undulations(), rows, cols)[0])


@cache
def _undulations() -> Array:
    with files(__package__).joinpath("egm96.npz").open("rb") as file:
        return np.asarray(np.load(file)["steps"].cumsum(axis=1)[None] / 10, np.float32)


def obscured(heights: Array, pixels: Array, incidence: Array, step: float) -> Array:
    """Layover and shadow along rows that run away from the radar, in steps of so many metres.

    Layover is where several places share a range, and shadow is where nearer ground rises above the line of sight.
    """
    sight = heights + np.cumsum(step / np.tan(incidence), axis=1)
    beyond = np.minimum.accumulate(pixels[:, ::-1], axis=1)[:, ::-1]
    layover = np.maximum.accumulate(pixels, axis=1) > beyond
    return np.asarray(layover | (sight < np.maximum.accumulate(sight, axis=1)))
