"""Segmentation into many regions, or into one object and its background."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely

from fieldwise.api import running
from fieldwise.api.noise import Survey, survey
from fieldwise.errors import InputError
from fieldwise.io import georeference
from fieldwise.io.arrays import ArraySink
from fieldwise.io.opening import Scene, open_scene, paths_of
from fieldwise.restoration.additive import typical
from fieldwise.results import Array, Contour, Law, Noise, PathLike, Segmentation
from fieldwise.segmentation.channels import Channels
from fieldwise.segmentation.regions import regions
from fieldwise.segmentation.snake import SnakeImage, fit_snake
from fieldwise.segmentation.statistics import RegionStatistics
from fieldwise.tiling.engine import Engine, serial_blas, tile_side
from fieldwise.tiling.protocols import Progress
from fieldwise.tiling.sample import MOST_WINDOWS
from fieldwise.tiling.window import Window

# The grid is fitted to the whole scene at once, in about 60 bytes a pixel. This is room for a Sentinel-1 scene.
MOST_PIXELS = 500_000_000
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
        return find_regions(scene, survey_whole(scene, noise), detail, min_area, engine)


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
        return _find_object(
            scene, survey_whole(scene, noise, SNAKE_WINDOWS), _outline(start, scene.shape), law, contour
        )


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
) -> Segmentation:
    """`segment`, or with `snake` the snake, saved as by `Segmentation.save`. The output is checked before the work."""
    from fieldwise.io.regions import region_writer, wrote_regions
    from fieldwise.io.saving import raster_format, refuse_foreign, wrote_raster

    check_options(detail, min_area)
    engine = Engine(tile, jobs, scheduler, progress)
    if snake and (detail, min_area) != (1, 0):
        raise InputError("The snake finds one object: leave out detail and min_area.")
    if len(paths_of(image)) > 1:
        refuse_foreign(output, wrote_raster if raster_format(output, cog) else wrote_regions)
    with (
        open_scene(image, nodata, variable) as scene,
        region_writer(output, scene.header, scene.shape[0], cog=cog, overwrite=overwrite) as write,
    ):
        found = survey_whole(scene, noise, SNAKE_WINDOWS if snake else MOST_WINDOWS)
        if identified:
            identified(found.reported)
        if snake:
            result = _find_object(scene, found, None, "steps", "polygon")
        else:
            result = find_regions(scene, found, detail, min_area, engine)
        write(result)
    return result


def check_options(detail: float, min_area: float) -> None:
    if not 0 < detail < np.inf or not min_area >= 0:
        raise InputError(f"detail must be above zero and min_area not below it, not {detail} and {min_area}.")


def survey_whole(scene: Scene, noise: Noise | None, windows: int = MOST_WINDOWS) -> Survey:
    if scene.shape[1] * scene.shape[2] > MOST_PIXELS:
        raise InputError(f"Segmentation takes up to {MOST_PIXELS:,} pixels: cut the scene into parts.")
    return survey(scene, noise, windows)


def find_regions(scene: Scene, found: Survey, detail: float, min_area: float, engine: Engine) -> Segmentation:
    with serial_blas():
        channels = Channels.fit(found.sample, found.noise)
        observed, pilot = (ArraySink((len(channels.laws), *scene.shape[1:]), np.dtype(np.float32)) for _ in range(2))
        engine.run(channels, found.source, [observed, pilot])
        _refuse_empty(observed.values)
        return _described(scene, found, *regions(channels, observed.values, pilot.values, detail, min_area))


def _find_object(
    scene: Scene, found: Survey, start: shapely.Polygon | None, law: Law, contour: Contour
) -> Segmentation:
    with serial_blas():
        task, sink = SnakeImage.fit(found.sample, found.noise, law), ArraySink((1, *scene.shape[1:]), scene.dtype)
        Engine().run(task, found.source, [sink])
        _refuse_empty(sink.values)
        return _described(scene, found, *fit_snake(sink.values[0], task.weight, law, contour, start))


def _refuse_empty(channels: Array) -> None:
    if np.isnan(channels[0]).all():
        raise InputError("No pixel is valid in every band: leave out the bands that are empty.")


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


def _described(scene: Scene, found: Survey, labels: Array, outlines: list[Any], nats: float) -> Segmentation:
    statistics = RegionStatistics(len(outlines), typical(found.sample).ravel(), found.noise.units)
    for window in Window.covering(labels.shape).tiles(tile_side(scene.shape)):
        statistics.add(labels[window.index], found.source.read(window))
    pixels, means, spreads = statistics.finish()
    polygons, crs = georeference.on_map(outlines, scene.header)
    table = {
        "region": np.arange(1, len(pixels) + 1, dtype=np.int32),
        "pixels": pixels,
        "area": georeference.areas(polygons, crs),
    }
    for name, mean, spread in zip(_column_names(scene.header.band_names, len(means)), means, spreads, strict=True):
        table |= {f"mean_{name}": mean, f"std_{name}": spread}
    preview = running.preview(found.source)
    return Segmentation(
        scene.labels_like_input(labels), polygons, nats, found.reported, table, crs, outlines, scene.header, preview
    )


def _column_names(band_names: tuple[str | None, ...], bands: int) -> list[str]:
    """The bands' names if all are distinct and fit every format's field names, and otherwise their numbers."""
    names = [name for name in band_names if name and re.fullmatch(r"[A-Za-z0-9_]{1,5}", name)]
    return names if len({name.lower() for name in names}) == bands else [str(n + 1) for n in range(bands)]
