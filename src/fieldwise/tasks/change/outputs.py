"""A change map as a raster or as polygons, written tile by tile."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import PathLike
from fieldwise.core.window import Window, tile_side
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.writers.saving import RasterOutput, raster_format, raster_sinks
from fieldwise.io.writers.vectors import polygon_output, vector_driver
from fieldwise.tasks.change.result import BRIGHTER, DARKER, LEGEND, UNCHANGED, Change


@contextmanager
def change_sinks(
    output: PathLike, probability: PathLike | None, size: tuple[int, ...], header: Header, *, cog: bool, overwrite: bool
) -> Iterator[list[Sink | None]]:
    """Sinks for the labels, the probability and the signed probability, of which polygons are made."""
    as_polygons, shape = vector_driver(output), (1, size[0], size[1])
    if not as_polygons and raster_format(output, cog) in (None, "png"):
        raise InputError(
            f"The ending of {Path(output)} picks no format: use .tif, .cog.tif, .zarr or .nc for a raster, "
            "or .gpkg, .geojson, .fgb or .shp for polygons."
        )
    outputs = [
        RasterOutput(
            None if as_polygons else output, shape, replace(header.for_result("change"), classes=LEGEND), "uint8"
        ),
        RasterOutput(probability, shape, header.for_result("probability")),
    ]
    with ExitStack() as stack:
        polygons = None
        if as_polygons:
            from fieldwise.io.writers.patches import FIELDS, PatchSink

            file = stack.enter_context(polygon_output(output, "change", header, len(FIELDS), overwrite=overwrite))
            polygons = PatchSink(file, header, Window.covering(shape))
        yield [*stack.enter_context(raster_sinks(outputs, cog=cog, overwrite=overwrite)), polygons]


def save_change(result: Change, path: PathLike, probability: PathLike | None, *, cog: bool, overwrite: bool) -> None:
    # One array holds all of the result, so that a lazy one is computed once.
    with (
        open_scene(result.probability + 2 * result.direction) as packed,
        change_sinks(path, probability, packed.shape[1:], result.header, cog=cog, overwrite=overwrite) as sinks,
    ):
        for window in Window.covering(packed.shape).tiles(tile_side(packed.shape)):
            values = packed.read(window)
            direction = (values > 1).astype(np.int8) - (values < 0)
            labels = np.array([UNCHANGED, BRIGHTER, DARKER], np.uint8)[direction] * np.isfinite(values)
            chance = values - 2 * direction
            for sink, raster in zip(sinks, (labels, chance, np.nan_to_num(chance * direction)), strict=True):
                if sink is not None:
                    sink.write(window, raster)
