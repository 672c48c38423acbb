"""Zarr and NetCDF cubes, read through xarray."""

import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import xarray as xr

from fieldwise.core.errors import InputError
from fieldwise.core.header import VARIABLES, Axis, is_date
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers import cf, damage, declarations
from fieldwise.io.readers.formats import CLASSIC_NETCDF, XARRAY_LOCK
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.labelled_arrays import DataArraySource, text_tags
from fieldwise.io.readers.scene import FileScene, Request, Scene
from fieldwise.io.times import dates

KIND = "Zarr or NetCDF cube"


def open_cube(path: str, request: Request, stack: ExitStack) -> Scene:
    """Several variables, named with commas between, are bands."""
    with XARRAY_LOCK, damage.reporting_damage(path, KIND):
        cube = Cube(Path(path).absolute(), stack)
        names = _chosen(cube.images(), path, request)
        parts = [CubeVariable(cube, name, request) for name in names]
    if len(parts) == 1:
        return parts[0]
    if len({tuple((axis.name, len(axis.values)) for axis in part.header.axes) for part in parts}) > 1:
        raise InputError(f"The variables {', '.join(names)} of {path} differ in their dimensions: choose one.")
    scene = Joined.on_one_grid(parts, names)
    variables = Axis(VARIABLES, tuple(part.header.variable for part in parts))
    scene.header = replace(scene.header, axes=(variables, *parts[0].header.axes))
    return scene


def _chosen(images: list[str], path: str, request: Request) -> list[str]:
    """A variable in a group may go by its own name, if no other has it."""
    if not images:
        raise InputError(f"{path} holds no raster: check the file and options.")
    ends = [PurePosixPath(name).name for name in images]
    known = {end: name for end, name in zip(ends, images, strict=True) if ends.count(end) == 1}
    known |= {name: name for name in images}
    # Polarisations belong together, as do the bands that GDAL wrote. Other variables may be masks or angles.
    together = all(declarations.POLARISATION.fullmatch(end.lower()) or re.fullmatch(r"Band\d+", end) for end in ends)
    if not request.variable and (len(images) == 1 or (together and len(set(ends)) == len(ends))):
        return sorted(images, key=len)
    if request.variables and all(name.strip("/") in known for name in request.variables):
        return [known[name.strip("/")] for name in request.variables]
    raise request.unknown_variable(path, images)


