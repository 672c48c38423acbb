"""The segmentation task: a grid for each tile, joined into one, whose regions are handed on as they are finished."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any, NamedTuple

import numpy as np

from fieldwise.core import checks
from fieldwise.core.bands import typical
from fieldwise.core.protocols import Sink, Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.options import Keyword, Options, WriteOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.survey import Survey
from fieldwise.engine.task import Task, Tiles
from fieldwise.engine.tiles import read_and_apply
from fieldwise.io.writers.staging import writing
from fieldwise.tasks.segmentation.regions.borders import Borders, Box
from fieldwise.tasks.segmentation.regions.channels import Channels
from fieldwise.tasks.segmentation.regions.mosaic import Mosaic, Strip
from fieldwise.tasks.segmentation.regions.tile_regions import TileRegions, regions
from fieldwise.tasks.segmentation.result import RegionSummary
from fieldwise.tasks.segmentation.statistics import RegionStatistics
from fieldwise.tasks.segmentation.table import RegionBatch, described, region_outputs

# Edges go to a scratch file once they take more than this.
SPOOL_BYTES = 2**24


class RegionOptions(Options, total=False):
    detail: Annotated[float, Keyword("It weighs the pixels against the outlines: 2 is finer, 0.5 coarser.", 1.0)]
    min_area: Annotated[float, Keyword("Regions of fewer pixels than this join a neighbour.", 0.0)]


class RegionFileOptions(RegionOptions, WriteOptions, total=False):
    pass


class Search(NamedTuple):
    channels: Channels
    detail: float
    min_area: float


class SegmentationTask(Task[Search]):
    even_tiles, pixel_bytes = True, 200

    def __init__(self, run: Runner, found: Survey) -> None:
        self._run, self.found, self.source, self.noises = run, found, found.source, [found.reported]
        self._detail = checks.positive("detail", run.options["detail"])
        self._min_area = checks.number("min_area", run.options["min_area"], 0)
        self.outputs = region_outputs(found.source.shape, found.header)
        self.on_batch: Callable[[RegionBatch], None] | None = None
        self.on_borders: Callable[[Borders], None] | None = None
        """Beside the sinks, these may be told of regions, and of the borders in each strip of rows."""

    def fit(self) -> Search:
        return Search(Channels.fit(self.found.sample, self.found.noise), self._detail, self._min_area)

    @staticmethod
    def apply(search: Search, source: Source, tile: Window) -> list[TileRegions]:
        channels, detail, min_area = search
        observed, pilot = _in_parts(tile, source, partial(read_and_apply, channels, source))
        (rows, cols), (_, height, width) = tile.shape, source.shape
        sides = {
            (0, 0): tile.left > 0,
            (1, 0): tile.top > 0,
            (0, cols): tile.right < width,
            (1, rows): tile.bottom < height,
        }
        seams = [side for side, shared in sides.items() if shared and min_area]
        return [regions(channels, observed, pilot, detail, min_area, (tile.top, tile.left), seams)]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        (channels, detail, min_area), source = self.fitted, self.source
        with SpooledTemporaryFile(SPOOL_BYTES) as spool:
            families = channels.families * (1, detail * channels.correlation_weight)
            mosaic = Mosaic(source.shape[1:], partial(_observed, channels, source), families, min_area, spool)
            for tile, (result,) in tiles:
                with writing("the edges to the folder for temporary files"):
                    mosaic.add(tile.box, result)
            count, strips = mosaic.strips(tile_side(source.shape))
            if not count:
                raise checks.no_valid_pixel()
            self._hand_on(count, strips, *sinks)
        self.summary = RegionSummary(count, mosaic.nats, self.found.reported)

    def _hand_on(self, count: int, strips: Iterator[Strip], polygons: Any, raster: Sink | None) -> None:
        bands, _, cols = shape = self.source.shape
        statistics = RegionStatistics(typical(self.found.sample).ravel(), self.found.noise.units)
        tabled = polygons or self.on_batch
        # Each strip waits here until the statistics of its last tile are in.
        waiting: dict[Window, Strip] = {}

        def labelled() -> Iterator[tuple[Window, Array]]:
            for strip in strips:
                crossing = strip.borders[strip.borders.near((strip.top, 0, strip.bottom, cols))]
                if self.on_borders:
                    self.on_borders(crossing)
                for window in (windows := Window(strip.top, 0, strip.bottom, cols).tiles(tile_side(shape))):
                    labels = crossing.labels(window.box)
                    if raster:
                        raster.write(window, labels[None])
                    if tabled:
                        waiting.update({window: strip} if window == windows[-1] else {})
                        yield window, labels

        def summed(item: tuple[Window, Array]) -> tuple[Window, tuple[Array, Array]]:
            return item[0], statistics.sums(item[1], self.source.read(item[0]))

        sums = np.zeros((count + 1 if tabled else 0, bands, 4))
        total = len(Window.covering(shape).tiles(tile_side(shape)))
        # The labels are here and not on a cluster, and summing by them is little work.
        for window, (present, part) in self._run.map(summed, labelled(), total, local=True):
            sums[present] += part
            for numbers, outlines in waiting.pop(window).polygons() if window in waiting else ():
                totals = statistics.finish(sums[numbers.start : numbers.stop])
                batch = described(self.found.header, numbers, outlines, *totals)
                if polygons:
                    polygons.write(batch.polygons, batch.table, batch.crs)
                if self.on_batch:
                    self.on_batch(batch)


def _in_parts(window: Window, source: Source, compute: Callable[[Window], list[Array]]) -> list[Array]:
    """Many bands are read and reduced to channels a part at a time."""
    side = tile_side(source.shape) if source.shape[0] > 4 else max(window.shape)
    rows: dict[int, list[list[Array]]] = {}
    for part in window.tiles(side):
        rows.setdefault(part.top, []).append(compute(part))
    count = len(rows[window.top][0])
    return [np.block([[results[n] for results in row] for row in rows.values()]) for n in range(count)]


def _observed(channels: Channels, source: Source, box: Box) -> tuple[Array, Array]:
    (observed,) = _in_parts(Window(*box), source, lambda part: [channels.observed(source.read(part))])
    return observed, channels.weights(np.isfinite(observed[0]), box[:2])
