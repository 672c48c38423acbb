"""The shapes and attributes of a vector file, or of a table of points."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import Array
from fieldwise.io.gdal import gdal_reason

# The headings under which a table holds its points, and their coordinate system. The first pair that it has is taken.
COORDINATES = (
    (("lon", "long", "lng", "longitude"), ("lat", "latitude"), "EPSG:4326"),
    (("easting",), ("northing",), None),
    (("x",), ("y",), None),
)


def read_features(path: str, layer: str | None, option: str) -> tuple[Array, Any, dict[str, Array]]:
    """The shapes, their coordinate system and their attributes. `option` is the one that chooses the layer."""
    if not Path(path).exists():
        raise InputNotFoundError.at(path)
    ending = Path(path).suffix.lower()
    try:
        with warnings.catch_warnings(action="ignore"):  # of heights, measures and repeated ids, none of which is used
            if ending == ".csv":
                return _table(path)
            about, _, shapes, columns = pyogrio.raw.read(path, _layer(path, layer, option), force_2d=True)
        # Editors leave features without a shape. But GDAL also passes over one that it cannot parse.
        drawn = _drawn(path) if ending in (".geojson", ".json") else 0
    except (UnicodeError, json.JSONDecodeError) as error:
        raise ReadError(f"Cannot read {path} ({error}): repair it, and save it as UTF-8.") from error
    except (DataSourceError, DataLayerError) as error:
        raise ReadError(f"Cannot read {path} ({gdal_reason(error)}): check that it is a whole vector file.") from error
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    if shapely.is_geometry(shapes).sum() < drawn or not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise ReadError(
            f"{path} has a feature that lacks its type, or whose coordinates are not numbers: repair it or remove it."
        )
    return shapes, about["crs"], dict(zip(about["fields"], columns, strict=True))


def _layer(path: str, asked: str | None, option: str) -> str:
    layers: list[str] = [name for name, kind in pyogrio.list_layers(path) if kind]
    if not layers:
        raise InputError(f"{path} holds no shapes: save its points or polygons as a GeoPackage.")
    if asked not in layers and (asked is not None or len(layers) > 1):
        problem = "holds several layers" if asked is None else f"has no layer {asked!r}"
        raise InputError(f"{path} {problem}: set its layer (--{option}) to one of {', '.join(layers)}.")
    return asked or layers[0]


def _drawn(path: str) -> int:
    """How many features of a GeoJSON file have a shape."""
    features = json.loads(Path(path).read_bytes()).get("features", ())
    return sum(isinstance(feature, dict) and bool(feature.get("geometry")) for feature in features)


def _table(path: str) -> tuple[Array, Any, dict[str, Array]]:
    """Longitudes are taken as WGS 84, and other coordinates as the scene's own."""
    options, crs = _coordinates(path)
    _refuse_long_rows(path)
    about, _, shapes, columns = pyogrio.raw.read(
        path, force_2d=True, encoding="utf-8", KEEP_GEOM_COLUMNS="NO", **options
    )
    table, shapes = dict(zip(about["fields"], columns, strict=True)), shapely.from_wkb(shapes, on_invalid="fix")
    for row in np.flatnonzero(shapely.is_missing(shapes)):
        if cells := [column[row] for column in columns if column[row] and column[row].strip()]:
            raise InputError(
                f"Row {row + 2} of {path} ({', '.join(cells)[:40]}) has no coordinates in plain numbers: "
                "correct it or remove it."
            )
    return shapes, crs or about["crs"], table


def _refuse_long_rows(path: str) -> None:
    """GDAL drops the cells beyond the last heading, so an unquoted comma would cut a name short or shift the rest."""
    text = Path(path).read_text("utf-8-sig")
    delimiter = max(",;\t|", key=text.partition("\n")[0].count)
    # Lines with quotes were written by a program, which quotes all that it must.
    headings, *rows = ([] if '"' in line else line.split(delimiter) for line in text.split("\n"))
    for number, row in enumerate(rows if headings else (), 2):
        if any(cell.strip() for cell in row[len(headings) :]):
            raise InputError(
                f"Row {number} of {path} has more cells than headings: quote any that holds {delimiter!r}."
            )


def _coordinates(path: str) -> tuple[dict[str, str], str | None]:
    """GDAL's options for one pair of a table's columns, and the system that they imply. It finds WKT by itself."""
    about = pyogrio.read_info(path, encoding="utf-8")
    if about["geometry_type"]:
        return {}, None
    headings = {name.lower() for name in about["fields"]}
    for across, up, crs in COORDINATES:
        if headings.intersection(across) and headings.intersection(up):
            return {"X_POSSIBLE_NAMES": ",".join(across), "Y_POSSIBLE_NAMES": ",".join(up)}, crs
    raise InputError(f"{path} shows no coordinates: head its columns lon and lat, or x and y, on the first line.")
