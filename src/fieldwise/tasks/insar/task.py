"""The unwrapping and height tasks, whose tiles wait until the whole cycles between them are known."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Operator
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.options import Keyword, RunOptions, WriteOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import STRONGEST
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.types import Image
from fieldwise.io.writers.rasters import Raster, write_tile
from fieldwise.noise.description import Noise
from fieldwise.tasks.insar.assembly import assemble
from fieldwise.tasks.insar.fusion import HeightFusion
from fieldwise.tasks.insar.interferograms import Interferogram, open_interferogram
from fieldwise.tasks.insar.result import millimetres_per_radian, surface_outputs
from fieldwise.tasks.insar.shading import Geometry
from fieldwise.tasks.insar.unwrapping import Unwrapper

# A fringe that is this many pixel spacings high has its spacing in other units, such as degrees.
STEEPEST = 1e5


class UnwrapFileOptions(RunOptions, WriteOptions, total=False):
    pass


class HeightOptions(RunOptions, total=False):
    looks: Annotated[float | None, Keyword("Those of the interferogram. By default they are estimated.")]
    incidence: Annotated[float | None, Keyword("With an intensity: the angle from the vertical, in degrees.")]
    spacing: Annotated[
        float | None,
        Keyword("With an intensity: metres of ground between columns, negative if the radar looks to lower ones."),
    ]


class HeightFileOptions(HeightOptions, WriteOptions, total=False):
    pass


class SurfaceTask(Task[Operator]):
    """Its operator gives the tiles that `assemble` takes. The outputs hold the phase times `scale`."""

    def __init__(
        self, run: Runner, given: Interferogram, operator: Operator, scale: float, name: str, units: str
    ) -> None:
        self.scene, self.source, self._operator, self._scale = given.scene, given.source, operator, scale
        self.header = replace(given.header.for_result(name), band_units=(units,))
        self.outputs: list[Raster] = surface_outputs(self.scene.shape, self.header, self.scene.dtype)
        self._folder = (output := run.paths.get("output")) and Path(output).parent

    def fit(self) -> Operator:
        return self._operator

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        _write(tiles, sinks, Window.covering(self.source.shape), self._scale, self._folder)

    def lazy(self, side: int) -> list[Any]:
        """Dask unwraps the tiles, and one of its tasks joins them."""
        from fieldwise.engine.lazy import lazy_results

        (_, rows, cols), dtype = self.scene.shape, self.scene.dtype
        (tiles,) = lazy_results(self.fitted, self.source.lazy, side, [Raster("phase", (4, rows, cols), self.header)])
        join = partial(_joined, side, self._scale, dtype)
        joined = tiles.rechunk(-1).map_blocks(join, chunks=(3, rows, cols), meta=np.empty((0, 0, 0), dtype))
        return [joined[:1], joined[1:2], joined[2:].astype(np.int32)]


class UnwrapTask(SurfaceTask):
    pixel_bytes, even_tiles = 256, True

    def __init__(self, run: Runner, interferogram: Image, coherence: Any, wavelength: float | None) -> None:
        """With a wavelength, the outputs are displacements."""
        # One coherence for all pixels weighs none above another.
        given = open_interferogram(run, interferogram, 1.0 if coherence is None else coherence, with_power=True)
        given.checked_sample()
        operator = Unwrapper(zeros_missing=coherence is None and not given.scene.header.complex)
        if wavelength is None:
            super().__init__(run, given, operator, 1, "phase", "rad")
        else:
            super().__init__(run, given, operator, millimetres_per_radian(wavelength), "displacement", "mm")


class HeightTask(SurfaceTask):
    pixel_bytes = 400

    def __init__(self, run: Runner, phase: Image, coherence: Any, intensity: Image | None, ambiguity: float) -> None:
        looks, incidence, spacing = (run.options[name] for name in ("looks", "incidence", "spacing"))
        geometry = _checked(intensity is not None, ambiguity, looks, incidence, spacing)
        given = open_interferogram(run, phase, coherence, intensity)
        fusion = HeightFusion.fit(given.checked_sample(), looks, geometry)
        super().__init__(run, given, fusion, ambiguity / (2 * math.pi), "height", "m")
        self.noises = [Noise(looks=fusion.looks)]


def _write(tiles: Tiles, sinks: Sequence[Any], scene: Window, scale: float, folder: Any = None) -> None:
    for window, phase, variance, components in assemble(((at, each) for at, (each,) in tiles), scene, folder):
        write_tile(sinks, window, (scale * phase[None], abs(scale) * np.sqrt(variance)[None], components[None]))


def _joined(side: int, scale: float, dtype: Any, tiles: Array) -> Array:
    scene = Window.covering(tiles.shape)
    sinks = [ArraySink((1, *scene.shape), dtype) for _ in range(3)]
    _write(((window, [tiles[window.index]]) for window in scene.tiles(side)), sinks, scene, scale)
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
