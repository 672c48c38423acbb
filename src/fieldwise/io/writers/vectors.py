"""Polygons and their table, written in batches, so that memory does not grow with their number."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.io.writers.saving import reporting_failure
from fieldwise.io.writers.staging import staged

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
MAX_SHAPEFILE_FIELDS = 255
# Vertices held before they are written: about 50 MB.
BATCH_VERTICES = 10**6


def vector_driver(output: PathLike) -> str | None:
    driver = DRIVERS.get(Path(output).suffix.lower())
    # GDAL gives a Shapefile's ending in lower case, whatever it was asked for.
    return None if driver == "ESRI Shapefile" and Path(output).suffix != ".shp" else driver


class PolygonSink:
    """Takes polygons in map units, as `georeference.on_map` gives them. Write at least once, if only no rows."""

    def __init__(self, path: Path, layer: str) -> None:
        self._path, self._layer, self._driver = path, layer, vector_driver(path)
        self._held: list[tuple[Array, dict[str, Array]]] = []
        self._vertices = self._written = 0
        self._crs: Any = None

    def write(self, polygons: Any, table: dict[str, Array], crs: Any) -> None:
        if self._vertices > BATCH_VERTICES:
            self._flush(last=False)
        polygons, self._crs = np.array(polygons, object), crs
        self._held.append((polygons, table))
        self._vertices += int(shapely.get_num_coordinates(polygons).sum())

    def finish(self) -> None:
        """GDAL says nothing when a full disk cuts its last write short, so the file is read back."""
        import pyogrio

        self._flush(last=True)
        with _as_os_error():
            whole = pyogrio.read_info(self._path, force_feature_count=True)["features"] == self._written
            last = pyogrio.raw.read(self._path, skip_features=self._written - 1)[2] if self._written else [b""]
        if not whole or len(last) != 1 or last[0] is None:
            raise OSError("it was cut short")

    def _flush(self, last: bool) -> None:
        import pyogrio

        polygons, names = np.concatenate([part for part, _ in self._held]), list(self._held[0][1])
        # The first batch fixes the layer's type, and a later one may hold a polygon in several parts.
        several = not last or self._written > 0 or any(polygon.geom_type == "MultiPolygon" for polygon in polygons)
        with _as_os_error(), warnings.catch_warnings(action="ignore", category=UserWarning):  # that there is no CRS
            pyogrio.raw.write(
                self._path,
                shapely.to_wkb(polygons),
                [np.concatenate([table[name] for _, table in self._held]) for name in names],
                names,
                layer=None if self._driver == "ESRI Shapefile" else self._layer,
                driver=self._driver,
                geometry_type="MultiPolygon" if several else "Polygon",
                promote_to_multi=several,
                crs=self._crs.to_wkt() if self._crs else None,
                append=self._written > 0,
                layer_options=self._layer_options(),
                # Older GDAL, and so older QGIS, warns of any later version.
                dataset_options={"VERSION": "1.3"} if self._driver == "GPKG" and not self._written else {},
            )
        self._held, self._vertices, self._written = [], 0, self._written + len(polygons)

    def _layer_options(self) -> dict[str, Any]:
        if self._driver == "GeoJSON" and self._crs and not self._crs.to_authority(100):
            # GeoJSON can name a coordinate system only by its code. Without one, readers assume degrees.
            return {"RFC7946": "YES", "COORDINATE_PRECISION": 15}
        return {"SPATIAL_INDEX": "NO"} if self._driver == "FlatGeobuf" else {}  # which would reorder the rows


@contextmanager
def polygon_output(
    output: PathLike, layer: str, header: Header, fields: int, *, overwrite: bool
) -> Iterator[PolygonSink]:
    """Check an output that has a `vector_driver`, and give its sink. The file appears when the block succeeds."""
    driver = vector_driver(output)
    if driver == "ESRI Shapefile" and fields > MAX_SHAPEFILE_FIELDS:
        raise InputError(f"A Shapefile has too few fields for {fields} columns: write a .gpkg.")
    if driver == "GeoJSON" and header.crs and not (header.crs.is_projected or header.crs.is_geographic):
        raise InputError("GeoJSON cannot hold this scene's local coordinate system: write a .gpkg.")
    refuse_other_layers(Path(output), layer)
    with staged([output], header.files, overwrite=overwrite) as (path,), reporting_failure(output):
        yield (sink := PolygonSink(path, layer))
        sink.finish()


def refuse_other_layers(path: Path, layer: str) -> None:
    """A GeoPackage is replaced whole, so one that holds a user's other work is not."""
    if path.suffix.lower() == ".gpkg" and (others := set(_layers(path)) - {layer}):
        raise OutputExistsError(
            f"{path} holds other layers ({', '.join(sorted(others))}), so it is kept: choose another name."
        )


def field_names(path: Path) -> tuple[str, ...]:
    import pyogrio

    return tuple(pyogrio.read_info(path, 0)["fields"]) if _layers(path) else ()


def is_blank(path: Path) -> bool:
    """Whether it has neither fields nor features. GeoJSON keeps its fields only in its features."""
    import pyogrio

    return len(_layers(path)) == 1 and not field_names(path) and pyogrio.read_info(path)["features"] == 0


def _layers(path: Path) -> list[str]:
    import pyogrio

    try:
        return [name for name, _ in pyogrio.list_layers(path)] if path.is_file() else []
    except pyogrio.errors.DataSourceError:
        return []


@contextmanager
def _as_os_error() -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        yield
    except (DataLayerError, DataSourceError) as error:
        raise OSError(error) from error
