"""Regions written as polygons or as a label raster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import PathLike
from fieldwise.io.writers import saving, vectors
from fieldwise.tasks.segmentation.result import RegionBatch, Segmentation

LAYER = "regions"
# Each band adds two more.
FIELDS = ("region", "pixels", "area")


@contextmanager
def region_sinks(
    output: PathLike, header: Header, shape: tuple[int, int, int], *, cog: bool, overwrite: bool
) -> Iterator[tuple[Sink | None, Callable[[RegionBatch], None] | None]]:
    """What takes the labels, or else what takes the polygons. The file appears when the block succeeds."""
    if vectors.vector_driver(output):
        with vectors.polygon_output(output, LAYER, header, len(FIELDS) + 2 * shape[0], overwrite=overwrite) as sink:
            yield None, lambda batch: sink.write(batch.polygons, batch.table, batch.crs)
        return
    if saving.raster_format(output, cog) in (None, "png"):
        raise InputError(
            f"The ending of {output} picks no format: use .gpkg, .geojson, .fgb, .shp, or .tif for labels."
        )
    raster = saving.RasterOutput(output, (1, shape[1], shape[2]), header.for_result("region"), "int32")
    with saving.raster_sinks([raster], cog=cog, overwrite=overwrite) as (labels,):
        yield labels, None


def save_regions(result: Segmentation, path: PathLike, *, cog: bool, overwrite: bool) -> None:
    shape = (len(result.table) - len(FIELDS)) // 2, result.labels.shape[0], result.labels.shape[1]
    with region_sinks(path, result.header, shape, cog=cog, overwrite=overwrite) as sinks:
        write_regions(result, *sinks)


def write_regions(result: Segmentation, labels: Sink | None, polygons: Callable[[RegionBatch], None] | None) -> None:
    if polygons:
        polygons(RegionBatch(result.polygons, result.table, result.crs, result.outlines))
    if labels:
        saving.copy_labels(result.labels, labels)
