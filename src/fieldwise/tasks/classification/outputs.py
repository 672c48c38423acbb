"""A map of classes and its probabilities, as files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldwise.core.header import Axis, ClassEntry, Header
from fieldwise.core.types import PathLike
from fieldwise.io.writers.saving import RasterOutput, copy_rasters, raster_sinks
from fieldwise.tasks.classification.result import Classification


def class_outputs(
    labels: PathLike,
    probability: PathLike | None,
    shape: tuple[int, ...],
    header: Header,
    legend: tuple[ClassEntry, ...],
) -> list[RasterOutput]:
    """The map has the smallest type that holds its numbers, since only small ones can have a palette."""
    rows, cols = shape[-2:]
    dtype = next(name for name in ("uint8", "uint16", "int32") if np.iinfo(name).max >= max(legend).number)
    names = tuple(entry.name for entry in legend)
    stack = replace(header.for_result(*names), variable="probability", axes=(Axis("class", names),))
    return [
        RasterOutput(Path(labels), (1, rows, cols), replace(header.for_result("class"), classes=legend), dtype),
        RasterOutput(probability, (len(legend), rows, cols), stack),
    ]


def save_classification(
    result: Classification, path: PathLike, probability: PathLike | None, *, cog: bool, overwrite: bool
) -> None:
    outputs = class_outputs(path, probability, result.labels.shape, result.header, result.legend)
    with raster_sinks(outputs, cog=cog, overwrite=overwrite) as sinks:
        copy_rasters([result.labels, result.probability], sinks)
