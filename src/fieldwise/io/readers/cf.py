"""The CF conventions: marks of missing data, packing, and the axes of a map."""

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, PerBand
from fieldwise.io.readers import declarations
from fieldwise.io.readers.values import Missing

FILL_NAMES = ("_FillValue", "missing_value", "nodata")
RANGE_NAMES = ("valid_range", "valid_min", "valid_max")
# What NetCDF leaves where nothing was written. Bytes have none, and that of floats is missing in any file.
DEFAULT_FILLS = {"int16": -32767, "uint16": 65535, "int32": -2147483647, "uint32": 4294967295}
PLANE = ((declarations.ROW_NAMES, "Y", "latitude"), (declarations.COLUMN_NAMES, "X", "longitude"))


def numbers(attribute: object) -> Array:
    values = np.ravel(np.asarray(attribute))
    return values.real if values.dtype.kind in "iufc" else np.zeros(0, int)


def from_text(tags: Mapping[str, str]) -> dict[str, Array]:
    """GDAL gives attributes as text, such as "{0,100}"."""
    words = {name: re.findall(r"-?\d[\d.]*(?:e[-+]?\d+)?", tags.get(name, "")) for name in FILL_NAMES + RANGE_NAMES}
    return {
        name: np.array([int(word) if word.lstrip("-").isdigit() else float(word) for word in found])
        for name, found in words.items()
        if found
    }


def is_unsigned(attrs: Mapping[Any, Any], stored: np.dtype[Any]) -> bool:
    return str(attrs.get("_Unsigned")).lower() == "true" and stored.kind == "i"


def missing(attrs: Mapping[Any, Any], stored: np.dtype[Any], *, netcdf: bool = False) -> Missing:
    """In stored numbers (CF 2.5.1)."""

    def marks(name: str) -> list[float]:
        found = numbers(attrs.get(name))
        # Fractional ends on whole numbers are in physical units, against the conventions.
        if name in RANGE_NAMES and stored.kind != "f" and found.dtype.kind == "f":
            return []
        found = found.astype(float) % 256.0**stored.itemsize if is_unsigned(attrs, stored) else found
        return list(found.tolist())

    fills = [fill for name in FILL_NAMES for fill in marks(name)]
    if netcdf and "_FillValue" not in attrs and stored.name in DEFAULT_FILLS and not is_unsigned(attrs, stored):
        fills.append(DEFAULT_FILLS[stored.name])
    ends = marks("valid_range")
    least, most = ends if len(ends) == 2 else ([*marks("valid_min"), None][0], [*marks("valid_max"), None][0])
    return Missing(fills, least, most)


def missing_in(image: Any, *, netcdf: bool) -> Missing:
    """For a DataArray, whose values xarray may already have unpacked, masking only the fill values."""
    attrs, encoding = image.attrs, image.encoding
    if "dtype" not in encoding:
        # Arithmetic drops the encoding and may keep the attributes, so a range no longer describes the values.
        return Missing(missing(attrs, image.dtype).fills)
    marks = missing({**encoding, **attrs}, np.dtype(encoding["dtype"]), netcdf=netcdf)
    if {"scale_factor", "add_offset"} & encoding.keys() and np.dtype(encoding["dtype"]).kind in "iu":
        return replace(marks, packing=(float(encoding.get("scale_factor", 1)), float(encoding.get("add_offset", 0))))
    return Missing() if {"scale_factor", "add_offset"} & encoding.keys() else marks


def scaling(attrs: Mapping[Any, Any], shape: tuple[int, ...]) -> list[PerBand]:
    """The scale and the offset. rioxarray lists them for each band."""
    found: list[PerBand] = []
    for one, each, neutral in (("scale_factor", "scales", 1), ("add_offset", "offsets", 0)):
        values = numbers(attrs.get(each, attrs.get(one, neutral))).astype(float)
        if (several := len(np.unique(values)) > 1) and (len(shape) == 2 or len(values) != math.prod(shape[:-2])):
            raise InputError(f"The image's {each} do not match its bands: apply them, and drop the attribute.")
        found.append(values[:, None, None] if several else float([*values, neutral][0]))
    return found


def degrees(variable: Any) -> str | None:
    """Whether it is a "latitude" or a "longitude" (CF 4.1 and 4.2)."""
    if found := re.fullmatch(r"degrees?_?(n|north|e|east)", str(variable.attrs.get("units")).lower()):
        return "latitude" if found[1][0] == "n" else "longitude"
    return name if (name := str(variable.attrs.get("standard_name"))) in ("latitude", "longitude") else None


def plane(image: Any) -> tuple[Hashable, Hashable] | None:
    """The dimensions of the rows and the columns, by their names or their coordinates' attributes."""
    found = []
    for names, axis, angle in PLANE:
        named = [dim for dim in image.dims if str(dim).lower() in names]
        marked = [dim for dim in image.dims if image[dim].attrs.get("axis") == axis or degrees(image[dim]) == angle]
        found += (named or marked)[:1]
    return (found[0], found[1]) if len(set(found)) == 2 else None
