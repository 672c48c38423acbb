"""Which family an input belongs to, told without loading that family's libraries."""

import os
import sys
from pathlib import Path
from typing import Any, Literal

from fieldwise.core.types import PathLike
from fieldwise.io.readers.scene import Request


def paths_of(image: Any) -> list[str]:
    """The files that an input names: none, if it is an array."""
    items = image if isinstance(image, list | tuple) else [image]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


def cube_format(path: PathLike) -> Literal["zarr", "netcdf"] | None:
    ending = Path(path).suffix.lower()
    return "zarr" if ending == ".zarr" else "netcdf" if ending in (".nc", ".nc4") else None


def is_cube(image: Any, request: Request) -> bool:
    """GDAL misses the control points in our cubes, and takes any last two dimensions for the rows and columns."""
    if len(paths := paths_of(image)) != 1 or not (kind := cube_format(paths[0])):
        return False
    if kind == "zarr" or request.cube or request.series or "," in (request.variable or ""):
        return True
    from fieldwise.io.readers.cubes import has_misplaced_axes
    from fieldwise.io.writers.cubes import wrote_cube

    return wrote_cube(Path(paths[0])) or has_misplaced_axes(paths[0])


def is_xarray(image: Any, request: Request) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(image, xarray.DataArray | xarray.Dataset)
