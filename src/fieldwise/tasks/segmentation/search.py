"""Segment a scene tile by tile, and hand on its labels and polygons as they are finished."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.bands import typical
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink, Source
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.engine import running
from fieldwise.engine.runner import Engine, read_and_apply
from fieldwise.engine.survey import Survey
from fieldwise.io import georeference
from fieldwise.io.readers.opening import Scene
from fieldwise.io.writers.staging import writing
from fieldwise.tasks.segmentation.regions.borders import Borders, Box
from fieldwise.tasks.segmentation.regions.channels import Channels
from fieldwise.tasks.segmentation.regions.mosaic import Mosaic, Strip
from fieldwise.tasks.segmentation.regions.tile_regions import TileRegions, regions
from fieldwise.tasks.segmentation.result import RegionBatch, RegionSummary, Segmentation
from fieldwise.tasks.segmentation.statistics import RegionStatistics

# A tile's grid takes about 100 bytes a pixel. A scene up to half as large again is fitted whole.
TILE_SIDE = 1024
# Edges go to a scratch file once they take more than this.
SHELF_BYTES = 2**24


@dataclass(frozen=True)
class Receivers:
    """Each is optional."""

    labels: Sink | None = None
    polygons: Callable[[RegionBatch], None] | None = None
    borders: Callable[[Borders], None] | None = None


def check_options(detail: float, min_area: float) -> None:
    checks.positive("detail", detail)
    checks.number("min_area", min_area, 0)


def search(found: Survey, detail: float, min_area: float, engine: Engine, receivers: Receivers) -> RegionSummary:
    source = found.source
    with serial_blas(), SpooledTemporaryFile(SHELF_BYTES) as shelf:
        channels = Channels.fit(found.sample, found.noise)
        laws = channels.laws * (1, detail * channels.grain_credit)
        mosaic = Mosaic(source.shape[1:], partial(_observed, channels, source), laws, min_area, shelf)
        tiles = _even_tiles(source.shape, engine.tile)
        fitted = engine.map(partial(_fit_tile, channels, source, detail, min_area), tiles)
        for tile, result in zip(tiles, fitted, strict=True):
            with writing("the edges to the folder for temporary files"):
                mosaic.add(tile.box, result)
        count, strips = mosaic.strips(tile_side(source.shape))
        if not count:
            raise checks.no_valid_pixel()
        _hand_on(found, count, strips, engine, receivers)
    return RegionSummary(count, mosaic.nats, found.reported)


def _even_tiles(shape: tuple[int, int, int], side: int | None) -> list[Window]:
    """Of nearly one size, since a sliver of a tile would find little."""
    side = side or (max(shape[1:]) if shape[1] * shape[2] <= (1.5 * TILE_SIDE) ** 2 else TILE_SIDE)
    rows, cols = (np.linspace(0, length, 1 - (-length // side)).astype(int).tolist() for length in shape[1:])
    return [
        Window(top, left, bottom, right) for (top, bottom), (left, right) in product(pairwise(rows), pairwise(cols))
    ]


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


def _fit_tile(channels: Channels, source: Source, detail: float, min_area: float, tile: Window) -> TileRegions:
    observed, pilot = _in_parts(tile, source, partial(read_and_apply, channels, source))
    (rows, cols), (_, height, width) = tile.shape, source.shape
    sides = {
        (0, 0): tile.left > 0,
        (1, 0): tile.top > 0,
        (0, cols): tile.right < width,
        (1, rows): tile.bottom < height,
    }
    seams = [side for side, shared in sides.items() if shared and min_area]
    return regions(channels, observed, pilot, detail, min_area, (tile.top, tile.left), seams)


def _hand_on(found: Survey, count: int, strips: Iterator[Strip], engine: Engine, receivers: Receivers) -> None:
    bands, _, cols = shape = found.source.shape
    statistics = RegionStatistics(typical(found.sample).ravel(), found.noise.units)
    # Each strip waits here until the statistics of its last tile are in.
    waiting: dict[Window, Strip] = {}

    def labelled() -> Iterator[tuple[Window, Array]]:
        for strip in strips:
            crossing = strip.borders[strip.borders.near((strip.top, 0, strip.bottom, cols))]
            if receivers.borders:
                receivers.borders(crossing)
            for window in (windows := Window(strip.top, 0, strip.bottom, cols).tiles(tile_side(shape))):
                labels = crossing.labels(window.box) if receivers.labels or receivers.polygons else np.zeros(0)
                if receivers.labels:
                    receivers.labels.write(window, labels[None])
                if receivers.polygons:
                    waiting.update({window: strip} if window == windows[-1] else {})
                    yield window, labels

    sums = np.zeros((count + 1 if receivers.polygons else 0, bands, 4))
    # The labels are here and not on a cluster, and summing by them is little work.
    summing = replace(engine, scheduler=None)
    total = len(Window.covering(shape).tiles(tile_side(shape)))
    for window, (present, part) in summing.map(partial(_sums, statistics, found.source), labelled(), total):
        sums[present] += part
        if receivers.polygons and window in waiting:
            for numbers, outlines in waiting.pop(window).polygons():
                totals = statistics.finish(sums[numbers.start : numbers.stop])
                receivers.polygons(described(found.header, numbers, outlines, *totals))


def _sums(
    statistics: RegionStatistics, source: Source, item: tuple[Window, Array]
) -> tuple[Window, tuple[Array, Array]]:
    window, labels = item
    return window, statistics.sums(labels, source.read(window))


def described(
    header: Header, numbers: range, outlines: list[Any], pixels: Array, means: Array, spreads: Array
) -> RegionBatch:
    polygons, crs = georeference.on_map(outlines, header)
    table = {"region": np.array(numbers, np.int32), "pixels": pixels, "area": georeference.areas(polygons, crs)}
    for name, mean, spread in zip(_column_names(header.band_names, len(means)), means, spreads, strict=True):
        table |= {f"mean_{name}": mean, f"std_{name}": spread}
    return RegionBatch(polygons, table, crs, outlines)


def gathered(scene: Scene, found: Survey, labels: Any, batches: list[RegionBatch], nats: float) -> Segmentation:
    return Segmentation(
        scene.labels_like_input(labels),
        [polygon for batch in batches for polygon in batch.polygons],
        nats,
        found.reported,
        {name: np.concatenate([batch.table[name] for batch in batches]) for name in batches[0].table},
        batches[0].crs,
        [outline for batch in batches for outline in batch.outlines],
        scene.header,
        running.preview(found.source),
    )


def _column_names(band_names: tuple[str | None, ...], bands: int) -> list[str]:
    """The bands' names if all are distinct and fit every format's field names, and otherwise their numbers."""
    names = [name for name in band_names if name and re.fullmatch(r"[A-Za-z0-9_]{1,5}", name)]
    return names if len({name.lower() for name in names}) == bands else [str(n + 1) for n in range(bands)]
