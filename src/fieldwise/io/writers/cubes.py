"""Zarr and NetCDF cubes, written tile by tile in the CF conventions."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr

from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.core.header import VARIABLES, Axis, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.io.labels.legends import CLASS_TAG, hex_code
from fieldwise.io.readers import cf
from fieldwise.io.readers.formats import XARRAY_LOCK
from fieldwise.io.writers.existing import cube_contents
from fieldwise.io.writers.geotiff import MAX_BLOCK_SIDE, stored
from fieldwise.io.writers.provenance import Provenance

GRID_MAPPING = "spatial_ref"
GRID_MAPPING_KEYS = {"grid_mapping_name", "crs_wkt", "spatial_ref", "GeoTransform", "gcps"}
TIME_ENCODING = ("units", "calendar", "dtype")
# Zarr's version 2 opens in GDAL, and in every release of xarray.
ZARR_FORMAT = 2
# Without both of these, or coordinates, GDAL takes a NetCDF file's first row for the bottom one.
IN_PIXELS = {"spatial_ref": 'LOCAL_CS["pixels"]', "GeoTransform": "0 1 0 0 0 1"}


class CubeSink:
    def __init__(self, variables: list[Any], bottom_up: bool, check: Callable[[], None] = lambda: None) -> None:
        self._variables, self._bottom_up, self._check = variables, bottom_up, check

    def write(self, window: Window, values: Array) -> None:
        if self._bottom_up:
            rows = self._variables[0].shape[-2]
            window, values = Window(rows - window.bottom, window.left, rows - window.top, window.right), values[:, ::-1]
        for variable, part in zip(self._variables, np.split(values, len(self._variables)), strict=True):
            leading = variable.shape[:-2]
            part = stored(part, variable.dtype).reshape(*leading, *window.shape)
            variable[(slice(None),) * len(leading) + window.index[1:]] = part
        self._check()


class _Layout:
    """A cube's coordinates, and the shape and attributes of its variables."""

    def __init__(self, shape: tuple[int, int, int], header: Header, dtype: str, *, pixel_grid: bool) -> None:
        self.names, axes = _variables_and_axes(header, shape[0])
        plane, frame = _coordinates(header, axes, shape)
        if pixel_grid and not (header.transform or set(plane) & set(frame.dims)):
            known = frame[GRID_MAPPING].attrs if GRID_MAPPING in frame else {}
            frame = frame.assign_coords({GRID_MAPPING: ((), 0, IN_PIXELS | known)})
        self.sizes = {axis.name: len(axis.values) for axis in axes} | dict(zip(plane, shape[1:], strict=True))
        self.chunks = (*[1] * len(axes), *(min(MAX_BLOCK_SIDE, tile_side(shape), length) for length in shape[1:]))
        self.fill = np.dtype(dtype).type(0 if "int" in dtype else np.nan)
        self.attrs = _attributes(header) | dict(zip(["grid_mapping"], _grid_mappings(frame), strict=False))
        dims = set(self.sizes)
        if attached := [str(name) for name in frame.variables if name not in dims and dims >= {*frame[name].dims}]:
            self.attrs["coordinates"] = " ".join(attached)
        self.frame = frame.reset_coords()
        self.frame.attrs = {"source": str(Provenance.of(header.files)), "Conventions": "CF-1.8"}


@contextmanager
def zarr_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[CubeSink]:
    import zarr

    cube, store = _Layout(shape, header, dtype, pixel_grid=False), zarr.storage.LocalStore(path)
    coding: dict[str, Any] = {"dtype": cube.fill.dtype, "chunks": cube.chunks, "fill_value": cube.fill}
    attrs = cube.attrs | {"_ARRAY_DIMENSIONS": list(cube.sizes)}
    with XARRAY_LOCK:
        cube.frame.to_zarr(store, zarr_format=ZARR_FORMAT, consolidated=False)
        group, sizes = zarr.open_group(store), tuple(cube.sizes.values())
        variables = [group.create_array(name, shape=sizes, attributes=attrs, **coding) for name in cube.names]
        zarr.consolidate_metadata(store)
    yield CubeSink(variables, header.bottom_up)


@contextmanager
def netcdf_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[CubeSink]:
    import h5netcdf

    cube = _Layout(shape, header, dtype, pixel_grid=True)
    coding = {"chunks": cube.chunks, "compression": "gzip", "compression_opts": 1, "shuffle": True}
    with XARRAY_LOCK:
        path.write_bytes(cube.frame.to_netcdf(engine="h5netcdf"))
    with _DeferredErrors(path, "r+") as stream:
        with h5netcdf.File(stream, "r+") as file:
            file.dimensions.update({dim: size for dim, size in cube.sizes.items() if dim not in file.dimensions})
            variables = [
                file.create_variable(name, tuple(cube.sizes), cube.fill.dtype, fillvalue=cube.fill, **coding)
                for name in cube.names
            ]
            for variable in variables:
                variable.attrs.update(cube.attrs)
            yield CubeSink(variables, header.bottom_up, stream.check)
        stream.check()


