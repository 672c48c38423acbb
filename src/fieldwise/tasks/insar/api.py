"""Terrain height from an interferogram, into memory or from file to file."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Progress, Source
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.sample import STRONGEST, draw_sample
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.noise.description import Noise
from fieldwise.tasks.insar.fusion import HeightFusion
from fieldwise.tasks.insar.held_tiles import held_tiles
from fieldwise.tasks.insar.interferograms import Interferogram, open_interferogram
from fieldwise.tasks.insar.result import Height
from fieldwise.tasks.insar.shading import Geometry

# Unwrapping holds about 400 bytes a pixel, so by default its tiles are no larger than this.
MAX_SIDE = 512
# A fringe that is this many pixel spacings high has its spacing in other units, such as degrees.
STEEPEST = 1e5


def estimate_height(
    phase: Any,
    coherence: Any,
    intensity: Any = None,
    *,
    height_of_ambiguity: float,
    looks: float | None = None,
    incidence: float | None = None,
    spacing: float | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Height:
    """Terrain height in metres, up to a constant, with error bars: filtered and unwrapped in one estimate.

    The phase is 2 pi h / `height_of_ambiguity`, wrapped, with the noise that its coherence and `looks` imply. The
    mean intensity is a gain times cos^2(`incidence` - arctan(dh/dcol / `spacing`)), under speckle. The result is the
    most probable surface given both, under a Gaussian field whose smoothness and local roughness are fitted to the
    terrain (after Datcu et al. 1999).

    `phase` is in radians, or is the complex interferogram, without the flat-earth fringes. `coherence` is an image
    or one number. `looks` are estimated unless given. With an `intensity`, give `incidence` in degrees and `spacing`
    in metres of ground between columns, negative if the radar looks towards lower columns. `variable` names one for
    each NetCDF or Zarr input, as in "phase,coherence". The results of chunked input are lazy, in one chunk, since
    whole cycles depend on the whole scene.

    >>> truth = 60 * np.hypot(*np.mgrid[-2:2:96j, -2:2:96j]) ** 2
    >>> noise = np.random.default_rng(0).normal(0, 0.5, truth.shape)
    >>> wrapped = np.angle(np.exp(1j * (2 * np.pi * truth / 100 + noise)))
    >>> result = estimate_height(wrapped, 0.7, height_of_ambiguity=100)
    >>> bool(np.std(result.image - truth) < 2)
    True
    """
    engine = Engine(tile, jobs, scheduler)
    geometry = _checked(intensity is not None, height_of_ambiguity, looks, incidence, spacing)
    with open_interferogram(phase, coherence, intensity, nodata, variable) as given:
        task = HeightFusion.fit(draw_sample(given.source), looks, geometry)
        results = _heights(_bounded(engine, task, given.source), task, given, height_of_ambiguity)
        pictures = running.preview(given.source, results)
        preview = Preview(tuple(raster[:1] for raster in pictures.rasters), pictures.step)
        image, std = map(given.scene.map_like_input, (result[0] for result in results), ("height", "std"))
        return Height(image, std, Noise(looks=task.looks), given.header, preview)


def estimate_height_file(
    phase: Any,
    coherence: Any,
    output: PathLike,
    *,
    height_of_ambiguity: float,
    intensity: Any = None,
    looks: float | None = None,
    incidence: float | None = None,
    spacing: float | None = None,
    std: PathLike | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> Noise:
    """`estimate_height` tile by tile into a file, with outputs and callbacks as for `denoise_file`.

    Memory does not grow with the scene. Tiles wait in a temporary file beside `output`, of 12 bytes a pixel.
    """
    from fieldwise.tasks.denoising.outputs import restoration_sinks  # GDAL is slow to import, and arrays do without

    engine = Engine(tile, jobs, scheduler, progress)
    geometry = _checked(intensity is not None, height_of_ambiguity, looks, incidence, spacing)
    with (
        open_interferogram(phase, coherence, intensity, nodata, variable) as given,
        restoration_sinks(output, std, given.scene.shape, given.header, cog=cog, overwrite=overwrite) as sinks,
    ):
        task = HeightFusion.fit(draw_sample(given.source), looks, geometry)
        if identified:
            identified(Noise(looks=task.looks))
        with held_tiles(height_of_ambiguity, sinks, str(Path(output).parent)) as held:
            _bounded(engine, task, given.source).run(task, given.source, [held])
    return Noise(looks=task.looks)


def _checked(shaded: bool, ambiguity: Any, looks: Any, incidence: Any, spacing: Any) -> Geometry | None:
    def number(value: Any) -> float:
        return float(value) if isinstance(value, Real) else math.nan

    if not 0 < abs(number(ambiguity)) < STRONGEST:
        raise InputError(f"height_of_ambiguity must be the metres of one fringe, other than zero, not {ambiguity!r}.")
    if looks is not None:
        checks.number("looks", looks, 1)
    if not shaded:
        return None
    if not 0 < number(incidence) < 90:
        raise InputError(f"An intensity needs the incidence, in degrees between 0 and 90, not {incidence!r}.")
    if not abs(ambiguity) / STEEPEST < abs(number(spacing)) < math.inf:
        raise InputError(f"An intensity needs the spacing, in metres of ground between columns, not {spacing!r}.")
    return Geometry(math.radians(incidence), float(ambiguity / (2 * math.pi * spacing)))


def _bounded(engine: Engine, task: HeightFusion, source: Source) -> Engine:
    large = engine.tile is None and engine.side(source.shape, task.halo) > MAX_SIDE + 2 * task.halo
    return replace(engine, tile=MAX_SIDE) if large else engine


def _heights(engine: Engine, task: HeightFusion, given: Interferogram, ambiguity: float) -> list[Any]:
    """Heights and their error bars as arrays. If those are lazy, Dask unwraps the tiles and one task joins them."""
    shape, dtype = given.scene.shape, given.scene.dtype
    if given.source.lazy is None:
        sinks = [ArraySink(shape, dtype) for _ in range(2)]
        with held_tiles(ambiguity, sinks) as held:
            engine.run(task, given.source, [held])
        return [sink.values for sink in sinks]
    tiles = running.rasters(engine, task, given.source, [(3, np.float32)])[0]
    join = partial(_joined, engine.side(given.source.shape, task.halo), ambiguity, dtype)
    both = tiles.rechunk(-1).map_blocks(join, chunks=(2, *shape[1:]), meta=np.empty((0, 0, 0), dtype))
    return [both[:1], both[1:]]


def _joined(side: int, ambiguity: float, dtype: Any, tiles: Array) -> Array:
    sinks = [ArraySink((1, tiles.shape[1], tiles.shape[2]), dtype) for _ in range(2)]
    with held_tiles(ambiguity, sinks) as held:
        for window in Window.covering(tiles.shape).tiles(side):
            held.write(window, tiles[window.index])
    return np.concatenate([sink.values for sink in sinks])
