"""The change task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.stacked import Stacked
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_windows
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.chunking import chunked_alike
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.change.detector import ChangeDetector
from fieldwise.tasks.change.result import BRIGHTER, change_outputs

# Only the kind of noise matters here, and a few windows tell it.
NOISE_WINDOWS = 32
# Change is rare, so it is sought in a larger sample than noise is: a million pixels.
CHANGE_WINDOWS = 256


class ChangeTask(Task[ChangeDetector]):
    def __init__(self, run: Runner, before: Image, after: Image) -> None:
        before, after = chunked_alike(before, after)
        first, second = run.open_together({"The first date": (before, {}), "the second date": (after, {})})
        if first.shape[0] != second.shape[0]:
            raise InputError(
                f"The dates have {first.shape[0]} and {second.shape[0]} bands: give both the same bands, in one order."
            )
        if second.header.reorders(first.header.band_names):
            orders = " and as ".join(", ".join(map(str, scene.header.band_names)) for scene in (first, second))
            raise InputError(f"The dates have their bands as {orders}: give both in one order.")
        one, other = (run.survey(scene, NOISE_WINDOWS) for scene in (first, second))
        placed = first.header if first.header.placed else second.header
        self.header = replace(placed.for_result(), tags={}, files=first.header.files + second.header.files)
        self.scene, self.source = first, Stacked([one.source, other.source])
        self.noises: tuple[Noise, Noise] = one.reported, other.reported
        self.outputs = change_outputs(first.shape, self.header)
        self.pixels = np.zeros(BRIGHTER + 1, np.int64)
        """How many have each label."""
        self._kind_given = bool(run.options["noise"] and run.options["noise"].kind)

    def fit(self) -> ChangeDetector:
        return ChangeDetector.fit(*draw_windows(self.source, CHANGE_WINDOWS), self.noises, self._kind_given)

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        for window, results in tiles:
            self.pixels += np.bincount(results[0].ravel(), minlength=len(self.pixels))
            super().merge([(window, results)], sinks)