class _DeferredErrors(io.FileIO):
    """HDF5 crashes the process when it closes a file after a failed write, so it is never told of one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        with self._deferring():
            while rest:
                rest = rest[super().write(rest) :]
        return memoryview(data).nbytes

    def truncate(self, size: int | None = None) -> int:
        with self._deferring():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self.failure:
            raise self.failure

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


def refuse_other_contents(path: Path, header: Header, bands: int) -> None:
    """A cube is replaced whole, so one that holds more than the result is kept."""
    if others := cube_contents(path)[1] - set(_variables_and_axes(header, bands)[0]):
        raise OutputExistsError(f"{path} also holds {', '.join(sorted(others))}, so it is kept: choose another name.")


def _variables_and_axes(header: Header, bands: int) -> tuple[list[str], tuple[Axis, ...]]:
    axes = header.axes
    if axes and axes[0].name == VARIABLES:
        return [str(name) for name in axes[0].values], axes[1:]
    distinct = set(header.band_names)
    if not axes and bands > 1:
        named = len(distinct - {None}) == bands
        axes = (Axis("band", header.band_names if named else tuple(range(1, bands + 1))),)
    name = header.variable or (distinct.pop() if len(distinct) == 1 else None)
    usable = name and name.isidentifier() and name not in ("x", "y", GRID_MAPPING, *(axis.name for axis in axes))
    return [str(name) if usable else "image"], axes


def _coordinates(header: Header, axes: tuple[Axis, ...], shape: tuple[int, int, int]) -> tuple[Any, xr.Dataset]:
    """The names of the rows and columns, and every coordinate. Those of the input that still apply are unchanged."""
    plane, frame = header.plane or (("y", "x"), xr.Dataset())
    frame = frame.copy()
    for variable in frame.variables.values():
        encoding = variable.encoding if "units" in variable.encoding else {}
        variable.encoding = {key: encoding[key] for key in TIME_ENCODING if key in encoding}
    if header.bottom_up:
        frame = frame.isel({plane[0]: slice(None, None, -1)})
    kept = [*plane, *(axis.name for axis in axes if _holds(frame, axis))]
    frame = frame.drop_vars(
        [name for name, coord in frame.coords.items() if coord.dims[:1] and coord.dims[0] not in kept]
    )
    mappings = _grid_mappings(frame)
    frame = frame.drop_vars(list(mappings))
    frame = frame.assign_coords({axis.name: np.array(axis.values) for axis in axes if axis.name not in kept})
    own = set(plane) & set(frame.dims)
    if grid := header.transform:
        if not (own or grid.b or grid.d):
            x, y = grid.c + grid.a * (np.arange(shape[2]) + 0.5), grid.f + grid.e * (np.arange(shape[1]) + 0.5)
            frame = frame.assign_coords(dict(zip(plane, (y, x), strict=True)))
        if header.bottom_up:
            grid = type(grid)(grid.a, 0, grid.c, 0, -grid.e, grid.f + grid.e * shape[1])
        frame = frame.rio.write_transform(grid, GRID_MAPPING)
        frame = frame.rio.write_crs(header.crs, GRID_MAPPING) if header.crs else frame
        # GDAL finds the axes of a map by these attributes.
        if set(plane) <= set(frame.coords) and (header.crs or not own) and "units" not in frame[plane[1]].attrs:
            frame = frame.rio.set_spatial_dims(*plane[::-1]).rio.write_coordinate_system()
        if set(plane) == own and len(mappings) == 1:
            # The input's own fits the units of its axes. Only its corner may have moved.
            ((name, attrs),), new = mappings.items(), frame[GRID_MAPPING].attrs
            attrs = attrs | {key: new[key] for key in attrs.keys() & {"GeoTransform"}}
            frame = frame.drop_vars(GRID_MAPPING).assign_coords({name: ((), 0, attrs)})
    elif header.gcps and not any(map(cf.degrees, frame.coords.values())):
        frame = frame.rio.write_gcps(header.gcps, header.crs, grid_mapping_name=GRID_MAPPING)
    elif header.rpcs:
        raise InputError("A cube cannot hold the RPCs that place this scene: write a .tif.")
    return plane, frame


def _grid_mappings(frame: xr.Dataset) -> dict[Any, dict[Any, Any]]:
    return {name: coord.attrs for name, coord in frame.coords.items() if GRID_MAPPING_KEYS & {*coord.attrs}}


def _holds(frame: xr.Dataset, axis: Axis) -> bool:
    """Whether the input had this axis, with these values as one of its coordinates."""
    along = (coord for coord in frame.coords.values() if coord.dims == (axis.name,))
    indexed = frame.sizes.get(axis.name) == len(axis.values) and axis.values == tuple(range(len(axis.values)))
    return indexed or any(tuple(coord.to_numpy()) == axis.values for coord in along)


def _attributes(header: Header) -> dict[str, Any]:
    attrs: dict[str, Any] = {tag: text for tag, text in header.tags.items() if tag.isidentifier() and tag[0] != "_"}
    if len(units := set(header.band_units)) == 1 and None not in units:
        attrs["units"] = units.pop()
    if header.classes:
        attrs["flag_values"] = [entry.number for entry in header.classes]
        attrs["flag_meanings"] = " ".join("_".join(entry.name.split()) for entry in header.classes)
        attrs["flag_colors"] = " ".join(hex_code(entry.colour) for entry in header.classes)
        attrs |= {f"{CLASS_TAG}{entry.number}": entry.name for entry in header.classes}
    return attrs
