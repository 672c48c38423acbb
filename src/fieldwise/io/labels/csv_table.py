"""Points or shapes from a table, as a spreadsheet, a GIS or Earth Engine saves it."""

import csv
import re
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from fieldwise.core.errors import InputError
from fieldwise.io.labels.features import Features
from fieldwise.io.labels.legends import name_key

# The headings under which a table holds its places, and their coordinate system. The first that it has is taken.
PLACES = (
    (["_?wkt.*"], None),
    (["geo"], "EPSG:4326"),
    (["lon|long|lng|longitude", "lat|latitude"], "EPSG:4326"),
    (["easting", "northing"], None),
    (["(point )?x", "(point )?y"], None),
    (["geometry|geom"], None),
)
DELIMITERS = ",;\t| "
# The headings are sought under up to this many lines of titles.
MAX_TITLE_LINES = 50
# What Earth Engine writes for a feature without a shape.
NO_SHAPE = '{"type":"MultiPoint","coordinates":[]}'


def read_table(path: Path) -> Features:
    """Longitudes are taken as WGS 84. Other coordinates are those of a .prj beside it, or else the scene's own."""
    headings, rows = _rows(path)
    columns = np.array(list(rows.values()), object).reshape(-1, len(headings)).T
    # A table that Earth Engine sampled without geometries may still have coordinates in columns of their own.
    filled = [name if set(column) != {NO_SHAPE} else "" for name, column in zip(headings, columns, strict=True)]
    if not (found := _places(filled)):
        raise InputError(f"{path} has no shapes in its .geo column: sample it in Earth Engine with geometries=true.")
    chosen, crs = found
    shapes = list(map(_shape, *columns[chosen]))
    for shape, (line, row) in zip(shapes, rows.items(), strict=True):
        if shape is None:
            raise InputError(
                f"Row {line} of {path} ({', '.join(filter(None, row))[:60]}) has no coordinates in plain numbers: "
                "correct it or remove it."
            )
    table = {}
    for n, name in enumerate(headings):
        if filled[n] and n not in chosen:
            table[name + " " * headings[:n].count(name)] = columns[n]  # A repeated heading hides no column.
    sidecar = path.with_suffix(".prj")
    return Features(np.array(shapes, object), crs or (sidecar.read_text("utf-8") if sidecar.is_file() else None), table)


def _rows(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """The headings, and each row under them that is not blank, by its line."""
    with path.open(encoding="utf-8-sig") as file:
        lines = list(file)
    csv.field_size_limit(max(csv.field_size_limit(), *map(len, lines), 0))  # One polygon can exceed the default.
    found = []
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        stripped = ([cell.strip() for cell in row] for row in reader)
        if headings := next(filter(_places, islice(stripped, MAX_TITLE_LINES + 1)), None):
            found.append((delimiter, headings, reader, stripped))
    if not found:
        raise InputError(f"{path} shows no coordinates: head its columns lon and lat, or x and y.")
    # Under a wrong delimiter, "WKT;name" is one heading.
    delimiter, headings, reader, stripped = next((each for each in found if len(each[1]) > 1), found[0])
    numbered = ((reader.line_num, row) for row in stripped)
    rows = {line: row for line, row in numbered if any(row) and row != headings}
    width = max(n for n, name in enumerate(headings, 1) if name)
    for line, row in rows.items():
        # An unquoted comma would cut a name short, or shift the rest.
        if any(row[len(headings) :]):
            raise InputError(f"Row {line} of {path} has more cells than headings: quote any that holds {delimiter!r}.")
    return headings[:width], {line: (row + [""] * width)[:width] for line, row in rows.items()}


def _places(headings: list[str]) -> tuple[list[int], str | None] | None:
    """The columns that say where a row is, and the coordinate system that they imply."""
    keys = [name_key(re.sub(r"[(\[].*", "", name)) for name in headings]  # without any unit
    for patterns, crs in PLACES:
        found = [[n for n, key in enumerate(keys) if re.fullmatch(pattern, key)] for pattern in patterns]
        if all(found):
            return [columns[0] for columns in found], crs
    return None


def _shape(*cells: str) -> shapely.Geometry | None:
    if len(cells) == 1:
        parse = shapely.from_geojson if cells[0].startswith("{") else shapely.from_wkt
        shape = parse(cells[0], on_invalid="ignore")
    else:
        try:
            shape = shapely.Point([float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for cell in cells])
        except ValueError:
            return None
    return shape if np.isfinite(shapely.get_coordinates(shape)).all() else None
