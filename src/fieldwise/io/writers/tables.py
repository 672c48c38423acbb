"""Outputs with a row for each thing found: features in a vector file, or a plain table."""

import csv
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.writers.existing import geopackage_tables, layer_info
from fieldwise.io.writers.provenance import Provenance

MAX_SHAPEFILE_FIELDS = 255


@dataclass(frozen=True)
class Features:
    """Shapes with their attributes. The sink has `write(shapes, table, crs)`."""

    name: str
    header: Header
    layer: str
    fields: tuple[str, ...]
    optional: tuple[str, ...] = ()
    """Patterns of the fields that a run on another input may give."""
    geometry: str = "Polygon"
    endings: tuple[str, ...] = (".gpkg", ".geojson", ".json", ".fgb", ".shp")

    def check(self, path: Path) -> None:
        ending, crs = path.suffix.lower(), self.header.crs
        if ending == ".shp" and len(self.fields) > MAX_SHAPEFILE_FIELDS:
            raise InputError(f"A Shapefile has too few fields for {len(self.fields)} columns: write a .gpkg.")
        if ending.endswith("json") and crs and not (crs.is_projected or crs.is_geographic):
            raise InputError("GeoJSON cannot hold this scene's local coordinate system: write a .gpkg.")
        if ending == ".gpkg" and (others := ", ".join(sorted(geopackage_tables(path) - {self.layer}))):
            raise OutputExistsError(f"{path} holds other layers ({others}), so it is kept: choose another name.")

    def is_ours(self, path: Path) -> bool:
        """By its fields, so that a file to which the user has added one is kept."""
        from fieldwise.io.writers.vectors import MAX_SHAPEFILE_NAME

        if (info := layer_info(path)) is None:
            return False
        if not len(info["fields"]):  # GeoJSON keeps its fields only in its features.
            return bool(info["features"] == 0 and path.suffix != ".shp")
        fields = [name[: MAX_SHAPEFILE_NAME if path.suffix == ".shp" else None] for name in self.fields]
        return _are_ours(info["fields"], fields, self.optional)

    def open(self, path: Path, cog: bool) -> AbstractContextManager[Any]:
        from fieldwise.io.writers.vectors import vector_sink

        return vector_sink(path, self.layer, self.geometry, str(Provenance.of(self.header.files)))


def _labels_and_confidence(values: Array) -> tuple[Array, Array]:
    return values[0], values[1]


@dataclass(frozen=True)
class Patches(Features):
    """The connected patches of each label of a map or mask, as polygons. The sink takes tiles in reading order.

    The fields are a patch's number, those of its label, its pixels, its area and its mean confidence.
    """

    labels: Mapping[int, tuple[Any, ...]] = field(kw_only=True)
    """The values of the labels' own fields. Any other label gets no polygons."""
    split: Callable[[Array], tuple[Array, Array]] = field(default=_labels_and_confidence, kw_only=True)
    """A tile's labels and their confidence. By default they are its two bands."""
    shape: tuple[int, int, int] = field(kw_only=True)
    dtype = np.float32

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Sink]:
        from fieldwise.io.writers.patches import PatchSink

        with super().open(path, cog) as file:
            yield PatchSink(file, self.fields, self.labels, self.split, self.header, Window.covering(self.shape))


@dataclass(frozen=True)
class Curves(Features):
    """The curves of a mask one pixel wide, as lines between their ends and junctions. The sink takes tiles in order.

    The fields are a line's number, its length in pixels, and the mean along it of each band that follows the mask.
    """

    geometry: str = "LineString"
    shape: tuple[int, int, int] = field(kw_only=True)

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Sink]:
        from fieldwise.io.writers.curves import CurveSink

        with super().open(path, cog) as file:
            yield CurveSink(file, self.fields, self.header, Window.covering(self.shape))


@dataclass(frozen=True)
class Table:
    """Rows in a CSV file. The sink is a function of some more rows, as a dictionary of columns."""

    name: str
    header: Header
    fields: tuple[str, ...]
    optional: tuple[str, ...] = ()
    """As patterns, the columns that a run on another input may give."""
    endings: tuple[str, ...] = (".csv",)

    def check(self, path: Path) -> None:
        pass

    def is_ours(self, path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            return _are_ours(next(csv.reader([file.readline(2**16)])), self.fields, self.optional)

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Callable[[dict[str, Array]], None]]:
        with path.open("w", encoding="utf-8", newline="") as file:
            (rows := csv.writer(file)).writerow(map(_as_text, self.fields))
            yield lambda table: rows.writerows(
                zip(*(map(_as_text, table[name].tolist()) for name in self.fields), strict=True)
            )


def _are_ours(found: Sequence[str], fields: Sequence[str], optional: Sequence[str]) -> bool:
    known = all(name in fields or any(fnmatchcase(name, pattern) for pattern in optional) for name in found)
    return known and set(fields[:2]) <= set(found)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. What is missing is an empty cell."""
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")) else cell
