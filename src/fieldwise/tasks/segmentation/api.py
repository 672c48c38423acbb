"""Segmentation into regions, in memory or from file to file."""

from typing import Any, Unpack

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Contour, Law, PathLike
from fieldwise.core.window import tile_side
from fieldwise.engine.options import NoiseOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene
from fieldwise.io.types import Image
from fieldwise.tasks.segmentation.regions.borders import Borders
from fieldwise.tasks.segmentation.result import RegionSummary, Segmentation
from fieldwise.tasks.segmentation.snake_task import SnakeTask
from fieldwise.tasks.segmentation.table import RegionBatch
from fieldwise.tasks.segmentation.task import RegionFileOptions, RegionOptions, SegmentationTask


@with_options
def segment(image: Image, **options: Unpack[RegionOptions]) -> Segmentation:
    """Split an image into regions with straight-edged, shared outlines, choosing their number by itself.

    It finds the minimum description length (MDL): the nats of the pixels given their regions' distributions, plus those
    of the distributions, plus those of the polygonal grid. These last are n log N + (n + 1) log p + p (2 log 2e +
    log m_x m_y), for p segments of mean extents m_x and m_y in n paths on N pixels.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    **options

    Returns
    -------
    Segmentation

    References
    ----------
    Galland, Bertaux and Refregier (2003), "Minimum description length synthetic aperture radar image segmentation",
    IEEE Transactions on Image Processing 12(9).

    Examples
    --------
    >>> import numpy as np
    >>> truth = np.where(np.arange(128) < 48, 1.0, 3.0) * np.ones((128, 1))
    >>> result = segment(truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape))
    >>> sorted(round(polygon.area / 128) for polygon in result.polygons)
    [48, 80]
    """
    batches: list[RegionBatch] = []
    strips: list[Borders] = []
    with Runner(options) as run:
        task = SegmentationTask(run, run.survey(scene := run.open(image)))
        task.on_batch = batches.append
        if scene.lazy is None:
            run.run(task, [None, sink := ArraySink((1, *scene.shape[1:]), np.dtype(np.int32))])
            return _gathered(scene, task, sink.values[0], batches)
        from fieldwise.core.chunks import drawn

        task.on_borders, side = strips.append, tile_side(scene.shape)
        run.run(task, [None, None])
        labels = drawn(lambda window: strips[window.top // side].labels(window.box), scene.shape[1:], side, np.int32)
        return _gathered(scene, task, labels, batches)


@with_options
def segment_file(
    image: Image, output: PathLike, *, snake: bool = False, **options: Unpack[RegionFileOptions]
) -> RegionSummary:
    """Segment an image into a file. Regions are written as they are finished, so memory does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        Polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`) or labels (`.tif`, `.cog.tif`, `.zarr`, `.nc`).
    snake : bool, default False
        Outline one object on its background, by the statistical snake.
    **options

    Returns
    -------
    RegionSummary

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> image = np.random.default_rng(0).normal(np.arange(64) // 32 * 4, 1, (64, 64))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(segment_file(image, f"{folder}/regions.gpkg"))
    Found 2 regions.
    """
    if snake and (options["detail"], options["min_area"]) != (1, 0):
        raise InputError("The snake finds one object: leave out detail and min_area.")
    with Runner(options, output=output) as run:
        scene = run.open(image)
        return (
            run.write(SnakeTask(run, scene)).summary
            if snake
            else run.write(SegmentationTask(run, run.survey(scene))).summary
        )


@with_options
def snake(
    image: Image,
    *,
    start: Any = None,
    law: Law = "steps",
    contour: Contour = "polygon",
    **options: Unpack[NoiseOptions],
) -> Segmentation:
    """Outline one object, by the nonparametric statistical snake.

    Each region's density is a step function. The steps, the nodes and their places minimise one stochastic complexity,
    so the object may differ from its background in any way.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    start : shapely.Polygon or sequence of (x, y), optional
        A first outline, in pixels. Without one, the most distinct patch is taken.
    law : {"steps", "gaussian", "gamma", "poisson"}, default "steps"
        The family of the two distributions.
    contour : {"polygon", "level-set"}, default "polygon"
        A level set allows several pieces, and holes.
    **options

    Returns
    -------
    Segmentation
        Labels are 1 outside and 2 inside. An image with no object gives one region.

    References
    ----------
    Martin, Refregier, Galland and Guerault (2006), IEEE Transactions on Image Processing 15(9).

    Examples
    --------
    >>> import numpy as np
    >>> disc = np.hypot(*(np.indices((128, 128)) - 60)) < 30
    >>> result = snake(np.random.default_rng(0).normal(0, np.where(disc, 3, 1)))
    >>> bool(np.mean((result.labels == 2) != disc) < 0.01)
    True
    """
    with Runner(options) as run:
        run.run(task := SnakeTask(run, scene := run.open(image), start, law, contour), [None, None])
        return _gathered(scene, task, task.labels, [task.batch])


def _gathered(
    scene: Scene, task: SegmentationTask | SnakeTask, labels: Any, batches: list[RegionBatch]
) -> Segmentation:
    return Segmentation(
        scene.labels_like_input(labels),
        [polygon for batch in batches for polygon in batch.polygons],
        task.summary.description_length,
        task.summary.noise,
        {name: np.concatenate([batch.table[name] for batch in batches]) for name in batches[0].table},
        batches[0].crs,
        [outline for batch in batches for outline in batch.outlines],
        scene.header,
        preview(task.source),
    )
