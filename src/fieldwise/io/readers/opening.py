"""Any kind of input, as one kind of source."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Protocol

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array, PathLike
from fieldwise.io.grids import grid_difference
from fieldwise.io.readers.arrays import ArraySource
from fieldwise.io.readers.fill_values import without_fill_values
from fieldwise.noise.description import Noise


class Scene(Source, Protocol):
    """A source that also knows what its pixels are, and what they came as."""

    header: Header
    declared: Noise
    """What the data type or the metadata says about the noise."""

    def like_input(self, result: Any) -> Any:
        """A `(band, row, col)` result in the kind of array that went in."""

    def labels_like_input(self, labels: Any, name: str = "region") -> Any:
        """Likewise for `(row, col)` labels, which are 0 where missing."""

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> Any:
        """Likewise for any other `(row, col)` map, or for a stack of maps along `axis`."""


def paths_of(image: Any) -> list[str]:
    """The files that an input names: none, if it is an array."""
    items = image if isinstance(image, list | tuple) else [image]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


def cube_format(path: PathLike) -> Literal["zarr", "netcdf"] | None:
    ending = Path(path).suffix.lower()
    return "zarr" if ending == ".zarr" else "netcdf" if ending in (".nc", ".nc4") else None


@contextmanager
def open_scene(
    image: Any, nodata: float | None = None, variable: str | None = None, *, series: bool = False, cube: bool = False
) -> Iterator[Scene]:
    """Each kind of input loads its own libraries, since importing them takes longer than a small job.

    GDAL reads NetCDF, unless `cube` asks for its further dimensions and their coordinates. A `series` may have a
    fourth dimension, and files whose footprints differ.
    """
    if not isinstance(nodata, Real | None):
        raise InputError(f"nodata must be one number, not {nodata!r}.")
    with _opened(image, nodata, variable, series, cube) as scene:
        scene.header = replace(scene.header, nodata_given=nodata is not None)
        yield scene


def without_untagged_fill(scene: Scene, sample: Array) -> Source:
    return scene if scene.header.nodata_given else without_fill_values(scene, sample)


@contextmanager
def _opened(image: Any, nodata: float | None, variable: str | None, series: bool, cube: bool) -> Iterator[Scene]:
    paths, most_dims, cube = paths_of(image), 4 if series else 3, cube or series
    kind = cube_format(paths[0]) if len(paths) == 1 else None
    if kind == "zarr" or (kind and (cube or "," in (variable or "") or _misread_by_gdal(paths[0]))):
        from fieldwise.io.readers.cubes import open_cube

        with open_cube(paths[0], variable, nodata, most_dims) as variables:
            yield variables
    elif paths:
        import rasterio

        from fieldwise.io.gdal import CACHE_BYTES
        from fieldwise.io.readers.file_source import open_files

        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), open_files(paths, variable, nodata, series) as source:
            yield source
    elif variable is not None:
        raise InputError("variable chooses among those of a file: leave it out for an array.")
    elif "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].Dataset):
        raise InputError("The image is an xarray Dataset: choose one variable, or stack them with .to_dataarray().")
    elif "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray):
        from fieldwise.io.readers.labelled_arrays import DataArraySource

        yield DataArraySource(image, nodata, most_dims)
    else:
        yield ArraySource(image, [] if nodata is None else [nodata], most_dims=most_dims)


def _misread_by_gdal(path: str) -> bool:
    """It misses the control points in our cubes, and takes any last two dimensions for the rows and columns."""
    from fieldwise.io.readers.cubes import has_misplaced_axes
    from fieldwise.io.writers.cubes import wrote_cube

    return wrote_cube(Path(path)) or has_misplaced_axes(path)


def refuse_other_grids(scenes: dict[str, Scene]) -> None:
    """Scenes, by the names that users know them by, that are to be `Stacked`. One that is not placed need only fit."""
    for (name, one), (other_name, other) in combinations(scenes.items(), 2):
        placed = one.header.placed and other.header.placed
        if (placed or one.shape[1:] != other.shape[1:]) and (difference := grid_difference(one, other)):
            raise InputError(f"{name} and {other_name} differ in {difference}: resample them to one grid.")
