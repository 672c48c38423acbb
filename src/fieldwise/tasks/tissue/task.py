"""The steps of the tissue job that run over one image."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldwise.core.header import ClassEntry
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Operator, Source
from fieldwise.core.window import BYTES_PER_VALUE
from fieldwise.engine.previews import Thinned
from fieldwise.engine.runner import Runner
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.opening import Scene
from fieldwise.tasks.fibres.task import FibreTask
from fieldwise.tasks.tissue.estimates import Estimate, Shares

FIBRES = re.compile(r"fib(?:re|er)s?\b", re.I)
# The class map is kept in memory at up to this side, to say where the fibres are.
MAX_MASK_SIDE = 4096


class ClassTask(Task[Operator]):
    """It writes the class map, counts it, and keeps it thinned."""

    def __init__(self, model: Operator, legend: tuple[ClassEntry, ...], source: Source) -> None:
        self._model, self._legend, self.source = model, legend, source
        self.shares = Shares([entry.number for entry in legend], source.shape)
        self.kept = Thinned((1, *source.shape[1:]), MAX_MASK_SIDE, np.int32)

    @property
    def pixel_bytes(self) -> int:
        return BYTES_PER_VALUE * max(self.source.shape[0], 2 * len(self._legend))

    def fit(self) -> Operator:
        return self._model

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        for window, (labels, probability) in tiles:
            self.shares.count(window, labels[0], probability)
            self.kept.write(window, labels)
            sinks[0].write(window, labels)


def fibre_figures(
    run: Runner, scene: Scene, legend: tuple[ClassEntry, ...], labels: Thinned, pixel_size: float | None
) -> dict[str, Estimate]:
    """Within the classes that are named as fibres or, if no class has a name, everywhere."""
    unnamed = all(entry.name == str(entry.number) for entry in legend)
    if not (numbers := [entry.number for entry in legend if unnamed or FIBRES.search(entry.name.replace("_", " "))]):
        return {}
    within = Preview((np.isin(labels.values, numbers),), labels.step)
    fibres = FibreTask(run.survey(scene), "auto", pixel_size, within).result(run)
    others = {name: getattr(fibres, name) for name in ("porosity", "alignment", "direction")}
    return {"diameter": Estimate(fibres.diameter, fibres.diameter_error)} | {
        name: Estimate(value, np.nan) for name, value in others.items()
    }