class Cube:
    """The variables of every group as they are stored, each by its path within the file."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        groups = _open_groups(path)
        for group in groups.values():
            stack.callback(group.close)
        self.attrs = groups["/"].attrs
        self.variables = {
            f"{name}/{key}".strip("/"): variable
            for name, group in groups.items()
            for key, variable in group.variables.items()
        }

    def images(self) -> list[str]:
        auxiliary = {
            found for name in self.variables for found in self._named_by(name, "coordinates", "bounds", "climatology")
        }
        return [
            name
            for name, variable in self.variables.items()
            if variable.ndim >= 2 and variable.dtype.kind in "biufc" and name not in auxiliary
            if not (cf.degrees(variable) or name.endswith(("_bnds", "_bounds")))
        ]

    def dataset(self, name: str) -> xr.Dataset:
        """One variable as it is stored, with all its coordinates decoded."""
        image = self.variables[name]
        near = [*image.dims, *str(self.attrs.get("coordinates", "")).split()]
        near += [PurePosixPath(other).name for other, variable in self.variables.items() if cf.degrees(variable)]
        linked = [*(self._find(str(word), name) for word in near), *self._named_by(name, "coordinates", "grid_mapping")]
        own = [other for other in linked if other and self.variables[other].sizes.items() <= image.sizes.items()]
        own += [found for other in own for found in self._named_by(other, "bounds")]
        coords = _decoded(xr.Dataset({PurePosixPath(other).name: self.variables[other] for other in own}))
        stored = image.copy(deep=False)
        stored.encoding = image.encoding | {"source": str(self.path), "dtype": image.dtype}
        # GDAL keeps the coordinate system of several bands beside them.
        if (sidecar := self.path / "pam.aux.xml").is_file() and (wkt := ElementTree.parse(sidecar).findtext(".//SRS")):
            stored.attrs.setdefault("_CRS", {"wkt": wkt})
        if mapping := next(iter(self._named_by(name, "grid_mapping")), None):
            stored.attrs["grid_mapping"] = PurePosixPath(mapping).name
        return coords.set_coords(list(coords.data_vars)).assign({PurePosixPath(name).name: stored})

    def _named_by(self, name: str, *attributes: str) -> list[str]:
        words = " ".join(str(self.variables[name].attrs.get(attribute, "")) for attribute in attributes).split()
        return [found for word in words if (found := self._find(word.rstrip(":"), name))]

    def _find(self, word: str, near: str) -> str | None:
        """By its path, or in the same group or the nearest above it, or else in any one other (CF 2.7)."""
        above = [str(group / word).lstrip("/") for group in PurePosixPath(near).parents]
        beside = [name for name in self.variables if PurePosixPath(name).name == PurePosixPath(word).name]
        return next((name for name in above + beside * (len(beside) == 1) if name in self.variables), None)


class CubeVariable(FileScene):
    def __init__(self, cube: Cube, name: str, request: Request) -> None:
        self._arguments, own = (cube.path, name, request), PurePosixPath(name).name
        self._path, dataset = str(cube.path), cube.dataset(name)
        source = DataArraySource(dataset[own], request)
        rows, grid = source.header.plane[0][0], source.header.transform
        # North is up, so that a cube and a GeoTIFF of one scene are on one grid.
        from_gdal = "GDAL" in cube.attrs and rows not in dataset.coords  # It stores a picture's last row first.
        if bottom_up := bool(grid.e > 0 and not grid.b if grid else from_gdal):
            dataset = dataset.isel({rows: slice(None, None, -1)})
            source = DataArraySource(dataset[own], request)
        self._source, self.shape, self.dtype, header = source, source.shape, source.dtype, source.header
        self.header = replace(
            header,
            band_names=_band_names(dataset[own], header.axes),
            tags=header.tags | text_tags(cube.attrs, "NC_GLOBAL#"),
            plane=(header.plane[0], dataset.drop_vars(own)),
            channel_axis=None,
            bottom_up=bottom_up and rows in dataset.coords,
        )
        named = declarations.declared_noise(self.header, dataset[own].dtype.name)
        self.declared = source.declared if source.declared.units or not named.kind else named

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, self._arguments

    def read(self, window: Window) -> Array:
        with damage.reporting_damage(self._path, KIND):
            return self._source.read(window)


def _reopened(path: Path, name: str, request: Request) -> CubeVariable:
    with XARRAY_LOCK, damage.reporting_damage(str(path), KIND):
        return CubeVariable(Cube(path, ExitStack()), name, request)


def _band_names(image: xr.DataArray, axes: tuple[Axis, ...]) -> tuple[str, ...]:
    """The variable's name and each band's place, as in "ndvi time=2024-03-31"."""
    if len(axes) == 1 and isinstance(axes[0].values[0], str):
        return tuple(map(str, axes[0].values))
    scalars = [Axis(str(name), (coord.to_numpy()[()],)) for name, coord in image.coords.items() if not coord.dims]
    places = [
        [f"{axis.name}={dates.as_text(value) if is_date(value) else value}" for value in axis.values]
        for axis in (*axes, *(scalar for scalar in scalars if is_date(scalar.values[0])))
    ]
    return tuple(" ".join([str(image.name), *words]) for words in product(*places))


def _open_groups(path: Path) -> dict[str, xr.Dataset]:
    undecoded: dict[str, Any] = dict.fromkeys(
        ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords"), False
    )
    if path.is_dir():
        from zarr.storage import LocalStore

        store: Any = LocalStore(path, read_only=True)
        return xr.open_groups(store, engine="zarr", consolidated=False, **undecoded)
    with path.open("rb") as file:
        if file.read(4) not in CLASSIC_NETCDF:
            return xr.open_groups(path, engine="h5netcdf", phony_dims="sort", **undecoded)
    damage.refuse_truncated_netcdf(path)
    return {"/": xr.open_dataset(path, engine="scipy", **undecoded)}


def _decoded(stored: xr.Dataset) -> xr.Dataset:
    """Times in units that cannot be decoded stay numbers."""
    for name, coord in list(stored.variables.items()):
        # xarray refuses these units, since their length varies.
        if re.match(r"(?i)(month|year)s? since ", units := str(coord.attrs.get("units"))):
            found = dates.from_names([f"={count} {units}" for count in np.ravel(coord.to_numpy())])
            stored = stored if found is None else stored.assign({name: (coord.dims, found.reshape(coord.shape))})
    with suppress(ValueError, OverflowError):
        return xr.decode_cf(stored, decode_coords=False, decode_timedelta=False)
    return xr.decode_cf(stored, decode_coords=False, decode_timedelta=False, decode_times=False)
