"""The snake as a task: tiles are reduced to one channel, and the outline is fitted to all of it at once."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import shapely

from fieldwise.core import checks
from fieldwise.core.bands import typical
from fieldwise.core.errors import InputError
from fieldwise.core.types import Contour, Law
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.runner import Runner
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene
from fieldwise.tasks.segmentation.result import RegionSummary
from fieldwise.tasks.segmentation.snake.fitting import SnakeImage, fit_snake
from fieldwise.tasks.segmentation.statistics import RegionStatistics
from fieldwise.tasks.segmentation.table import described, region_outputs

# The snake is fitted to the whole scene at once, in about 60 bytes a pixel.
MAX_SNAKE_PIXELS = 2**26
# The snake fits its own distributions and needs only the noise's correlation, which a small sample gives.
SNAKE_WINDOWS = 6


class SnakeTask(Task[SnakeImage]):
    def __init__(
        self, run: Runner, scene: Scene, start: Any = None, law: Law = "steps", contour: Contour = "polygon"
    ) -> None:
        checks.choice("contour", contour, get_args(Contour))
        if scene.shape[1] * scene.shape[2] > MAX_SNAKE_PIXELS:
            raise InputError(f"The snake takes up to {MAX_SNAKE_PIXELS:,} pixels: crop the scene around the object.")
        self.found, self._start = run.survey(scene, SNAKE_WINDOWS), _outline(start, scene.shape)
        self._law, self._contour = law, contour
        self.source, self.noises = self.found.source, [self.found.reported]
        self.outputs = region_outputs(scene.shape, scene.header)

    def fit(self) -> SnakeImage:
        return SnakeImage.fit(self.found.sample, self.found.noise, self._law)

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        source, (polygons, raster) = self.source, sinks
        super().merge(tiles, [channel := ArraySink((1, *source.shape[1:]), source.dtype)])
        if np.isnan(channel.values).all():
            raise checks.no_valid_pixel()
        self.labels, outlines, nats = fit_snake(
            channel.values[0], self.fitted.weight, self._law, self._contour, self._start
        )
        statistics = RegionStatistics(typical(self.found.sample).ravel(), self.found.noise.units)
        sums = np.zeros((len(outlines) + 1, source.shape[0], 4))
        for window in Window.covering(source.shape).tiles(tile_side(source.shape)):
            present, part = statistics.sums(self.labels[window.index], source.read(window))
            sums[present] += part
            if raster:
                raster.write(window, self.labels[window.index][None])
        self.batch = described(self.found.header, range(1, len(sums)), outlines, *statistics.finish(sums[1:]))
        self.summary = RegionSummary(len(outlines), nats, self.found.reported)
        if polygons:
            polygons.write(self.batch.polygons, self.batch.table, self.batch.crs)


def _outline(start: Any, shape: tuple[int, int, int]) -> shapely.Polygon | None:
    if start is None:
        return None
    try:
        outline = start if isinstance(start, shapely.Polygon) else shapely.Polygon(start)
        area = shapely.intersection(shapely.make_valid(outline), shapely.box(0, 0, shape[2], shape[1])).area
    except (TypeError, ValueError, shapely.GEOSException):
        area = 0
    if not area >= 1:
        raise InputError("start must be a polygon on the image, in pixels, with x the column and y the row.")
    return outline
