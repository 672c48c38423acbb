"""The connected patches of a map as polygons, which are joined across tiles and written as soon as they are whole."""

from collections.abc import Callable, Mapping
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
    """The sum of its pixels' confidence."""


class PatchSink:
    """The sink of `tables.Patches`, which explains the arguments."""

    def __init__(
        self,
        file: VectorSink,
        fields: tuple[str, ...],
        labels: Mapping[int, tuple[Any, ...]],
        split: Callable[[Array], tuple[Array, Array]],
        header: Header,
        scene: Window,
    ) -> None:
        self._file, self._fields, self._labels, self._split = file, fields, labels, split
        self._header, self._scene = header, scene
        self._crs = on_map([shapely.box(0, 0, 1, 1)], header)[1]
        self._open: dict[int, list[Patch]] = {label: [] for label in labels}
        self._written = 0

    def write(self, window: Window, values: Array) -> None:
        labels, confidence = self._split(values)
        frame = shapely.box(window.left, window.top, window.right, window.bottom).exterior
        for label in self._labels:
            whole, cut = _by_contact(_patches(labels == label, confidence, window), frame)
            cut += self._open[label]
            if window.right == self._scene.right:
                below = window.bottom + (window.bottom == self._scene.bottom)
                closed, cut = _by_contact(_joined(cut), shapely.LineString([(0, below), (window.right, below)]))
                whole += closed
            self._open[label] = cut
            self._emit(whole, self._labels[label])

    def _emit(self, patches: list[Patch], own: tuple[Any, ...]) -> None:
        if not patches and self._written:
            return
        outlines = [patch.outline for patch in patches]
        polygons = on_map(outlines, self._header)[0] if outlines else []
        pixels = np.array([outline.area for outline in outlines], np.int64)
        columns = (
            self._written + 1 + np.arange(len(patches)),
            *(np.full(len(patches), value, object if isinstance(value, str) else None) for value in own),
            pixels,
            areas(polygons, self._crs) * self._header.area_scale if polygons else np.zeros(0),
            np.array([patch.total for patch in patches]) / pixels,
        )
        self._file.write(polygons, dict(zip(self._fields, columns, strict=True)), self._crs)
        self._written += len(patches)


def _patches(mask: Array, confidence: Array, window: Window) -> list[Patch]:
    if not mask.any():
        return []
    numbers = ndimage.label(mask)[0]
    totals = np.bincount(numbers[mask], confidence[mask])
    shapes = features.shapes(numbers, mask, transform=Affine.translation(window.left, window.top))
    return [Patch(shapely.geometry.shape(outline), totals[int(number)]) for outline, number in shapes]


def _by_contact(patches: list[Patch], line: Any) -> tuple[list[Patch], list[Patch]]:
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
