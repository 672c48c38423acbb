"""Shapes and their table, written in batches, so that memory does not grow with their number."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array
from fieldwise.io.gdal import vector_path
from fieldwise.io.writers import sidecars
from fieldwise.io.writers.staging import check_ending

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".json": "GeoJSON", ".fgb": "FlatGeobuf", ".shp": "ESRI Shapefile"}
# GDAL would read all of such a file to append to it, so batches gather in a GeoPackage, which is then streamed.
WRITTEN_AT_ONCE = ("GeoJSON", "FlatGeobuf")
# Vertices held before they are written: about 50 MB.
BATCH_VERTICES = 10**6
MAX_SHAPEFILE_NAME = 10


class VectorSink:
    """Takes shapes in map units, as `georeference.on_map` gives them. Write at least once, if only no rows."""

    def __init__(self, path: Path, layer: str, geometry: str, signature: str) -> None:
        self._path, self._layer, self._geometry, self._signature = path, layer, geometry, signature
        self._spool = path.with_name("spool.gpkg") if DRIVERS[path.suffix] in WRITTEN_AT_ONCE else path
        self._held: list[tuple[Array, dict[str, Array]]] = []
        self._vertices = self._written = 0
        self._crs: Any = None

    def write(self, shapes: Any, table: dict[str, Array], crs: Any) -> None:
        if self._vertices > BATCH_VERTICES:
            self._flush(self._spool, multi=True)
        shapes, self._crs = np.array(shapes, object), crs
        self._held.append((shapes, table))
        self._vertices += int(shapely.get_num_coordinates(shapes).sum())

    def finish(self) -> None:
        if not self._written:
            multi = any(shape.geom_type.startswith("Multi") for shapes, _ in self._held for shape in shapes)
            self._flush(self._path, multi)
        else:
            self._flush(self._spool, multi=True)
            if self._spool != self._path:
                with pyogrio.raw.open_arrow(self._spool) as (meta, stream):
                    options = self._options(self._path, multi=True)
                    pyogrio.raw.write_arrow(stream, self._path, geometry_name=meta["geometry_name"], **options)
        self._check_whole()

    def _flush(self, path: Path, multi: bool) -> None:
        """The first batch fixes the layer's type, and a later one may hold a shape in several parts."""
        shapes, names = np.concatenate([part for part, _ in self._held]), list(self._held[0][1])
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapes),
            [np.concatenate([table[name] for _, table in self._held]) for name in names],
            _short_names(names) if path.suffix == ".shp" else names,
            promote_to_multi=multi,
            append=self._written > 0,
            **self._options(path, multi),
        )
        self._held, self._vertices, self._written = [], 0, self._written + len(shapes)

    def _options(self, path: Path, multi: bool) -> dict[str, Any]:
        driver, creation = DRIVERS[path.suffix], {}
        if path.suffix != ".shp" and not (self._written and path == self._spool):
            creation["DESCRIPTION"] = self._signature
        if driver == "GeoJSON" and self._crs and not self._crs.to_authority(100):
            # GeoJSON can name a coordinate system only by its code. Without one, readers assume degrees.
            creation |= {"RFC7946": "YES", "COORDINATE_PRECISION": "15"}
        if driver == "FlatGeobuf":
            creation["SPATIAL_INDEX"] = "NO"  # which would reorder the rows
        return {
            "layer": None if path.suffix == ".shp" else self._layer,
            "driver": driver,
            "geometry_type": "Multi" * multi + self._geometry,
            "crs": self._crs.to_wkt() if self._crs else None,
            "layer_options": creation,
            # Older GDAL, and so older QGIS, warns of any later version.
            "dataset_options": {"VERSION": "1.3"} if driver == "GPKG" and not self._written else {},
        }

    def _check_whole(self) -> None:
        """GDAL says nothing when a full disk cuts its last write short, so the file is read back."""
        if DRIVERS[self._path.suffix] == "GeoJSON":  # GDAL would load all of it to reach the last feature.
            check_ending(self._path, b"]\n}\n")
            return
        info = pyogrio.read_info(self._path, 0, force_feature_count=True)
        last = pyogrio.raw.read(self._path, 0, skip_features=self._written - 1)[2] if self._written else [b""]
        whole = info["features"] == self._written and len(last) == 1 and last[0] is not None
        # The spatial index is written last, and a Shapefile's coordinate system in a file of its own.
        indexed = self._path.suffix != ".gpkg" or info["capabilities"]["fast_spatial_filter"]
        if not (whole and indexed) or (self._crs and not info["crs"]):
            raise OSError("it was cut short")


@contextmanager
def vector_sink(path: Path, layer: str, geometry: str, signature: str) -> Iterator[VectorSink]:
    # GDAL crashes if a quota on files stops it halfway through a Shapefile's, so they are tried first.
    for step in (Path.touch, Path.unlink):
        for file in (path, *sidecars.parts(path)):
            step(file)
    try:
        with vector_path(path) as name, ignoring(UserWarning):  # that there is no coordinate system
            yield (sink := VectorSink(name, layer, geometry, signature))
            sink.finish()
    except (DataLayerError, DataSourceError, pyogrio.errors.CRSError) as error:
        raise OSError(error) from error


def _short_names(names: list[str]) -> list[str]:
    """Cut to fit a Shapefile. If any would then be alike, as dates are, those that were cut are numbered instead."""
    cut = [name[:MAX_SHAPEFILE_NAME] for name in names]
    if len(set(cut)) == len(cut):
        return cut
    stems = [name.split("_")[0][:5] for name in names]
    return [name if name == cut[n] else f"{stems[n]}_{stems[: n + 1].count(stems[n])}" for n, name in enumerate(names)]
