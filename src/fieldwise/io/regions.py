"""Regions written as polygons or as a label raster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from fieldwise.errors import InputError
from fieldwise.io import saving, vectors
from fieldwise.io.staging import staged
from fieldwise.results import Header, PathLike, Segmentation
from fieldwise.tiling.window import Window

LAYER = "regions"
wrote_regions = partial(vectors.begins_with_fields, ["region", "pixels", "area"])


@contextmanager
def region_writer(
    output: PathLike, header: Header, bands: int, *, cog: bool, overwrite: bool
) -> Iterator[Callable[[Segmentation], None]]:
    """Check the output now, and give a function that writes it. The file appears when the block succeeds."""
    if vectors.vector_driver(output):
        with vectors.polygon_output(output, LAYER, header, 3 + 2 * bands, overwrite=overwrite) as sink:
            yield lambda result: sink.write(result.polygons, result.table, result.crs)
        return
    if saving.raster_format(output, cog) in (None, "png"):
        raise InputError(
            f"The ending of {output} picks no format: use .gpkg, .geojson, .fgb, .shp, or .tif for labels."
        )
    with staged([output], header.files, overwrite=overwrite) as (path,), saving.reporting_failure(output):

        def write(result: Segmentation) -> None:
            labels = np.asarray(result.labels)[None]
            with saving.raster_sink(path, labels.shape, header.for_result("region"), "int32", cog) as raster:
                raster.write(Window.covering(labels.shape), labels)

        yield write
