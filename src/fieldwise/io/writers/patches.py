"""Patches of changed pixels as polygons, which are joined across tiles and written as soon as they are whole."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from rasterio import Affine, features
from scipy import ndimage

from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.georeference import areas, on_map
from fieldwise.io.writers.vectors import VectorSink


class Patch(NamedTuple):
    outline: Any
    total: float
    """The sum of its pixels' probabilities."""


class PatchSink:
    """Takes tiles row by row, of the probability of change times its direction, and 0 where there is none."""

    def __init__(self, file: VectorSink, fields: tuple[str, ...], header: Header, scene: Window) -> None:
        self._file, self._fields, self._header, self._scene = file, fields, header, scene
        self._crs = on_map([shapely.box(0, 0, 1, 1)], header)[1]
        self._open: dict[str, list[Patch]] = {"darker": [], "brighter": []}
        self._written = 0

    def write(self, window: Window, values: Array) -> None:
        for direction, chances in (("darker", -values[0]), ("brighter", values[0])):
            whole, cut = _split(
                _patches(chances, window), shapely.box(window.left, window.top, window.right, window.bottom).exterior
            )
            cut += self._open[direction]
            if window.right == self._scene.right:
                below = window.bottom + (window.bottom == self._scene.bottom)
                closed, cut = _split(_joined(cut), shapely.LineString([(0, below), (window.right, below)]))
                whole += closed
            self._open[direction] = cut
            self._emit(whole, direction)

    def _emit(self, patches: list[Patch], direction: str) -> None:
        if not patches and self._written:
            return
        outlines = [patch.outline for patch in patches]
        polygons = on_map(outlines, self._header)[0] if outlines else []
        pixels = np.array([outline.area for outline in outlines], np.int64)
        columns = (
            self._written + 1 + np.arange(len(patches)),
            np.full(len(patches), direction, object),
            pixels,
            areas(polygons, self._crs) if polygons else np.zeros(0),
            np.array([patch.total for patch in patches]) / pixels,
        )
        self._file.write(polygons, dict(zip(self._fields, columns, strict=True)), self._crs)
        self._written += len(patches)


def _patches(chances: Array, window: Window) -> list[Patch]:
    labels, count = ndimage.label(chances > 0)
    if not count:
        return []
    totals = np.bincount(labels.ravel(), np.nan_to_num(chances).ravel())
    shapes = features.shapes(labels, labels > 0, transform=Affine.translation(window.left, window.top))
    return [Patch(shapely.geometry.shape(outline), totals[int(label)]) for outline, label in shapes]


def _split(patches: list[Patch], line: Any) -> tuple[list[Patch], list[Patch]]:
    """Those that are clear of the line, and those that touch it."""
    touching = [patch.outline.intersects(line) for patch in patches]
    clear = [patch for patch, touches in zip(patches, touching, strict=True) if not touches]
    return clear, [patch for patch, touches in zip(patches, touching, strict=True) if touches]


def _joined(patches: list[Patch]) -> list[Patch]:
    """Corners are whole numbers, so the union is exact."""
    if not patches:
        return []
    outlines, totals = map(np.array, zip(*patches, strict=True))
    parts = shapely.simplify(shapely.get_parts(shapely.union_all(outlines)), 0)
    piece, part = shapely.STRtree(parts).query(shapely.point_on_surface(outlines), "within")
    return list(map(Patch, parts, np.bincount(part, totals[piece], len(parts))))
