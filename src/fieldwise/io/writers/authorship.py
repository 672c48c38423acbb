"""Whether fieldwise wrote a file."""

from pathlib import Path

import rasterio
from rasterio.errors import RasterioError

from fieldwise.io.gdal import open_dataset
from fieldwise.io.readers.opening import cube_format
from fieldwise.io.writers import geotiff, vectors
from fieldwise.tasks.objects.result import COLUMNS


def wrote(path: Path) -> bool:
    if _wrote_result(path):
        return True
    from fieldwise.tasks.classification.classifier_file import is_classifier

    return is_classifier(path)


def _wrote_result(path: Path) -> bool:
    """A raster names its software. A table has no place for that, and is known by its columns."""
    if cube_format(path):
        from fieldwise.io.writers.cubes import wrote_cube

        return wrote_cube(path)
    if vectors.vector_driver(path):
        from fieldwise.io.writers import patches
        from fieldwise.tasks.segmentation import outputs as regions

        fields, tables = vectors.field_names(path), (regions.FIELDS, patches.FIELDS, tuple(COLUMNS[:5]))
        return any(fields[: len(ours)] == ours for ours in tables) or vectors.is_blank(path)
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return file.readline(1000).rstrip() == ",".join(COLUMNS).encode()
    try:
        # A sidecar may be left from an earlier file of this name.
        with rasterio.Env(GDAL_PAM_ENABLED=False), open_dataset(path) as dataset:
            return bool(dataset.tags().get(geotiff.SOFTWARE_TAG, "").startswith(geotiff.SOFTWARE))
    except RasterioError:
        return False
