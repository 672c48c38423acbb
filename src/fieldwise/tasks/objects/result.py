"""What `find_objects` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Criterion: TypeAlias = Literal["auto", "area", "compactness", "elongation"]
Ranges: TypeAlias = Mapping[str, tuple[float | None, float | None]]
"""For some columns, the least and the most that an object may have. `None` leaves that end open."""

COLUMNS = (
    *("object", "row", "col", "x", "y"),
    *("pixels", "area", "perimeter", "length", "width", "angle", "compactness", "elongation"),
    *("mean", "background", "contrast", "snr", "texture"),
    *("threshold", "joins", "breaks", "percolation", "cut"),
)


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

    def within(self, ranges: Ranges) -> Array:
        kept = np.ones(len(self), bool)
        for name, (least, most) in checked(ranges).items():
            kept &= (self.table[name] >= least) & (self.table[name] <= most)
        return kept

    def numbered(self, first: int) -> "Catalogue":
        table = self.table | {"object": np.arange(first, first + len(self), dtype=np.int32)}
        return Catalogue({name: table[name] for name in COLUMNS}, self.runs)

    def painted(self, top: int, left: int, bottom: int, right: int) -> Array:
        """The objects' numbers in a window of the scene."""
        place, row, col, length = self.runs.T.astype(np.int64)
        start, stop = np.maximum(col, left), np.minimum(col + length, right)
        counts = np.maximum(stop - start, 0) * ((row >= top) & (row < bottom))
        firsts = (row - top) * (right - left) + start - left
        labels = np.zeros((bottom - top, right - left), np.int32)
        pixels = np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        labels.ravel()[pixels] = np.repeat(self.table["object"][place], counts)
        return labels


def checked(ranges: Ranges) -> dict[str, tuple[float, float]]:
    """The ranges with their open ends made infinite."""
    if not isinstance(ranges, Mapping):
        raise InputError(f"select must map columns to ranges, as in {{'length': (10, None)}}, not {ranges!r}.")
    closed = {}
    for name, ends in ranges.items():
        if name not in COLUMNS[1:]:
            raise InputError(f"Objects cannot be selected by {name!r}: choose from {', '.join(COLUMNS[1:])}.")
        try:
            least, most = ends
            closed[name] = -np.inf if least is None else float(least), np.inf if most is None else float(most)
        except (TypeError, ValueError):
            raise InputError(f"Give the range of {name} as (least, most), with None for an open end.") from None
        if not closed[name][0] <= closed[name][1]:
            raise InputError(f"The range of {name} is empty: give its least value first.")
    return closed


def _renumbered(labels: Any, numbers: Array) -> Any:
    """In the same kind of array."""
    if hasattr(labels, "dims"):
        return labels.copy(data=_renumbered(labels.data, numbers))
    if hasattr(labels, "dask"):
        return labels.map_blocks(numbers.take, meta=numbers[:0, None])
    return np.ma.masked_array(numbers[labels]) if np.ma.isMaskedArray(labels) else numbers[labels]


@dataclass(frozen=True, eq=False)
class CloseUp:
    """The smoothed image round the clearest object, at full resolution and in the image's units."""

    values: Array
    top: int
    left: int


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects as labels, as a table and as polygons."""

    labels: Any
    """0 for the background, and otherwise 1 to n from the top down, in the kind of array that went in."""
    dark: bool
    """Whether the objects are darker than their background."""
    noise: Noise
    catalogue: Catalogue = field(repr=False)
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)
    close_up: CloseUp | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def table(self) -> dict[str, Array]:
        """Columns with a row for each label: position, geometry, contrast, texture and thresholds."""
        return self.catalogue.table

    @cached_property
    def polygons(self) -> list[Any]:
        """A shapely polygon for each label, in map units; for a plain array, x is the column and y the row."""
        from fieldwise.tasks.objects.outputs import map_polygons

        return map_polygons(self.catalogue, self.header)[0]

    def select(self, mask: Any = None, /, **ranges: tuple[float | None, float | None]) -> Self:
        """The objects that a boolean `mask` and ranges such as `length=(10, None)` both keep, numbered afresh."""
        kept = self.catalogue.within(ranges)
        if mask is not None:
            if np.shape(mask) != kept.shape or np.asarray(mask).dtype != bool:
                raise InputError(f"The mask must hold True or False for each of the {len(self)} objects.")
            kept &= np.asarray(mask)
        catalogue = self.catalogue.take(kept).numbered(1)
        numbers = np.append(0, np.cumsum(kept) * kept).astype(np.int32)
        return replace(self, labels=_renumbered(self.labels, numbers), catalogue=catalogue)

    def plot(self) -> "Figure":
        """A matplotlib figure of the outlines over the image, and of the objects through the layers of thresholds."""
        from fieldwise.tasks.objects.figure import draw_objects

        return draw_objects(self)

    def save(self, path: PathLike, *, cog: bool = False, overwrite: bool = False) -> None:
        """Write polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`), the table (`.csv`) or labels (`.tif`)."""
        from fieldwise.tasks.objects.outputs import object_writer

        with object_writer(path, self.header, self.labels.shape, cog=cog, overwrite=overwrite) as write:
            write(self.catalogue, self.labels.shape[0])
