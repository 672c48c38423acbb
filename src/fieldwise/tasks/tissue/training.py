"""One classifier for a series, from areas drawn on any of its images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.header import ClassEntry
from fieldwise.core.mosaic import Mosaic
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.sample import draw_sample
from fieldwise.io.labels.legends import Colour, legend, name_key
from fieldwise.io.labels.marks import Marks
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.learning import learn
from fieldwise.tasks.classification.model import Model
from fieldwise.tasks.classification.training import gather


@dataclass(frozen=True)
class _Renumbered:
    """One image's marks, if it has any, in the numbers of the series."""

    shape: tuple[int, int, int]
    marks: Marks | None
    numbers: dict[int, int]
    dtype: Any = float
    lazy: Any = None

    def read(self, window: Window) -> Array:
        own = self.marks.read(window) if self.marks else np.zeros(window.shape)
        return np.select([own == number for number in (0, *self.numbers)], [0.0, *self.numbers.values()])[None]


def train(sources: Sequence[Source], marks: Sequence[Marks | None]) -> tuple[Model, tuple[ClassEntry, ...]]:
    """Classes match by name, since each file numbers only those that it has."""
    numbers: dict[str, int] = {}
    names: dict[int, str] = {}
    colours: dict[int, Colour] = {}
    parts = []
    for source, each in zip(sources, marks, strict=True):
        own = {}
        for old in sorted({number for _, _, present in each.scan() for number in present}) if each else ():
            assert each
            name = each.names.get(old) or str(old)
            own[old] = new = numbers.setdefault(name_key(name), old if old not in names else max(names) + 1)
            names.setdefault(new, name)
            if old in each.colours:
                colours.setdefault(new, each.colours[old])
        parts.append(_Renumbered((1, *source.shape[1:]), each, own))
    mosaic, title = Mosaic(sources), " with ".join(each.title for each in marks if each)
    reader, examples, present = gather(Marks(title, Mosaic(parts), names), mosaic, mosaic.shape[0])
    sample = draw_sample(mosaic)
    return learn(Inputs.fit([sample], False), sample, reader, examples, present), legend(present, names, colours)
