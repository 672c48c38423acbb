"""The task of finding edges or ridges."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fieldwise.core import checks
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_tiles
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.types import Image
from fieldwise.io.writers.rasters import Raster
from fieldwise.tasks.lines.channels import Channels
from fieldwise.tasks.lines.detector import LineDetector
from fieldwise.tasks.lines.kinds import LineKind
from fieldwise.tasks.lines.result import Lines, LineSummary, line_outputs, write_maps

Polarity = Literal["auto", "bright", "dark"]
SIGNS = {"auto": None, "bright": 1, "dark": -1}
SAMPLE_SIDE, MIN_TILES, MAX_TILES = 256, 4, 16


class LineTask(Task[LineDetector]):
    """Its one raster stacks all the maps."""

    def __init__(self, run: Runner, image: Image, kind: LineKind, polarity: Polarity = "auto") -> None:
        self._kind, self._sign = kind, SIGNS[checks.choice("polarity", polarity, tuple(SIGNS))]
        self.scene = run.open(image)
        self._found = run.survey(self.scene)
        self.source, self.noises = self._found.source, [self._found.reported]
        self.outputs = [Raster("maps", (4 - kind.odd, *self.source.shape[1:]), self.scene.header)]

    @property
    def pixel_bytes(self) -> int:
        return 128 + super().pixel_bytes

    def fit(self) -> LineDetector:
        count = int(np.clip(np.prod(self.source.shape[1:]) // (4 * SAMPLE_SIDE**2), MIN_TILES, MAX_TILES))
        channels = Channels.fit(self._found.sample, self._found.noise, self._kind.channels)
        return LineDetector.fit(self._kind, channels, draw_tiles(self.source, SAMPLE_SIDE, count), self._sign)

    @property
    def polarity(self) -> Literal["bright", "dark"] | None:
        return None if self._kind.odd else "bright" if self.fitted.strengths[0].sign > 0 else "dark"

    def result(self, run: Runner) -> Lines:
        (maps,), like = run.arrays(self), self.scene.map_like_input
        return Lines(
            like(maps[0] > 0, "mask"),
            like(maps[1], "strength"),
            like(maps[2], "direction"),
            None if self._kind.odd else like(maps[3], "width"),
            self.polarity,
            self.fitted.threshold,
            self._found.reported,
            self.scene.header,
            preview(self.source, [maps]),
            maps,
        )


class LineFileTask(LineTask):
    """It has an output for each map, and one for the lines."""

    def __init__(self, run: Runner, image: Image, kind: LineKind, polarity: Polarity = "auto") -> None:
        super().__init__(run, image, kind, polarity)
        self.outputs = line_outputs(self.source.shape, self.scene.header, kind.name)
        self._pixels = 0

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        for window, (maps,) in tiles:
            self._pixels += int(np.sum(maps[0] > 0))
            write_maps(sinks, window, maps)

    @property
    def summary(self) -> LineSummary:
        return LineSummary(self._pixels, self.polarity, self.fitted.threshold, self._found.reported)
