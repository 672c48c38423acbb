"""Regions written as polygons or as a label raster."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely

from fieldwise.errors import InputError, OutputExistsError
from fieldwise.io import saving
from fieldwise.io.staging import staged
from fieldwise.results import Header, PathLike, Segmentation
from fieldwise.tiling.window import Window

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
LAYER = "regions"
# A dBASE table has 255 fields: three of a region's own, and two for each band.
MOST_SHAPEFILE_BANDS = 126


@contextmanager
def region_writer(
    output: PathLike, header: Header, bands: int, *, cog: bool, overwrite: bool
) -> Iterator[Callable[[Segmentation], None]]:
    """Check the output now, and give a function that writes it. The file appears when the block succeeds."""
    driver, raster = DRIVERS.get(Path(output).suffix.lower()), saving.raster_format(output, cog)
    # GDAL gives a Shapefile's ending in lower case, whatever it was asked for.
    if (not driver and raster in (None, "png")) or (driver == "ESRI Shapefile" and Path(output).suffix != ".shp"):
        raise InputError(
            f"The ending of {output} picks no format: use .gpkg, .geojson, .fgb, .shp, or .tif for labels."
        )
    if driver == "ESRI Shapefile" and bands > MOST_SHAPEFILE_BANDS:
        raise InputError(f"A Shapefile has too few fields for {bands} bands: write a .gpkg.")
    if driver == "GeoJSON" and header.crs and not (header.crs.is_projected or header.crs.is_geographic):
        raise InputError("GeoJSON cannot hold this scene's local coordinate system: write a .gpkg.")
    refuse_other_layers(Path(output))
    with staged([output], header.files, overwrite=overwrite) as (path,):

        def write(result: Segmentation) -> None:
            with saving.reporting_failure(output):
                if driver:
                    write_polygons(path, result)
                    return
                plain = Header(header.crs, header.transform, header.gcps, header.rpcs, ("region",), tags=header.tags)
                labels = np.asarray(result.labels)[None]
                with saving.raster_sink(path, labels.shape, plain, "int32", cog) as sink:
                    sink.write(Window.covering(labels.shape), labels)

        yield write


def refuse_other_layers(path: Path) -> None:
    """A GeoPackage is replaced whole, so one that holds a user's other work is not."""
    if path.suffix.lower() == ".gpkg" and (others := set(_layers(path)) - {LAYER}):
        raise OutputExistsError(
            f"{path} holds other layers ({', '.join(sorted(others))}), so it is kept: choose another name."
        )


def wrote_regions(path: Path) -> bool:
    import pyogrio

    return bool(_layers(path)) and pyogrio.read_info(path, 0)["fields"][:3].tolist() == ["region", "pixels", "area"]


def _layers(path: Path) -> list[str]:
    import pyogrio

    try:
        return [name for name, _ in pyogrio.list_layers(path)] if path.is_file() else []
    except pyogrio.errors.DataSourceError:
        return []


def write_polygons(path: Path, result: Segmentation) -> None:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    driver, several = DRIVERS[path.suffix.lower()], any(p.geom_type == "MultiPolygon" for p in result.polygons)
    options = {}
    if driver == "GeoJSON":
        # GeoJSON can name a coordinate system only by its code. Without one, readers assume degrees.
        options = (
            {"RFC7946": "YES", "COORDINATE_PRECISION": 15} if result.crs and not result.crs.to_authority(100) else {}
        )
    elif driver == "FlatGeobuf":
        options = {"SPATIAL_INDEX": "NO"}  # which would reorder the regions
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a plain picture has no CRS
            pyogrio.raw.write(
                path,
                shapely.to_wkb(result.polygons),
                list(result.table.values()),
                list(result.table),
                layer=LAYER,
                driver=driver,
                geometry_type="MultiPolygon" if several else "Polygon",
                promote_to_multi=several,
                crs=result.crs.to_wkt() if result.crs else None,
                layer_options=options,
                # Older GDAL, and so older QGIS, warns of any later version.
                dataset_options={"VERSION": "1.3"} if driver == "GPKG" else {},
            )
            written = pyogrio.raw.read(path)[2]
    except (DataLayerError, DataSourceError) as error:
        raise OSError(error) from error
    if len(written) != len(result.polygons) or any(shape is None for shape in written):
        raise OSError("it was cut short")
