"""Segmentation into many regions, or into one object and its background."""

from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from fieldwise.api import running
from fieldwise.api.noise import Survey, survey
from fieldwise.api.region_search import Receivers, described, no_valid_pixel, search
from fieldwise.errors import InputError
from fieldwise.io.scenes.arrays import ArraySink
from fieldwise.io.scenes.opening import Scene, open_scene
from fieldwise.restoration.bands import typical
from fieldwise.results import Contour, Law, Noise, PathLike, RegionBatch, RegionSummary, Segmentation
from fieldwise.segmentation.regions.borders import Borders
from fieldwise.segmentation.snake.fitting import SnakeImage, fit_snake
from fieldwise.segmentation.statistics import RegionStatistics
from fieldwise.tiling.engine import Engine, serial_blas, tile_side
from fieldwise.tiling.protocols import Progress
from fieldwise.tiling.window import Window

# The snake is fitted to the whole scene at once, in about 60 bytes a pixel.
MOST_SNAKE_PIXELS = 2**26
# The snake fits its own laws and needs only the noise's correlation, which a small sample gives.
SNAKE_WINDOWS = 6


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


def snake(
    image: Any,
    *,
    start: Any = None,
    law: Law = "steps",
    contour: Contour = "polygon",
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
) -> Segmentation:
    """Outline one object, by the nonparametric statistical snake. Labels are 1 outside and 2 inside.

    Each region's law is a step function. The steps, the nodes and their places minimise one stochastic complexity, so
    the object may differ from its background in any way. After Martin, Refregier, Galland and Guerault (2006), IEEE
    Transactions on Image Processing 15(9).

    `start` is a first outline in pixels: a shapely polygon, or its `(x, y)` corners. Without one, the most distinct
    patch is taken, and an image with no object gives one region. `contour="level-set"` allows several pieces and
    holes. `law` may also be "gaussian", "gamma" or "poisson".

    >>> disc = np.hypot(*(np.indices((128, 128)) - 60)) < 30
    >>> result = snake(np.random.default_rng(0).normal(0, np.where(disc, 3, 1)))
    >>> bool(np.mean((result.labels == 2) != disc) < 0.01)
    True
    """
    if contour not in ("polygon", "level-set"):
        raise InputError(f"Unknown contour {contour!r}: choose polygon or level-set.")
    with open_scene(image, nodata, variable) as scene:
        return _find_object(scene, _snake_survey(scene, noise), _outline(start, scene.shape), law, contour)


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
    from fieldwise.io.products.regions import region_sinks, write_regions

    check_options(detail, min_area)
    engine = Engine(tile, jobs, scheduler, progress)
    if snake and (detail, min_area) != (1, 0):
        raise InputError("The snake finds one object: leave out detail and min_area.")
    with (
        open_scene(image, nodata, variable) as scene,
        region_sinks(output, scene.header, scene.shape, cog=cog, overwrite=overwrite) as sinks,
    ):
        found = _snake_survey(scene, noise) if snake else survey(scene, noise)
        if identified:
            identified(found.reported)
        if not snake:
            return search(found, detail, min_area, engine, Receivers(*sinks))
        write_regions(result := _find_object(scene, found, None, "steps", "polygon"), *sinks)
        return RegionSummary(len(result.polygons), result.description_length, result.noise)


def check_options(detail: float, min_area: float) -> None:
    if not 0 < detail < np.inf or not 0 <= min_area < np.inf:
        raise InputError(f"detail must be above zero and min_area not below it, not {detail} and {min_area}.")


def _collected(scene: Scene, found: Survey, detail: float, min_area: float, engine: Engine) -> Segmentation:
    batches: list[RegionBatch] = []
    if found.source.lazy is None:
        sink = ArraySink((1, *scene.shape[1:]), np.dtype(np.int32))
        summary, labels = search(found, detail, min_area, engine, Receivers(sink, batches.append)), sink.values[0]
    else:
        from fieldwise.tiling.lazy import drawn

        strips: list[Borders] = []
        summary = search(found, detail, min_area, engine, Receivers(None, batches.append, strips.append))
        side = tile_side(scene.shape)
        labels = drawn(lambda window: strips[window.top // side].labels(window.box), scene.shape[1:], side, np.int32)
    return _segmentation(scene, found, labels, batches, summary.description_length)


def _snake_survey(scene: Scene, noise: Noise | None) -> Survey:
    if scene.shape[1] * scene.shape[2] > MOST_SNAKE_PIXELS:
        raise InputError(f"The snake takes up to {MOST_SNAKE_PIXELS:,} pixels: crop the scene around the object.")
    return survey(scene, noise, SNAKE_WINDOWS)


def _find_object(
    scene: Scene, found: Survey, start: shapely.Polygon | None, law: Law, contour: Contour
) -> Segmentation:
    with serial_blas():
        task, sink = SnakeImage.fit(found.sample, found.noise, law), ArraySink((1, *scene.shape[1:]), scene.dtype)
        Engine().run(task, found.source, [sink])
        if np.isnan(sink.values).all():
            raise no_valid_pixel()
        labels, outlines, nats = fit_snake(sink.values[0], task.weight, law, contour, start)
    statistics = RegionStatistics(typical(found.sample).ravel(), found.noise.units)
    sums = np.zeros((len(outlines) + 1, scene.shape[0], 4))
    for window in Window.covering(labels.shape).tiles(tile_side(scene.shape)):
        present, part = statistics.sums(labels[window.index], found.source.read(window))
        sums[present] += part
    batch = described(scene.header, range(1, len(sums)), outlines, *statistics.finish(sums[1:]))
    return _segmentation(scene, found, labels, [batch], nats)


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


def _segmentation(scene: Scene, found: Survey, labels: Any, batches: list[RegionBatch], nats: float) -> Segmentation:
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
