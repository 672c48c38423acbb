"""Zarr and NetCDF cubes, written tile by tile in the CF conventions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr

from fieldwise import __version__
from fieldwise.core.errors import InputError, OutputExistsError
from fieldwise.core.header import VARIABLES, Axis, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.io.readers import cf
from fieldwise.io.writers.geotiff import MAX_BLOCK_SIDE, SOFTWARE

GRID_MAPPING = "spatial_ref"
GRID_MAPPING_KEYS = {"grid_mapping_name", "crs_wkt", "spatial_ref", "GeoTransform", "gcps"}
TIME_ENCODING = ("units", "calendar")
# Zarr's version 2 opens in GDAL, and in every release of xarray.
ZARR_FORMAT = 2
# Without both of these, or coordinates, GDAL takes a NetCDF file's first row for the bottom one.
IN_PIXELS = {"spatial_ref": 'LOCAL_CS["pixels"]', "GeoTransform": "0 1 0 0 0 1"}


class CubeSink:
    def __init__(self, variables: list[Any], bottom_up: bool) -> None:
        self._variables, self._bottom_up = variables, bottom_up

    def write(self, window: Window, values: Array) -> None:
        if self._bottom_up:
            rows = self._variables[0].shape[-2]
            window, values = Window(rows - window.bottom, window.left, rows - window.top, window.right), values[:, ::-1]
        for variable, part in zip(self._variables, np.split(values, len(self._variables)), strict=True):
            leading = variable.shape[:-2]
            variable[(slice(None),) * len(leading) + window.index[1:]] = part.reshape(*leading, *window.shape)


@contextmanager
def cube_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str, zarr: bool) -> Iterator[CubeSink]:
    names, axes = _variables_and_axes(header, shape[0])
    plane, frame = _coordinates(header, axes, shape)
    if not (zarr or header.transform or set(plane) & set(frame.dims)):
        known = frame[GRID_MAPPING].attrs if GRID_MAPPING in frame else {}
        frame = frame.assign_coords({GRID_MAPPING: ((), 0, IN_PIXELS | known)})
    dims, sizes = (*(axis.name for axis in axes), *plane), (*(len(axis.values) for axis in axes), *shape[1:])
    side = min(MAX_BLOCK_SIDE, tile_side(shape))
    chunks = (*[1] * len(axes), *(min(side, length) for length in shape[1:]))
    fill = np.dtype(dtype).type(np.nan if "float" in dtype else 0)
    attrs = _attributes(header) | ({"grid_mapping": GRID_MAPPING} if GRID_MAPPING in frame else {})
    if attached := [str(name) for name in frame.variables if name not in dims and {*frame[name].dims} <= {*dims}]:
        attrs["coordinates"] = " ".join(attached)
    frame = frame.reset_coords()
    frame.attrs = {"source": f"{SOFTWARE} {__version__}", "Conventions": "CF-1.8"}
    with ExitStack() as stack:
        if zarr:
            import zarr as store

            frame.to_zarr(path, zarr_format=ZARR_FORMAT, consolidated=False)
            group = store.open_group(path)
            attrs["_ARRAY_DIMENSIONS"] = dims
            variables = [group.create_array(n, shape=sizes, dtype=dtype, chunks=chunks, fill_value=fill) for n in names]
        else:
            import h5netcdf

            frame.to_netcdf(path, engine="h5netcdf")
            file = stack.enter_context(h5netcdf.File(path, "a"))
            for dim, size in zip(dims, sizes, strict=True):
                if dim not in file.dimensions:
                    file.dimensions[dim] = size
            coding = {"chunks": chunks, "compression": "gzip", "compression_opts": 1, "shuffle": True}
            variables = [file.create_variable(name, dims, dtype, fillvalue=fill, **coding) for name in names]
        for variable in variables:
            variable.attrs.update(attrs)
        yield CubeSink(variables, header.bottom_up)
    if zarr:
        store.consolidate_metadata(path)


def wrote_cube(path: Path) -> bool:
    return _contents(path)[0]


def refuse_other_contents(path: Path, header: Header, bands: int) -> None:
    """A cube is replaced whole, so one that holds more than the result, or a store that is not ours, is kept."""
    ours, others = _contents(path)
    if others := others - set(_variables_and_axes(header, bands)[0]):
        raise OutputExistsError(f"{path} also holds {', '.join(sorted(others))}, so it is kept: choose another name.")
    if path.is_dir() and not ours:
        raise OutputExistsError(f"{path} is a folder that fieldwise did not write, so it is kept: choose another name.")


def _contents(path: Path) -> tuple[bool, set[str]]:
    """Whether fieldwise wrote it, and all that it holds beside coordinates."""
    try:
        options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
        with xr.open_dataset(path, decode_times=False, decode_coords="all", **options) as cube:
            entries = {entry.name for entry in path.glob("[!.]*")} - {"zarr.json", "pam.aux.xml", *cube.coords}
            return str(cube.attrs.get("source")).startswith(SOFTWARE), entries | set(map(str, cube.data_vars))
    except (OSError, ValueError, KeyError):
        return False, set()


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
        variable.encoding = {key: variable.encoding[key] for key in TIME_ENCODING if key in variable.encoding}
    if header.bottom_up:
        frame = frame.isel({plane[0]: slice(None, None, -1)})
    kept = [*plane, *(axis.name for axis in axes if _holds(frame, axis))]
    frame = frame.drop_vars(
        [name for name, coord in frame.coords.items() if coord.dims[:1] and coord.dims[0] not in kept]
    )
    frame = frame.drop_vars([name for name, coord in frame.coords.items() if GRID_MAPPING_KEYS & {*coord.attrs}])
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
    elif header.gcps and not any(map(cf.degrees, frame.coords.values())):
        frame = frame.rio.write_gcps(header.gcps, header.crs, grid_mapping_name=GRID_MAPPING)
    elif header.rpcs:
        raise InputError("A cube cannot hold the RPCs that place this scene: write a .tif.")
    return plane, frame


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
    return attrs
