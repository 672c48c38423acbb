"""Any kind of input, as one kind of source."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from fieldwise.errors import InputError
from fieldwise.io.arrays import ArraySource
from fieldwise.results import Array, Header, Noise
from fieldwise.tiling.protocols import Source


class Scene(Source, Protocol):
    """A source that also knows what its pixels are, and what they came as."""

    header: Header
    declared: Noise
    """What the data type or the metadata says about the noise."""

    def like_input(self, result: Array) -> Any:
        """A `(band, row, col)` result in the kind of array that went in."""

    def labels_like_input(self, labels: Array) -> Any:
        """Likewise for `(row, col)` labels, which are 0 where missing."""


def paths_of(image: Any) -> list[str]:
    """The files that an input names: none, if it is an array."""
    items = image if isinstance(image, list | tuple) else [image]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


@contextmanager
def open_scene(image: Any, nodata: float | None = None, variable: str | None = None) -> Iterator[Scene]:
    """Each kind of input loads its own libraries, since importing them takes longer than a small job."""
    if paths := paths_of(image):
        import rasterio

        from fieldwise.io.file_source import open_files
        from fieldwise.io.gdal import CACHE_BYTES

        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), open_files(paths, variable, nodata) as source:
            yield source
    elif variable is not None:
        raise InputError("variable chooses among those of a file: leave it out for an array.")
    elif "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].Dataset):
        raise InputError("The image is an xarray Dataset: choose one variable, or stack them with .to_dataarray().")
    elif "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray):
        from fieldwise.io.labelled_arrays import DataArraySource

        yield DataArraySource(image, nodata)
    else:
        yield ArraySource(image, [] if nodata is None else [nodata])
