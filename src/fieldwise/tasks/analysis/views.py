"""What the report shows of a scene, gathered in memory that does not grow with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from fieldwise.core.protocols import Sink, Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.previews import preview_step, read_preview
from fieldwise.tasks.segmentation.table import RegionBatch

DETAIL_SIDE = 768
MAX_BANDS = 3
# About 600 kB of outlines in each view. Beyond it only the longest are drawn.
MAX_VERTICES = 50_000


class View:
    """Every `step`-th pixel of a window before, after and as error bars, and the outlines in it."""

    def __init__(self, source: Source, window: Window, step: int, bands: list[int]) -> None:
        self.window, self.step, self.partial, before = window, step, False, read_preview(source, step, window, bands)
        self.rasters = [before, np.empty_like(before), np.empty_like(before)]
        self._rings: Array = np.zeros(0, object)

    def keep(self, layer: int, window: Window, values: Array) -> None:
        if shared := window.overlap(self.window):
            top, left, bottom, right = (-(-edge // self.step) for edge in shared.within(self.window).box)
            rows, cols = (np.arange(start, stop) * self.step for start, stop in ((top, bottom), (left, right)))
            rows, cols = rows + self.window.top - window.top, cols + self.window.left - window.left
            self.rasters[layer][:, top:bottom, left:right] = values[:, rows[:, None], cols]

    def add(self, outlines: list[Any]) -> None:
        top, left, bottom, right = self.window.box
        parts = shapely.clip_by_rect(outlines, left - 2, top - 2, right + 2, bottom + 2)
        rings = shapely.get_rings(shapely.get_parts(parts[~shapely.is_empty(parts)]))
        if self.step > 1:
            rings = shapely.simplify(rings, self.step / 2, preserve_topology=False)
        rings = np.concatenate([self._rings, rings])
        rings = rings[np.argsort(-shapely.length(rings), kind="stable")]
        self._rings = rings[np.cumsum(shapely.get_num_coordinates(rings)) <= MAX_VERTICES]
        self.partial |= len(self._rings) < len(rings)

    def path(self) -> str:
        """The outlines, for SVG."""
        points, ring = shapely.get_coordinates(self._rings, return_index=True)
        moves = np.where(np.diff(ring, prepend=-1), "M", " ")
        return "".join(f"{move}{x:.7g},{y:.7g}" for move, (x, y) in zip(moves, points.tolist(), strict=True))


class Drawing:
    """The whole scene and, if that must be thinned, a part at full resolution from the midst of its data."""

    def __init__(self, source: Source) -> None:
        shape = source.shape
        self.bands: list[int] = np.linspace(0, shape[0] - 1, min(shape[0], MAX_BANDS)).round().astype(int).tolist()
        whole, step = Window.covering(shape), preview_step((1, *shape[1:]))
        self.views = [View(source, whole, step, self.bands)]
        if step > 1:
            detail = _detail(whole, step * np.argwhere(np.isfinite(self.views[0].rasters[0]).all(axis=0)))
            self.views.append(View(source, detail, 1, self.bands))
        self.sizes: Array = np.zeros(0, np.int64)

    def tapping(self, sinks: list[Sink]) -> list[Sink]:
        """The sinks of the estimate and of its error bars, which then also fill the views."""
        return [_Tap(self, layer, sink) for layer, sink in enumerate(sinks, 1)]

    def add(self, batch: RegionBatch) -> None:
        self.sizes = np.append(self.sizes, batch.table["pixels"])
        for view in self.views:
            view.add(batch.outlines)


@dataclass(frozen=True)
class _Tap:
    drawing: Drawing
    layer: int
    sink: Sink

    def write(self, window: Window, values: Array) -> None:
        self.sink.write(window, values)
        for view in self.drawing.views:
            view.keep(self.layer, window, values[self.drawing.bands])


def _detail(whole: Window, known: Array) -> Window:
    middle = known[np.argmin(np.abs(known - np.median(known, axis=0)).sum(axis=1))] if len(known) else np.zeros(2, int)
    top, left = np.clip(middle - DETAIL_SIDE // 2, 0, np.maximum(np.subtract(whole.shape, DETAIL_SIDE), 0)).tolist()
    return Window(top, left, min(top + DETAIL_SIDE, whole.bottom), min(left + DETAIL_SIDE, whole.right))
