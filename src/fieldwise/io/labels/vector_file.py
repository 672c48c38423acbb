"""The shapes and attributes of a vector file, or of a table of points."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.names import is_remote
from fieldwise.core.quiet import ignoring
from fieldwise.io.gdal import gdal_reason, vector_path
from fieldwise.io.labels.csv_table import read_table
from fieldwise.io.labels.features import Features
from fieldwise.io.labels.qupath import is_qupath, read_qupath
from fieldwise.io.readers.paths import SHAPEFILE_PARTS, is_local


def read_features(path: Path, layer: str | None, option: str) -> Features:
    """`option` is the one that chooses the layer."""
    if not (is_local(str(path)) or is_remote(path)):
        raise InputNotFoundError.at(path)
    try:
        if path.suffix.lower() == ".csv":
            return read_table(path)
        listed = _listed(path) if path.suffix.lower() in (".geojson", ".json") else []
        if is_qupath(listed):
            return _annotations(path, listed)
        # GDAL warns of heights, measures and repeated ids, none of which is used.
        with vector_path(path) as name, ignoring():
            about, _, shapes, columns = pyogrio.raw.read(name, _layer(path, name, layer, option), force_2d=True)
    except (UnicodeError, json.JSONDecodeError, csv.Error) as error:
        raise ReadError(f"Cannot read {path} ({error}): repair it, and save it as UTF-8.") from error
    except (DataSourceError, DataLayerError, IsADirectoryError, PermissionError) as error:
        raise ReadError(f"Cannot read {path} ({gdal_reason(error)}): check that it is a whole vector file.") from error
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    # Editors leave features without a shape. But GDAL also passes over one that it cannot parse.
    if shapely.is_geometry(shapes).sum() < len(listed) or not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise _spoiled(path)
    return Features(shapes, about["crs"], dict(zip(about["fields"], columns, strict=True)))


def files_of(path: Path) -> tuple[str, ...]:
    """The file and, if it is a Shapefile, its other parts."""
    parts = SHAPEFILE_PARTS if path.suffix.lower() == ".shp" else ()
    return tuple(str(path.absolute().with_suffix(ending)) for ending in (path.suffix, *parts))


def _layer(path: Path, name: Path, asked: str | None, option: str) -> str:
    layers: list[str] = [layer for layer, kind in pyogrio.list_layers(name) if kind]
    if not layers:
        raise InputError(f"{path} holds no shapes: save its points or polygons as a GeoPackage.")
    if asked not in layers and (asked is not None or len(layers) > 1):
        problem = "holds several layers" if asked is None else f"has no layer {asked!r}"
        raise InputError(f"{path} {problem}: set its layer (--{option}) to one of {', '.join(layers)}.")
    return asked or layers[0]


def _listed(path: Path) -> list[dict[str, Any]]:
    """The features of a GeoJSON file that have a shape. QuPath also writes a bare list of them, or a single one."""
    document = json.loads(path.read_bytes())
    features = document.get("features", [document]) if isinstance(document, dict) else document
    features = features if isinstance(features, list) else []
    return [feature for feature in features if isinstance(feature, dict) and feature.get("geometry")]


def _annotations(path: Path, listed: list[dict[str, Any]]) -> Features:
    try:
        return read_qupath(listed)
    except (AttributeError, TypeError, shapely.GEOSException) as error:
        raise _spoiled(path) from error


def _spoiled(path: Path) -> ReadError:
    return ReadError(
        f"{path} has a feature that lacks its type, or whose coordinates are not numbers: repair it or remove it."
    )
