"""Terrain height from an interferogram, into memory or from file to file."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from fieldwise.api import running
from fieldwise.errors import InputError
from fieldwise.io.scenes.arrays import ArraySink
from fieldwise.io.scenes.interferograms import Interferogram, open_interferogram
from fieldwise.restoration.height.fusion import HeightFusion
from fieldwise.restoration.height.shading import Geometry
from fieldwise.restoration.height.stitching import Stitcher
from fieldwise.results import Array, Noise, PathLike, Preview
from fieldwise.results.height import Height
from fieldwise.tiling.engine import Engine
from fieldwise.tiling.protocols import Progress, Sink, Source
from fieldwise.tiling.sample import draw_sample
from fieldwise.tiling.window import Window

# Tiles wait in a temporary file until their cycles are known. Up to this size it stays in memory.
SPOOL_BYTES = 2**26
# Unwrapping holds about 400 bytes a pixel, so by default its tiles are no larger than this.
MOST_SIDE = 512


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
    from fieldwise.io.products.restorations import restoration_sinks  # GDAL is slow to import, and arrays do without

    engine = Engine(tile, jobs, scheduler, progress)
    geometry = _checked(intensity is not None, height_of_ambiguity, looks, incidence, spacing)
    with (
        open_interferogram(phase, coherence, intensity, nodata, variable) as given,
        restoration_sinks(output, std, given.scene.shape, given.header, cog=cog, overwrite=overwrite) as sinks,
    ):
        task = HeightFusion.fit(draw_sample(given.source), looks, geometry)
        if identified:
            identified(Noise(looks=task.looks))
        _run(
            _bounded(engine, task, given.source),
            task,
            given.source,
            height_of_ambiguity,
            sinks,
            str(Path(output).parent),
        )
    return Noise(looks=task.looks)


def _checked(shaded: bool, ambiguity: Any, looks: Any, incidence: Any, spacing: Any) -> Geometry | None:
    def number(value: Any) -> float:
        return float(value) if isinstance(value, Real) else math.nan

    if not 0 < abs(number(ambiguity)) < math.inf:
        raise InputError(f"height_of_ambiguity must be the metres of one fringe, other than zero, not {ambiguity!r}.")
    if looks is not None and not 1 <= number(looks) < math.inf:
        raise InputError(f"looks must be a number of 1 or more, not {looks!r}.")
    if not shaded:
        return None
    if not 0 < number(incidence) < 90:
        raise InputError(f"An intensity needs the incidence, in degrees between 0 and 90, not {incidence!r}.")
    if not 0 < abs(number(spacing)) < math.inf:
        raise InputError(f"An intensity needs the spacing, in metres of ground between columns, not {spacing!r}.")
    return Geometry(math.radians(incidence), float(ambiguity / (2 * math.pi * spacing)))


def _bounded(engine: Engine, task: HeightFusion, source: Source) -> Engine:
    large = engine.tile is None and engine.side(source.shape, task.halo) > MOST_SIDE + 2 * task.halo
    return replace(engine, tile=MOST_SIDE) if large else engine


def _heights(engine: Engine, task: HeightFusion, given: Interferogram, ambiguity: float) -> list[Any]:
    """Heights and their error bars as arrays. If those are lazy, Dask unwraps the tiles and one task joins them."""
    shape, dtype = given.scene.shape, given.scene.dtype
    if given.source.lazy is None:
        sinks = [ArraySink(shape, dtype) for _ in range(2)]
        _run(engine, task, given.source, ambiguity, sinks, None)
        return [sink.values for sink in sinks]
    tiles = running.rasters(engine, task, given.source, [(3, np.float32)])[0]
    join = partial(_joined, engine.side(given.source.shape, task.halo), ambiguity, dtype)
    both = tiles.rechunk(-1).map_blocks(join, chunks=(2, *shape[1:]), meta=np.empty((0, 0, 0), dtype))
    return [both[:1], both[1:]]


def _joined(side: int, ambiguity: float, dtype: Any, tiles: Array) -> Array:
    sinks = [ArraySink((1, tiles.shape[1], tiles.shape[2]), dtype) for _ in range(2)]
    with _held(ambiguity, sinks, None) as held:
        for window in Window.covering(tiles.shape).tiles(side):
            held.write(window, tiles[window.index])
    return np.concatenate([sink.values for sink in sinks])


def _run(
    engine: Engine,
    task: HeightFusion,
    source: Source,
    ambiguity: float,
    sinks: Sequence[Sink | None],
    folder: str | None,
) -> None:
    with _held(ambiguity, sinks, folder) as held:
        engine.run(task, source, [held])


@contextmanager
def _held(ambiguity: float, sinks: Sequence[Sink | None], folder: str | None) -> Iterator["_HeldTiles"]:
    with SpooledTemporaryFile(SPOOL_BYTES, dir=folder) as file:
        yield (held := _HeldTiles(file))
        held.release(ambiguity / (2 * math.pi), sinks)


class _HeldTiles:
    """A sink that keeps tiles of unwrapped phase until all have been seen."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stitcher = file, Stitcher()
        self._windows: list[Window] = []

    def write(self, window: Window, values: Array) -> None:
        phase, variance, known = values
        pieces = self._stitcher.add(phase, variance, (window.top, window.left))
        for array in (np.where(known, values[:2], np.nan), pieces):
            np.save(self._file, array)
        self._windows.append(window)

    def release(self, metres_per_radian: float, sinks: Sequence[Sink | None]) -> None:
        corrections = self._stitcher.corrections()
        self._file.seek(0)
        for window in self._windows:
            (phase, variance), pieces = np.load(self._file), np.load(self._file)
            height = metres_per_radian * (phase + corrections.phase[pieces])
            std = abs(metres_per_radian) * np.sqrt(variance + corrections.variance[pieces])
            for sink, values in zip(sinks, (height, std), strict=True):
                if sink is not None:
                    sink.write(window, values[None])
