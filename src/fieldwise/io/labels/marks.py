"""Places whose class is known, for training or validation, on a scene's grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.labels.legends import Colour

MAX_CLASSES = 255
MAX_NUMBER = 2**31 - 1
SCAN_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Marks:
    title: str
    """What messages call them."""
    source: Source
    """One band of class numbers."""
    names: Mapping[int, str] = field(default_factory=dict)
    colours: Mapping[int, Colour] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    own_numbers: bool = True
    """False where the classes were numbered here: names in alphabetical order, and numbers that include 0 from 1."""

    def read(self, window: Window) -> Array:
        """`(row, col)` class numbers, 0 where there is no mark."""
        values = self.source.read(window)[0]
        marked = (values != 0) & ~np.isnan(values)
        numbers = np.zeros(window.shape, np.int32)
        numbers[marked] = class_numbers(values[marked], self.title)
        return numbers

    def scan(self) -> Iterator[tuple[Window, Array, list[int]]]:
        """Each tile that holds a mark, with its classes. Marks that miss the scene are refused at the end."""
        met: set[int] = set()
        for window in Window.covering(self.source.shape).tiles(SCAN_SIDE):
            numbers = self.read(window)
            if classes := np.unique(numbers[numbers > 0]).tolist():
                met.update(classes)
                if len(met) > MAX_CLASSES:
                    raise InputError(f"{self.title} has over {MAX_CLASSES} classes: give it classes, not ids.")
                yield window, numbers, classes
        if not met:
            raise InputError(
                f"{self.title} marks no pixel of the image: check that it covers the same place, "
                "and that its coordinate system is set."
            )


def class_numbers(values: Array, title: str) -> Array:
    if (odd := (values < 0) | (values > MAX_NUMBER) | (values != np.round(values))).any():
        raise InputError(
            f"{title} has the class {values[odd][0]:g}: number the classes 1, 2, 3 and so on, or name them."
        )
    return values.astype(np.int32)


def renumbered(values: Array, old: Array) -> Array:
    """Each value's place among the sorted `old` numbers, from 1, or 0 for NaN. In a map, 0 means missing."""
    return np.where(np.isnan(values), 0, np.searchsorted(old, values) + 1).astype(np.int32)


def refuse_several_bands(bands: int, title: str) -> None:
    if bands != 1:
        raise InputError(f"{title} has {bands} bands: give one band of class numbers.")
