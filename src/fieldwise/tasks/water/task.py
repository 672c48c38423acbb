"""The water task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.stacked import Stacked
from fieldwise.core.types import Array, Units
from fieldwise.engine.options import Keyword, RunOptions, TerrainOptions, WriteOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.survey import survey
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.areas import AreaCounter
from fieldwise.io.readers.chunking import chunked_alike
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.readers.zero_border import without_zero_border
from fieldwise.io.types import Image
from fieldwise.tasks.water.bands import CO, CROSS, polarisations, refuse_uncalibrated, units_of
from fieldwise.tasks.water.model import CO_POLARISED, CROSS_POLARISED, Band, WaterMapper
from fieldwise.tasks.water.result import LEGEND, water_outputs

# Only a band whose median is over this is bright enough to be amplitude, and only at these log odds is it taken so.
MIN_AMPLITUDE, MIN_MARGIN = 0.02, 3
NOISE_WINDOWS = 32


class WaterOptions(RunOptions, TerrainOptions, total=False):
    before: Annotated[Image | None, Keyword("An earlier date. Water that was land on it is a flood.")]
    polarisation: Annotated[
        str | None, Keyword("The band to use, or what a single band holds: VH, HV, VV or HH. By default the first.")
    ]
    units: Annotated[Units | None, Keyword("intensity, amplitude or db. By default they are detected.")]


class WaterFileOptions(WaterOptions, WriteOptions, total=False):
    pass


class WaterTask(Task[WaterMapper]):
    def __init__(self, run: Runner, image: Image) -> None:
        before, stated, units = (run.options[name] for name in ("before", "polarisation", "units"))
        if (stated := stated and str(stated).upper()) not in (None, *CROSS, *CO):
            raise InputError(f"Unknown polarisation {stated!r}: choose VH, HV, VV or HH.")
        if units not in (None, "db", "intensity", "amplitude"):
            raise InputError(f"Unknown units {units!r}: choose intensity, amplitude, db.")
        images = chunked_alike(image, *[before] * (before is not None))
        names = "The image", "the date before"
        scenes = run.open_together({name: (each, {}) for name, each in zip(names, images, strict=False)})
        sources = [without_zero_border(without_untagged_fill(scene, draw_sample(scene))) for scene in scenes]
        samples = [draw_sample(source) for source in sources]
        units = [_units(scene, sample, units) for sample, scene in zip(samples, scenes, strict=True)]
        found = [polarisations(samples[n], units[n], scene.header, stated) for n, scene in enumerate(scenes)]
        self.polarisation = next((name for name in found[0] if name in found[-1]), "")
        if not self.polarisation:
            raise InputError("The two dates seem to have no polarisation in common: give the same, and state it.")
        levels, self._bands = CROSS_POLARISED if self.polarisation in CROSS else CO_POLARISED, []
        for first, sample, unit, numbers in zip((0, len(samples[0])), samples, units, found, strict=False):
            refuse_uncalibrated(sample[numbers[self.polarisation]], unit)
            number = numbers[self.polarisation]
            self._bands.append((sample[number], first + number, unit, levels))
        files = tuple(file for scene in scenes for file in scene.header.files)
        placed = next((scene.header for scene in scenes if scene.header.placed), scenes[0].header)
        self.scene, self.source = scenes[0], Stacked(sources)
        self.header = replace(placed.for_result(), tags={}, files=files, classes=LEGEND[: 1 + len(scenes)])
        self.outputs = water_outputs(self.source.shape, self.header)
        self.counter = AreaCounter(self.header.classes, self.source.shape, self.header)

    def fit(self) -> WaterMapper:
        now, *before = (Band.fit(*band) for band in self._bands)
        return WaterMapper(now, before[0] if before else None)

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        for window, results in tiles:
            self.counter.count(window, results[0][0])
            super().merge([(window, results)], sinks)


def _units(scene: Scene, sample: Array, stated: Units | None) -> Units:
    """The sign tells dB from linear units, and the speckle's skewness tells amplitude from intensity."""
    units = units_of(sample, stated := stated or scene.declared.units)
    if stated or units == "db" or np.nanmedian(sample) < MIN_AMPLITUDE:
        return units
    noise = survey(scene, None, NOISE_WINDOWS).noise
    return "amplitude" if noise.units == "amplitude" and (noise.margin or 0) > MIN_MARGIN else units
