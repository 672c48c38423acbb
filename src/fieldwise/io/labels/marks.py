"""Places whose class is known, for training or validation, from any kind of input and on a scene's grid."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError
from fieldwise.core.names import file_name, is_remote
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.labels.legends import Colour, flag_names
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids
from fieldwise.io.readers.paths import is_local

VECTOR_ENDINGS = (
    *(".gpkg", ".shp", ".geojson", ".geojsonl", ".json", ".fgb", ".kml", ".kmz"),
    *(".gml", ".gpx", ".sqlite", ".gdb", ".tab", ".zip", ".csv"),
)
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


@contextmanager
def open_marks(
    marks: Any, scene: Scene, role: str, field: str | None = None, layer: str | None = None
) -> Iterator[Marks]:
    """`marks` is a label image, a raster or vector file, or a GeoDataFrame. `role` names it if it has no path."""
    path = os.fspath(marks) if isinstance(marks, str | os.PathLike) else None
    title = path or f"The {role}"
    if path and not is_local(path):
        if is_remote(path):
            raise InputError(f"The {role} {file_name(path)} is an address: download it, and give the file.")
        raise InputNotFoundError.at(path)
    if Path(path).suffix.lower() in VECTOR_ENDINGS if path else hasattr(type(marks), "geometry"):
        from fieldwise.io.labels.vector_marks import vector_marks

        yield vector_marks(path or marks, title, scene, field, layer, role)
    elif path:
        from fieldwise.io.labels.label_file import LabelFile

        with closing(LabelFile(path, scene.shape, scene.header)) as file:
            # A classifier knows a prior map's categories by number, so these cannot depend on which a scene has.
            yield file.marks(zero_is_class=role != "prior map")
    else:
        attrs = dict(getattr(marks, "attrs", {}))
        names = flag_names(attrs)
        if attrs.pop("flag_meanings", None) is not None:  # An image may not be a map of categories, but marks may.
            marks = marks.copy(deep=False)
            marks.attrs = attrs
        with open_scene(marks) as labels:
            refuse_several_bands(labels.shape[0], title)
            refuse_other_grids({title: labels, "the image": scene})
            yield Marks(title, labels, names, files=labels.header.files)


def refuse_several_bands(bands: int, title: str) -> None:
    if bands != 1:
        raise InputError(f"{title} has {bands} bands: give one band of class numbers.")
