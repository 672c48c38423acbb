"""Which family an input belongs to, told without loading that family's libraries."""

import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from fieldwise.core.names import file_name
from fieldwise.core.types import PathLike
from fieldwise.io.readers.paths import is_local
from fieldwise.io.readers.scene import Request

# xarray and zarr swap the program's warning filters as they open or make a cube, which two threads must not do at once.
XARRAY_LOCK = threading.Lock()
CLASSIC_NETCDF = (b"CDF\x01", b"CDF\x02")
# The first line of a TIFF's description, as ImageJ, OME and tifffile write it.
STACK_DESCRIPTION = re.compile(r'ImageJ=|SCIFIO=|\{.*"shape":|(?s:.*<(\w+:)?OME\b)')


def cube_format(path: PathLike) -> Literal["zarr", "netcdf"] | None:
    ending = file_name(path).suffix.lower()
    return "zarr" if ending == ".zarr" else "netcdf" if ending in (".nc", ".nc4") else None


def is_array(image: Any, request: Request) -> bool:
    return not isinstance(image, str)


def is_xarray(image: Any, request: Request) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(image, xarray.DataArray | xarray.Dataset)


def is_cube(path: str, request: Request) -> bool:
    """Those that only GDAL can reach or decode, such as remote ones and CDF-5, are left to it."""
    if not (cube_format(path) and is_local(path)):
        return False
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(4) in (*CLASSIC_NETCDF, b"\x89HDF")
    return Path(path).is_dir()
