"""Segmentation into regions, in memory or from file to file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Progress
from fieldwise.core.types import PathLike
from fieldwise.core.window import tile_side
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene, open_scene
from fieldwise.noise.description import Noise
from fieldwise.tasks.segmentation.regions.borders import Borders
from fieldwise.tasks.segmentation.result import RegionBatch, RegionSummary, Segmentation
from fieldwise.tasks.segmentation.search import Receivers, check_options, gathered, search
from fieldwise.tasks.segmentation.snakes import snake_regions, snake_survey


def segment(
    image: Any,
    *,
    detail: float = 1.0,
    min_area: float = 0.0,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Segmentation:
    """Split an image into regions with straight-edged, shared outlines, choosing their number by itself.

    It minimises the nats of the pixels given their regions' laws, plus those of the laws, plus those of the polygonal
    grid: n log N + (n + 1) log p + p (2 log 2e + log m_x m_y), for p segments of mean extents m_x and m_y in n paths
    on N pixels. After Galland, Bertaux and Refregier (2003), "Minimum description length synthetic aperture radar
    image segmentation", IEEE Transactions on Image Processing 12(9).

    `detail` weighs the pixels against the outlines: 2 is finer, 0.5 coarser. Regions of fewer than `min_area` pixels
    join a neighbour. The other arguments are as for `denoise`.

    >>> truth = np.where(np.arange(128) < 48, 1.0, 3.0) * np.ones((128, 1))
    >>> result = segment(truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape))
    >>> sorted(round(polygon.area / 128) for polygon in result.polygons)
    [48, 80]
    """
    check_options(detail, min_area)
    engine = Engine(tile, jobs, scheduler)
    with open_scene(image, nodata, variable) as scene:
        return _collected(scene, survey(scene, noise), detail, min_area, engine)


def segment_file(
    image: Any,
    output: PathLike,
    *,
    snake: bool = False,
    detail: float = 1.0,
    min_area: float = 0.0,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> RegionSummary:
    """`segment`, or with `snake` the snake, into a file as `Segmentation.save` writes it.

    The output is checked before the work. Regions are written as they are finished, so memory does not grow with the
    scene.
    """
    from fieldwise.tasks.segmentation.outputs import region_sinks, write_regions

    check_options(detail, min_area)
    engine = Engine(tile, jobs, scheduler, progress)
    if snake and (detail, min_area) != (1, 0):
        raise InputError("The snake finds one object: leave out detail and min_area.")
    with (
        open_scene(image, nodata, variable) as scene,
        region_sinks(output, scene.header, scene.shape, cog=cog, overwrite=overwrite) as sinks,
    ):
        found = snake_survey(scene, noise) if snake else survey(scene, noise)
        if identified:
            identified(found.reported)
        if not snake:
            return search(found, detail, min_area, engine, Receivers(*sinks))
        write_regions(result := snake_regions(scene, found, None, "steps", "polygon"), *sinks)
        return RegionSummary(len(result.polygons), result.description_length, result.noise)


def _collected(scene: Scene, found: Survey, detail: float, min_area: float, engine: Engine) -> Segmentation:
    batches: list[RegionBatch] = []
    if found.source.lazy is None:
        sink = ArraySink((1, *scene.shape[1:]), np.dtype(np.int32))
        summary, labels = search(found, detail, min_area, engine, Receivers(sink, batches.append)), sink.values[0]
    else:
        from fieldwise.core.chunks import drawn

        strips: list[Borders] = []
        summary = search(found, detail, min_area, engine, Receivers(None, batches.append, strips.append))
        side = tile_side(scene.shape)
        labels = drawn(lambda window: strips[window.top // side].labels(window.box), scene.shape[1:], side, np.int32)
    return gathered(scene, found, labels, batches, summary.description_length)
