"""The task of measuring fibres."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core import checks
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Source
from fieldwise.core.reduced import Reduced
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.survey import Survey
from fieldwise.engine.task import Task, Tiles
from fieldwise.tasks.fibres.brightness import Brightness
from fieldwise.tasks.fibres.meter import DIAMETER_BINS, DIRECTION_BINS, PORE_SHIFT, Meter, Tally
from fieldwise.tasks.fibres.result import Distribution, Fibres
from fieldwise.tasks.lines.task import SIGNS, Polarity

# What the scatter between blocks cannot show, as measured on simulated mats: pixels, and a share of the diameter.
EDGE_ERROR, SHAPE_ERROR = 0.2, 0.015
# Fewer chords than this could be chance.
MIN_CHORDS = 20


class FibreTask(Task[Meter]):
    """It is fitted at once, since that chooses the resolution at which it reads."""

    outputs = ()

    def __init__(
        self, found: Survey, polarity: Polarity = "auto", pixel_size: float | None = None, within: Preview | None = None
    ) -> None:
        sign, self._found = SIGNS[checks.choice("polarity", polarity, tuple(SIGNS))], found
        self._sizes = found.header.pixel_size
        if pixel_size is not None:
            self._sizes = (size := checks.positive("pixel_size", pixel_size)), size
        meter = Meter.fit(found.source, Brightness.fit(found.sample, found.noise), sign)
        self._meter = replace(meter, aspect=self._sizes[0] / self._sizes[1] if self._sizes else 1, within=within)
        self.source, self.noises = Reduced(found.source, meter.gauge.step), [found.reported]

    @property
    def pixel_bytes(self) -> int:
        return 128 + super().pixel_bytes

    def fit(self) -> Meter:
        return self._meter

    @staticmethod
    def apply(fitted: Meter, source: Source, window: Window) -> Sequence[Any]:
        return [fitted.tally(source, window)]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        self._tally = Tally.total([tally for _, (tally,) in tiles])

    def result(self, run: Runner) -> Fibres:
        run.run(self, [])
        tally, gauge = self._tally, self._meter.gauge
        weights, sums = tally.blocks[:, 2:].T
        total = weights.sum() if weights.sum() >= MIN_CHORDS else np.nan
        mean, unit = sums.sum() / total, gauge.step * (self._sizes[1] if self._sizes else 1)
        # The variance of a ratio over clusters, with the small-sample correction of the jackknife.
        scatter = np.sum(((sums - mean * weights) / np.maximum(total - weights, total / 4)) ** 2)
        pores = tally.pores - PORE_SHIFT * tally.outline * tally.shifts / total
        # Without fibres, the edges are those of other things.
        directions = tally.directions * np.isfinite(total)
        order = tally.order / (directions.sum() or np.nan)
        return Fibres(
            float(unit * mean),
            float(unit * np.sqrt(scatter + EDGE_ERROR**2 + (SHAPE_ERROR * mean) ** 2)),
            float(unit * np.sqrt(np.maximum(tally.squares / total - mean**2, 0))),
            "µm" if self._sizes else "pixels",
            float(np.clip(pores / tally.pixels, 0, 1)),
            float(np.degrees(np.angle(order)) / 2 % 180),
            float(abs(order)),
            Distribution.of(unit * DIAMETER_BINS, tally.diameters * np.isfinite(total)).trimmed(),
            Distribution.of(DIRECTION_BINS, directions),
            "bright" if gauge.sign > 0 else "dark",
            self._found.reported,
            self._found.header,
        )
