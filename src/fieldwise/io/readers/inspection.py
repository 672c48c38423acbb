"""Checks that a raster file is whole, and holds measurements on a grid of rows and columns."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from fieldwise.core.errors import InputError, ReadError
from fieldwise.core.types import Array
from fieldwise.io.gdal import category_names, open_dataset
from fieldwise.io.readers import declarations

# A virtual file's sources with these endings hold no further files, and GDAL notices if they are truncated.
SELF_CONTAINED = (".tif", ".tiff", ".jp2", ".png", ".jpg")


def whole_files(dataset: Any, seen: frozenset[str] = frozenset()) -> list[str]:
    """Every file behind a dataset, through any depth of virtual ones. Refuses one that is truncated."""
    _refuse_truncated(dataset)
    files = [str(Path(name).absolute()) for name in dataset.files]
    if dataset.driver == "VRT":
        for name in set(dataset.files) - seen - {dataset.name}:
            if not name.lower().endswith(SELF_CONTAINED):
                try:
                    source = open_dataset(name)
                except rasterio.RasterioIOError:  # Bare pixels that the virtual file itself describes.
                    continue
                with source:
                    files += whole_files(source, seen | {name, dataset.name})
    return files


def _refuse_truncated(dataset: Any) -> None:
    """GDAL reads zeros past the end of an ENVI or a classic NetCDF file, and says nothing."""
    if dataset.driver not in ("ENVI", "netCDF") or not dataset.files or not (file := Path(dataset.files[0])).is_file():
        return
    envi = dataset.tags(ns="ENVI")
    if dataset.driver == "netCDF":
        refuse_truncated_netcdf(file)
    elif envi.get("file_compression", "0") == "0":
        pixel_bytes = sum(np.dtype(name).itemsize for name in dataset.dtypes)
        if file.stat().st_size < int(envi.get("header_offset", 0)) + dataset.height * dataset.width * pixel_bytes:
            raise _cut_short(file)


def _cut_short(file: Path) -> ReadError:
    return ReadError(f"{file} is shorter than its header declares: copy or download it again.")


def refuse_truncated_netcdf(file: Path) -> None:
    from scipy.io import netcdf_file

    with file.open("rb") as stream:
        if stream.read(4) not in (b"CDF\x01", b"CDF\x02"):
            return
        stream.seek(0)
        try:
            netcdf_file(stream, mmap=True).close()
        except ValueError:
            raise _cut_short(file) from None


def refuse_misplaced_axes(dataset: Any, path: str) -> None:
    """GDAL takes a NetCDF variable's last two dimensions for its rows and columns, whatever they are."""
    for tag in dataset.tags(1):
        if (
            tag.removeprefix("NETCDF_DIM_").lower() in declarations.ROW_NAMES + declarations.COLUMN_NAMES
            and "NETCDF" in tag
        ):
            raise InputError(
                f"{path} does not store rows and columns last: give it by itself, or pass it as an xarray DataArray."
            )


def grey_palette(dataset: Any, band: int, path: str) -> Array:
    """The grey level of each index, NaN where it is transparent."""
    red, green, blue, alpha = np.array(list(dataset.colormap(band).values()), np.float32).T
    if np.any(((red != green) | (green != blue)) & (alpha > 0)):
        raise declarations.class_map(path, "a colour palette")
    return np.where(alpha > 0, red, np.nan)


def refuse_categories(dataset: Any, path: str) -> None:
    whole = any("int" in name for name in dataset.dtypes)
    if whole and ("flag_meanings" in dataset.tags(1) or category_names(dataset)):
        raise declarations.class_map(path, "category names")
