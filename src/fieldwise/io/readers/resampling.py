"""Scenes on different map grids, brought to one."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio import Affine

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.names import redacted
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.grids import GRID_TOLERANCE, grid_difference, shifted
from fieldwise.io.readers.fill_values import among
from fieldwise.io.readers.footprint import BLACK, WHITE
from fieldwise.io.readers.scene import Scene, View

# A change of projection is computed at every so many pixels, and is linear between them to far below a pixel.
LATTICE_STEP = 16
# A much finer scene is read in pieces of at most this many values.
MAX_READ_VALUES = 2**24
EDGE_POINTS = 21
LOBES = 3

logger = logging.getLogger("fieldwise")


class Resampled(View):
    """Each pixel takes the nearest one's value. Interpolation would change the noise's distribution, and mix phases."""

    def __init__(self, scene: Scene, grid: Header, shape: tuple[int, int]) -> None:
        header = replace(scene.header, crs=grid.crs, transform=grid.transform, plane=None, bottom_up=False, rpcs=None)
        super().__init__(scene, (scene.shape[0], *shape), header)

    def read(self, window: Window) -> Array:
        rows, cols = self._nearest(window)
        inside = (rows >= 0) & (rows < self.scene.shape[1]) & (cols >= 0) & (cols < self.scene.shape[2])
        values = np.full((self.shape[0], *window.shape), np.nan, self.dtype)
        if not inside.any():
            return values
        rows, cols = (np.broadcast_to(places, inside.shape)[inside].astype(int) for places in (rows, cols))
        box = Window(int(rows.min()), int(cols.min()), int(rows.max()) + 1, int(cols.max()) + 1)
        if self.shape[0] * np.prod(box.shape) > MAX_READ_VALUES and max(window.shape) > 1:
            for part in window.tiles((max(window.shape) + 1) // 2):
                values[part.within(window).index] = self.read(part)
        else:
            flat = (rows - box.top) * box.shape[1] + cols - box.left
            for band, stored in zip(values, self.scene.read(box), strict=True):
                band[inside] = stored.take(flat)
        return values

    def _nearest(self, window: Window) -> list[Array]:
        rows, cols = (np.arange(*span) for span in window.span)
        if not _reprojected(self.header, self.scene.header):
            places = _moved(rows[:, None] + 0.5, cols + 0.5, self.header, self.scene.header)
        else:
            # Anchored to the scene, so that no value depends on the window.
            knots = [np.arange(axis[0] // LATTICE_STEP, axis[-1] // LATTICE_STEP + 2) for axis in (rows, cols)]
            lattice = np.meshgrid(*(LATTICE_STEP * axis + 0.5 for axis in knots), indexing="ij")
            places = _moved(lattice[0], lattice[1], self.header, self.scene.header)
            places = [_stretched(_stretched(each, rows).T, cols).T for each in places]
        # Where a centre falls on an edge, rounding must not choose the side.
        return [np.floor(each + 1e-6) for each in places]


class Upsampled(Resampled):
    """A coarse band by Lanczos interpolation, which keeps the noise's variance. Repeated pixels would hide the noise.

    Beside missing pixels and fill, it is the nearest one's value.
    """

    def read(self, window: Window) -> Array:
        rows, cols = (np.arange(*span) + 0.5 for span in window.span)
        places = _moved(rows, cols, self.header, self.scene.header)
        (down, row_weights), (across, col_weights) = map(_lanczos, places, self.scene.shape[1:])
        box = Window(int(down.min()), int(across.min()), int(down.max()) + 1, int(across.max()) + 1)
        values = self.scene.read(box)
        values[(values == BLACK) | (values == WHITE) | among(values) | np.isinf(values)] = np.nan
        values = np.einsum("brtc,rt->brc", values[:, down - box.top], row_weights.astype(self.dtype))
        values = np.einsum("brct,ct->brc", values[:, :, across - box.left], col_weights.astype(self.dtype))
        gaps = np.isnan(values)
        return np.ascontiguousarray(np.where(gaps, super().read(window), values) if gaps.any() else values)


def _lanczos(places: Array, size: int) -> tuple[Array, Array]:
    """For each place along an axis, the pixels that it is made of and their weights."""
    taps = np.floor(places - 0.5).astype(int)[:, None] + np.arange(1 - LOBES, 1 + LOBES)
    distances = taps + 0.5 - places[:, None]
    weights = np.sinc(distances) * np.sinc(distances / LOBES)
    return taps.clip(0, size - 1), weights / weights.sum(axis=1, keepdims=True)


def _stretched(knots: Array, pixels: Array) -> Array:
    before, past = np.divmod(pixels, LATTICE_STEP)
    before, share = before - before[0], past[:, None] / LATTICE_STEP
    return np.asarray(knots[before] * (1 - share) + knots[before + 1] * share)


def _reprojected(one: Header, other: Header) -> bool:
    return bool(one.crs and other.crs and one.crs != other.crs)


def _moved(rows: Array, cols: Array, source: Header, target: Header) -> list[Array]:
    """From places in one grid's pixels to those in another's. NaN where its projection does not reach."""
    x, y = _applied(source.transform, cols, rows)
    if _reprojected(source, target):
        import pyproj

        x, y = pyproj.Transformer.from_crs(source.crs, target.crs, always_xy=True).transform(x, y)
        x, y = (np.where(np.isfinite(each), each, np.nan) for each in (x, y))
        if target.crs.is_geographic:  # A grid may run past 180 degrees.
            x = np.where(x < target.transform.c - 180, x + 360, x)
    return _applied(~target.transform, x, y)[::-1]


def _applied(transform: Affine, x: Array, y: Array) -> list[Array]:
    """Without a rotation, a row and a column of places stay so."""
    a, b, c, d, e, f = transform[:6]
    return [a * x + c + (b * y if b else 0), e * y + f + (d * x if d else 0)]


def _footprint(scene: Scene, grid: Header) -> Array:
    """Top, left, bottom and right, in the pixels of a grid."""
    rows, cols = np.meshgrid(*(np.linspace(0, size, EDGE_POINTS) for size in scene.shape[1:]))
    places = np.reshape(_moved(rows, cols, scene.header, grid), (2, -1))
    starts, stops = np.fmin.reduce(places, axis=1) + GRID_TOLERANCE, np.fmax.reduce(places, axis=1) - GRID_TOLERANCE
    return np.nan_to_num([*np.floor(starts), *np.ceil(stops)]).astype(int)


def _meet(one: Array, other: Array) -> Array:
    return np.asarray(np.all(np.maximum(one[..., :2], other[..., :2]) < np.minimum(one[..., 2:], other[..., 2:]), -1))


def _tell(name: str, first: str, difference: str) -> None:
    logger.warning(redacted(f"{name} differs from {first} in {difference}, and is resampled to its grid."))


def _refuse_unknown_system(scene: Scene, first: Scene, name: str, first_name: str) -> None:
    if bool(scene.header.crs) != bool(first.header.crs):
        raise InputError(f"Only one of {first_name} and {name} names its coordinate system: set it on both.")


def on_grid_of(first: Scene, scene: Scene, first_name: str, name: str) -> Scene:
    if not (difference := grid_difference(first, scene)):
        return scene
    _refuse_unknown_system(scene, first, name, first_name)
    if not _meet(_footprint(first, scene.header), np.array([0, 0, *scene.shape[1:]])):
        raise InputError(f"{first_name} and {name} do not overlap on the ground: give the scenes of one place.")
    _tell(name.capitalize(), first_name.lower(), difference)
    return Resampled(scene, first.header, first.shape[1:])


def on_finest_grid(bands: Sequence[Scene], names: Sequence[str]) -> Sequence[Scene]:
    """Bands that do not cover one area, to within a pixel of the coarser, are left for their grids to be compared."""
    finest = min(bands, key=lambda band: abs(band.header.transform.determinant))
    whole, moved = np.array([0, 0, *finest.shape[1:]]), []
    for band, name in zip(bands, names, strict=True):
        ratio = np.sqrt(abs(band.header.transform.determinant / finest.header.transform.determinant))
        if band.header.crs == finest.header.crs and ratio > 1 + GRID_TOLERANCE:
            moved += [name] * bool(np.abs(_footprint(band, finest.header) - whole).max() < ratio)
    if moved:
        logger.warning(redacted(f"The coarser bands are resampled to the finest grid: {', '.join(moved)}."))
    return [
        (Upsampled if _may_interpolate(band, finest) else Resampled)(band, finest.header, finest.shape[1:])
        if name in moved
        else band
        for band, name in zip(bands, names, strict=True)
    ]


def _may_interpolate(band: Scene, finest: Scene) -> bool:
    """Not on a rotated grid, nor in speckle, where the kernel's negative lobes would give negative power."""
    rotated = any(scene.header.transform.b or scene.header.transform.d for scene in (band, finest))
    return not (rotated or band.declared.kind)


def on_union_grid(dates: Sequence[Scene], names: Sequence[str]) -> Sequence[Scene]:
    """The first date's grid, grown to hold them all."""
    first = dates[0]
    if not any(grid_difference(first, date) for date in dates):
        return dates
    for date, name in zip(dates, names, strict=True):
        _refuse_unknown_system(date, first, name, names[0])
    corners = np.array([_footprint(date, first.header) for date in dates])
    if np.any(_meet(corners[:, None], corners).sum(axis=1) < 2):
        raise InputError("The dates do not overlap on the ground: give the scenes of one place.")
    union = Window(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    grid = Header(first.header.crs, shifted(first.header.transform, union))
    for date, name, place in zip(dates, names, corners.tolist(), strict=True):
        own = Header(grid.crs, shifted(first.header.transform, window := Window(*place)))
        if grid_difference(Resampled(date, own, window.shape), date):
            _tell(name, names[0], "coordinate system" if date.header.crs != grid.crs else "position or pixel size")
    return [Resampled(date, grid, union.shape) for date in dates]
