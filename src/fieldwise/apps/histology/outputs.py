"""Nuclei as outlines, as a table or as labels."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from fieldwise.apps.histology.measuring import COLUMNS
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster
from fieldwise.io.writers.tables import Features, Table

QUPATH_FIELDS = ("objectType", "measurements")


@dataclass(frozen=True)
class Detections(Features):
    """In GeoJSON, each also says that it is a detection, and has its figures once more where QuPath looks for them."""

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Any]:
        with super().open(path, cog) as sink:
            qupath = SimpleNamespace(write=lambda shapes, table, crs: sink.write(shapes, _for_qupath(table), crs))
            yield qupath if path.suffix.endswith("json") else sink


def nuclei_outputs(shape: tuple[int, ...], header: Header) -> list[Output]:
    return [
        Detections("output", header, "nuclei", COLUMNS, QUPATH_FIELDS),
        Table("output", header, COLUMNS),
        Raster("output", (1, shape[-2], shape[-1]), header.for_result("nucleus"), np.int32),
    ]


def stain_outputs(shape: tuple[int, ...], header: Header) -> list[Raster]:
    rows, cols = shape[-2:]
    stains = Raster("amounts", (2, rows, cols), header.for_result("haematoxylin", "eosin"))
    return [Raster("output", (3, rows, cols), header), stains]


def _for_qupath(table: dict[str, Array]) -> dict[str, Array]:
    """GDAL writes text that is JSON as an object."""
    names = COLUMNS[COLUMNS.index("area") :]
    rows = np.column_stack([table[name] for name in names]).round(4).tolist()
    measurements = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    return table | {
        "objectType": np.full(len(rows), "detection", object),
        "measurements": np.array(measurements, object),
    }
