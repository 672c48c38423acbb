"""Objects as a table, with their pixels as runs along rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.types import Array

Criterion: TypeAlias = Literal["auto", "area", "compactness", "elongation"]
Ranges: TypeAlias = Mapping[str, tuple[float | None, float | None]]
"""For some columns, the least and the most that an object may have. `None` leaves that end open."""

COLUMNS = (
    *("object", "row", "col", "x", "y"),
    *("pixels", "area", "perimeter", "length", "width", "angle", "compactness", "elongation"),
    *("mean", "background", "contrast", "snr", "texture"),
    *("threshold", "joins", "breaks", "percolation", "cut"),
    *("length_m", "width_m"),
)
# The further columns of a microscope's stack, by the axis that each counts along.
FRAME_COLUMNS = {"time": "frame", "z": "slice"}


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Objects in memory that grows with their outlines, not with the scene."""

    table: dict[str, Array]
    runs: Array
    """Each stretch of an object along a row: the object's place in the table, the row, the column and the length."""

    @classmethod
    def joined(cls, parts: Sequence["Catalogue"]) -> Self:
        firsts = np.cumsum([0, *map(len, parts)])
        runs = [part.runs + np.array([first, 0, 0, 0], np.int32) for part, first in zip(parts, firsts, strict=False)]
        return cls(
            {name: np.concatenate([part.table[name] for part in parts]) for name in parts[0].table}, np.vstack(runs)
        )

    def __len__(self) -> int:
        return len(self.table["row"])

    def take(self, chosen: Array) -> "Catalogue":
        """The objects of a mask, or those at some places in their order."""
        table = {name: column[chosen] for name, column in self.table.items()}
        places = np.full(len(self), -1, np.int32)
        places[chosen] = np.arange(len(table["row"]))
        runs = np.column_stack([places[self.runs[:, 0]], self.runs[:, 1:]])
        return Catalogue(table, runs[runs[:, 0] >= 0])

    def first_frame(self) -> "Catalogue":
        return self.take(self.within({name: (0, 0) for name in FRAME_COLUMNS.values() if name in self.table}))

    def within(self, ranges: Ranges) -> Array:
        kept = np.ones(len(self), bool)
        for name, (least, most) in checked(ranges, tuple(self.table)).items():
            kept &= (self.table[name] >= least) & (self.table[name] <= most)
        return kept

    def numbered(self, first: int) -> "Catalogue":
        table = self.table | {"object": np.arange(first, first + len(self), dtype=np.int32)}
        return Catalogue(
            {name: table[name] for name in (*COLUMNS, *FRAME_COLUMNS.values()) if name in table}, self.runs
        )

    def painted(self, top: int, left: int, bottom: int, right: int, axes: Sequence[Axis] = ()) -> Array:
        """The objects' numbers in a window of the scene, or of each frame along a stack's `axes`."""
        place, row, col, length = self.runs[(self.runs[:, 1] >= top) & (self.runs[:, 1] < bottom)].T.astype(np.int64)
        start, stop = np.maximum(col, left), np.minimum(col + length, right)
        counts = np.maximum(stop - start, 0)
        labels = np.zeros((*(len(axis.values) for axis in axes), bottom - top, right - left), np.int32)
        frames = [self.table[FRAME_COLUMNS[axis.name]][place] for axis in axes]
        firsts = np.ravel_multi_index([*frames, row - top, start - left], labels.shape, mode="clip")
        pixels = np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        labels.ravel()[pixels] = np.repeat(self.table["object"][place], counts)
        return labels


def columns(header: Header) -> tuple[str, ...]:
    along = [axis.name for axis in header.frame_axes]
    return (*COLUMNS, *(column for axis, column in FRAME_COLUMNS.items() if axis in along))


def checked(ranges: Ranges, known: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The ranges with their open ends made infinite."""
    if not isinstance(ranges, Mapping):
        raise InputError(f"select must map columns to ranges, as in {{'length': (10, None)}}, not {ranges!r}.")
    closed = {}
    for name, ends in ranges.items():
        if name not in (choices := [column for column in known if column != "object"]):
            raise InputError(f"Objects cannot be selected by {name!r}: choose from {', '.join(choices)}.")
        try:
            least, most = ends
            closed[name] = -np.inf if least is None else float(least), np.inf if most is None else float(most)
        except (TypeError, ValueError):
            raise InputError(f"Give the range of {name} as (least, most), with None for an open end.") from None
        if not closed[name][0] <= closed[name][1]:
            raise InputError(f"The range of {name} is empty: give its least value first.")
    return closed


@dataclass(frozen=True, eq=False)
class CloseUp:
    """The smoothed image round the clearest object, at full resolution and in the image's units."""

    values: Array
    top: int
    left: int
