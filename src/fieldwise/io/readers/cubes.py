"""Zarr and NetCDF cubes, read through xarray."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fieldwise.core.errors import FieldwiseError, InputError, InputNotFoundError, ReadError
from fieldwise.core.header import VARIABLES, Axis
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers import declarations, inspection
from fieldwise.io.readers.file_source import FileSource, joined_header
from fieldwise.io.readers.formats import paths_of
from fieldwise.io.readers.labelled_arrays import DataArraySource, dimension
from fieldwise.io.readers.scene import Request
from fieldwise.io.times import dates


class CubeVariable(DataArraySource):
    def __init__(self, path: str, name: str, nodata: float | None, max_dims: int) -> None:
        self.path, self._arguments = path, (str(Path(path).absolute()), name, nodata, max_dims)
        with _reading(path):
            self._dataset = _open(path)
            image = self._dataset[name]
            super().__init__(image, nodata, max_dims)
            # North is up, as GDAL reads it, so that a cube and a GeoTIFF of one scene are on one grid.
            if (grid := self.header.transform) and grid.e > 0 and not grid.b:
                super().__init__(image.isel({self._template.dims[-2]: slice(None, None, -1)}), nodata, max_dims)
        self._decoding = replace(self._decoding, valid=_valid_range(image))
        self.header = replace(self.header, files=self._arguments[:1])

    def __reduce__(self) -> tuple[Any, ...]:
        return CubeVariable, self._arguments

    def read(self, window: Window) -> Array:
        with _reading(self.path):
            return super().read(window)

    def close(self) -> None:
        self._dataset.close()


@contextmanager
def open_cube(cube: Any, request: Request) -> Iterator[FileSource]:
    """Several variables, named with commas between, are bands."""
    (path,), variable = paths_of(cube), request.variable
    with _reading(path), _open(path) as dataset:
        images = [str(name) for name, image in dataset.data_vars.items() if image.ndim >= 2]
    names = images if variable is None else [name.strip() for name in variable.split(",")]
    if not images:
        raise InputError(f"{path} holds no raster: check the file and options.")
    # Polarisations belong together. Other variables may be masks or angles, so the user chooses.
    together = len(images) == 1 or all(declarations.POLARISATION.fullmatch(name.lower()) for name in images)
    if not set(names) <= set(images) or not (variable or together):
        problem = "holds several variables" if variable is None else f"has no variable {variable!r}"
        raise InputError(f"{path} {problem}: set variable (--variable) to one or more of {','.join(images)}.")
    parts = [CubeVariable(path, name, request.nodata, request.max_dims) for name in names]
    try:
        source = FileSource(parts)
        if len(parts) > 1:
            if len({tuple(axis.name for axis in part.header.axes) for part in parts}) > 1:
                raise InputError(f"The variables {variable} of {path} differ in their dimensions: choose one.")
            axes = (Axis(VARIABLES, tuple(names)), *parts[0].header.axes)
            source.header = replace(joined_header(parts), axes=axes)
        yield source
    finally:
        for part in parts:
            part.close()


def has_misplaced_axes(path: str) -> bool:
    """Whether a variable has rows and columns by name, and not as its last two dimensions."""
    with suppress(ReadError), _reading(path), _open(path) as dataset:
        for image in dataset.data_vars.values():
            plane = dimension(image, declarations.ROW_NAMES), dimension(image, declarations.COLUMN_NAMES)
            if None not in plane and plane != image.dims[-2:]:
                return True
    return False


def _open(path: str) -> xr.Dataset:
    if not Path(path).exists():
        raise InputNotFoundError.at(path)
    undecoded: dict[str, Any] = {"mask_and_scale": False, "decode_timedelta": False}
    if Path(path).is_dir():
        options: dict[str, Any] = {"engine": "zarr", "consolidated": False}
    else:
        options = {}
        inspection.refuse_truncated_netcdf(Path(path))
    stored = xr.open_dataset(path, decode_coords="all", decode_times=False, cache=False, **undecoded, **options)
    # xarray refuses these units, since their length varies.
    for name, coord in list(stored.coords.items()):
        if re.match(r"(?i)(month|year)s? since ", units := str(coord.attrs.get("units"))):
            found = dates.from_names([f"={count} {units}" for count in coord.to_numpy().ravel()])
            stored.coords[name] = coord.dims, coord.to_numpy() if found is None else found.reshape(coord.shape)
    return xr.decode_cf(stored, decode_coords=False, **undecoded)


def _valid_range(image: xr.DataArray) -> tuple[Any, Any] | None:
    """GDAL takes stored numbers outside it for missing, as the CF conventions say, and xarray does not."""
    ends = np.ravel(image.attrs.get("valid_range", [image.attrs.get(f"valid_{end}") for end in ("min", "max")]))
    # Fractional ends on whole numbers are in physical units, against the conventions.
    usable = len(ends) == 2 and ends.dtype.kind in ("iuf" if image.dtype.kind == "f" else "iu")
    return (ends[0], ends[1]) if usable else None


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (FieldwiseError, MemoryError):
        raise
    except Exception as error:  # Each codec and back end has errors of its own.
        reason = " ".join(str(error).split(". ")[0].split()[:30]).rstrip(".")
        raise ReadError(f"Cannot read {path} ({reason}): check that it is a whole Zarr or NetCDF cube.") from error
