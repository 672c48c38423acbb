"""The height task, whose tiles wait until the whole cycles between them are known."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.options import Keyword, RunOptions, WriteOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import STRONGEST, draw_sample
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.types import Image
from fieldwise.io.writers.rasters import Raster, write_tile
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import restoration_outputs
from fieldwise.tasks.insar.fusion import HeightFusion
from fieldwise.tasks.insar.interferograms import open_interferogram
from fieldwise.tasks.insar.shading import Geometry
from fieldwise.tasks.insar.stitching import Stitcher

# Up to this size, the file of waiting tiles stays in memory.
SPOOL_BYTES = 2**26
# A fringe that is this many pixel spacings high has its spacing in other units, such as degrees.
STEEPEST = 1e5


class HeightOptions(RunOptions, total=False):
    looks: Annotated[float | None, Keyword("Those of the interferogram. By default they are estimated.")]
    incidence: Annotated[float | None, Keyword("With an intensity: the angle from the vertical, in degrees.")]
    spacing: Annotated[
        float | None,
        Keyword("With an intensity: metres of ground between columns, negative if the radar looks to lower ones."),
    ]


class HeightFileOptions(HeightOptions, WriteOptions, total=False):
    pass


class HeightTask(Task[HeightFusion]):
    pixel_bytes = 400

    def __init__(self, run: Runner, phase: Image, coherence: Any, intensity: Image | None, ambiguity: float) -> None:
        options, output = run.options, run.paths.get("output")
        self._looks, self._ambiguity, self._folder = options["looks"], ambiguity, output and Path(output).parent
        self._geometry = _checked(
            intensity is not None, ambiguity, self._looks, options["incidence"], options["spacing"]
        )
        given = open_interferogram(run, phase, coherence, intensity)
        self.scene, self.source, self.header = given.scene, given.source, given.header
        self.outputs = restoration_outputs(self.scene.shape, self.header, self.scene.dtype)
        self.noises = [Noise(looks=self.fitted.looks)]

    def fit(self) -> HeightFusion:
        return HeightFusion.fit(draw_sample(self.source), self._looks, self._geometry)

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        _stitch(tiles, sinks, self._ambiguity, self._folder)

    def lazy(self, side: int) -> list[Any]:
        """Dask unwraps the tiles, and one of its tasks joins them."""
        from fieldwise.engine.lazy import lazy_results

        (_, rows, cols), dtype = self.scene.shape, self.scene.dtype
        (tiles,) = lazy_results(self.fitted, self.source.lazy, side, [Raster("phase", (3, rows, cols), self.header)])
        join = partial(_joined, side, self._ambiguity, dtype)
        both = tiles.rechunk(-1).map_blocks(join, chunks=(2, rows, cols), meta=np.empty((0, 0, 0), dtype))
        return [both[:1], both[1:]]


def _stitch(tiles: Tiles, sinks: Sequence[Any], ambiguity: float, folder: Any = None) -> None:
    stitcher, windows, metres_per_radian = Stitcher(), [], ambiguity / (2 * math.pi)
    with SpooledTemporaryFile(SPOOL_BYTES, dir=folder) as file:
        for window, (values,) in tiles:
            phase, variance, known = values
            np.save(file, np.where(known, values[:2], np.nan))
            np.save(file, stitcher.add(phase, variance, (window.top, window.left)))
            windows.append(window)
        corrections = stitcher.corrections()
        file.seek(0)
        for window in windows:
            (phase, variance), pieces = np.load(file), np.load(file)
            height = metres_per_radian * (phase + corrections.phase[pieces])
            std = abs(metres_per_radian) * np.sqrt(variance + corrections.variance[pieces])
            write_tile(sinks, window, (height[None], std[None]))


def _joined(side: int, ambiguity: float, dtype: Any, tiles: Array) -> Array:
    sinks = [ArraySink((1, tiles.shape[1], tiles.shape[2]), dtype) for _ in range(2)]
    _stitch(((window, [tiles[window.index]]) for window in Window.covering(tiles.shape).tiles(side)), sinks, ambiguity)
    return np.concatenate([sink.values for sink in sinks])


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
