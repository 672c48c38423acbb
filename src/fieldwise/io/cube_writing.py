"""Zarr and NetCDF cubes, written tile by tile in the CF conventions."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr

from fieldwise import __version__
from fieldwise.errors import InputError
from fieldwise.io.geotiff import MOST_BLOCK_SIDE, SOFTWARE
from fieldwise.results import VARIABLES, Array, Axis, Header
from fieldwise.tiling.engine import tile_side
from fieldwise.tiling.window import Window

GRID_MAPPING = "spatial_ref"
# Zarr's version 2 opens in GDAL, and in every release of xarray.
ZARR_FORMAT = 2


class CubeSink:
    def __init__(self, variables: list[Any]) -> None:
        self._variables = variables

    def write(self, window: Window, values: Array) -> None:
        for variable, part in zip(self._variables, np.split(values, len(self._variables)), strict=True):
            leading = variable.shape[:-2]
            variable[(slice(None),) * len(leading) + window.index[1:]] = part.reshape(*leading, *window.shape)


@contextmanager
def cube_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str, zarr: bool) -> Iterator[CubeSink]:
    names, axes = _variables_and_axes(header, shape[0])
    frame = _coordinates(header, axes, shape)
    dims, sizes = (*(axis.name for axis in axes), "y", "x"), (*(len(axis.values) for axis in axes), *shape[1:])
    side = min(MOST_BLOCK_SIDE, tile_side(shape))
    chunks = (*[1] * len(axes), *(min(side, length) for length in shape[1:]))
    fill = np.dtype(dtype).type(np.nan if "float" in dtype else 0)
    attrs = _attributes(header) | (
        {"grid_mapping": GRID_MAPPING, "coordinates": GRID_MAPPING} if GRID_MAPPING in frame else {}
    )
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
        yield CubeSink(variables)
    if zarr:
        store.consolidate_metadata(path)


def wrote_cube(path: Path) -> bool:
    try:
        with xr.open_dataset(path, engine="zarr" if path.is_dir() else None) as cube:
            made = str(cube.attrs.get("source", "")).startswith(SOFTWARE)
            return made and {*map(str, cube.data_vars)} <= {*cube.attrs["fieldwise_variables"].split(","), GRID_MAPPING}
    except (OSError, ValueError, KeyError):
        return False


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


def _coordinates(header: Header, axes: tuple[Axis, ...], shape: tuple[int, int, int]) -> xr.Dataset:
    made = {
        "source": f"{SOFTWARE} {__version__}",
        "fieldwise_variables": ",".join(_variables_and_axes(header, shape[0])[0]),
    }
    frame = xr.Dataset(
        coords={axis.name: np.array(axis.values) for axis in axes}, attrs=made | {"Conventions": "CF-1.8"}
    )
    if grid := header.transform:
        if grid.is_rectilinear and not grid.b:
            x, y = grid.c + grid.a * (np.arange(shape[2]) + 0.5), grid.f + grid.e * (np.arange(shape[1]) + 0.5)
            frame = frame.assign_coords(x=x, y=y)
        frame = frame.rio.write_transform(grid, GRID_MAPPING)
        if header.crs:
            frame = frame.rio.write_crs(header.crs, GRID_MAPPING)
            frame = frame.rio.write_coordinate_system() if "x" in frame else frame
    elif header.gcps:
        frame = frame.rio.write_gcps(header.gcps, header.crs, grid_mapping_name=GRID_MAPPING)
    elif header.rpcs:
        raise InputError("A cube cannot hold the RPCs that place this scene: write a .tif.")
    return frame.reset_coords(GRID_MAPPING) if GRID_MAPPING in frame else frame


def _attributes(header: Header) -> dict[str, Any]:
    attrs: dict[str, Any] = {tag: text for tag, text in header.tags.items() if tag.isidentifier() and tag[0] != "_"}
    if len(units := set(header.band_units)) == 1 and None not in units:
        attrs["units"] = units.pop()
    if header.classes:
        attrs["flag_values"] = [entry.number for entry in header.classes]
        attrs["flag_meanings"] = " ".join("_".join(entry.name.split()) for entry in header.classes)
    return attrs
