"""One object and its background, by the statistical snake."""

from typing import Any, get_args

import numpy as np
import shapely

from fieldwise.core import checks
from fieldwise.core.bands import typical
from fieldwise.core.errors import InputError
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Contour, Law
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene, open_scene
from fieldwise.noise.description import Noise
from fieldwise.tasks.segmentation.result import Segmentation
from fieldwise.tasks.segmentation.search import described, gathered
from fieldwise.tasks.segmentation.snake.fitting import SnakeImage, fit_snake
from fieldwise.tasks.segmentation.statistics import RegionStatistics

# The snake is fitted to the whole scene at once, in about 60 bytes a pixel.
MAX_SNAKE_PIXELS = 2**26
# The snake fits its own laws and needs only the noise's correlation, which a small sample gives.
SNAKE_WINDOWS = 6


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
    checks.choice("contour", contour, get_args(Contour))
    with open_scene(image, nodata, variable) as scene:
        return snake_regions(scene, snake_survey(scene, noise), _outline(start, scene.shape), law, contour)


def snake_survey(scene: Scene, noise: Noise | None) -> Survey:
    if scene.shape[1] * scene.shape[2] > MAX_SNAKE_PIXELS:
        raise InputError(f"The snake takes up to {MAX_SNAKE_PIXELS:,} pixels: crop the scene around the object.")
    return survey(scene, noise, SNAKE_WINDOWS)


def snake_regions(
    scene: Scene, found: Survey, start: shapely.Polygon | None, law: Law, contour: Contour
) -> Segmentation:
    with serial_blas():
        task, sink = SnakeImage.fit(found.sample, found.noise, law), ArraySink((1, *scene.shape[1:]), scene.dtype)
        Engine().run(task, found.source, [sink])
        if np.isnan(sink.values).all():
            raise checks.no_valid_pixel()
        labels, outlines, nats = fit_snake(sink.values[0], task.weight, law, contour, start)
    statistics = RegionStatistics(typical(found.sample).ravel(), found.noise.units)
    sums = np.zeros((len(outlines) + 1, scene.shape[0], 4))
    for window in Window.covering(labels.shape).tiles(tile_side(scene.shape)):
        present, part = statistics.sums(labels[window.index], found.source.read(window))
        sums[present] += part
    batch = described(scene.header, range(1, len(sums)), outlines, *statistics.finish(sums[1:]))
    return gathered(scene, found, labels, [batch], nats)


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
