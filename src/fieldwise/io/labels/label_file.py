"""A raster file of class numbers, read on another scene's grid."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import READ_OPTIONS, category_names, gdal_reason, open_dataset
from fieldwise.io.grids import grid_difference
from fieldwise.io.labels.legends import Colour, flag_names, tidy
from fieldwise.io.labels.marks import refuse_several_bands
from fieldwise.io.readers import damage
from fieldwise.io.writers.geotiff import CLASS_TAG


class LabelFile:
    """Unlike an image, it may have a palette. On another grid, each pixel takes the nearest one's class."""

    dtype = np.dtype(np.float64)
    lazy = None

    def __init__(self, path: str, shape: tuple[int, int, int], header: Header) -> None:
        self.path, self.shape, self.header = path, (1, *shape[1:]), header
        self._lock = threading.Lock()
        if not Path(path).exists():
            raise InputNotFoundError.at(path)
        with self._reading():
            self._file = self._placed = open_dataset(path)
            try:
                refuse_several_bands(sum(role != ColorInterp.alpha for role in self._file.colorinterp), path)
                self.files = tuple(damage.whole_files(self._file))
                self._placed = self._on_grid()
            except BaseException:
                self.close()
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelFile, (str(Path(self.path).absolute()), self.shape, self.header)

    def read(self, window: Window) -> Array:
        with self._lock, self._reading():
            return np.asarray(self._placed.read([1], window=window.span, masked=True).astype(float).filled(np.nan))

    def legend(self) -> tuple[dict[int, str], dict[int, Colour]]:
        """The names and the colours that the file gives its classes."""
        numbered = ((tag.removeprefix(CLASS_TAG), name) for tag, name in self._file.tags(1).items())
        names = flag_names(self._file.tags(1)) | {int(n): tidy(name) for n, name in numbered if n.isdecimal()}
        with self._reading():
            names |= {number: tidy(name) for number, name in enumerate(category_names(self._file)) if name}
        palette = self._file.colormap(1) if self._file.colorinterp[0] == ColorInterp.palette else {}
        return names, {number: colour[:3] for number, colour in palette.items()}

    def close(self) -> None:
        self._placed.close()
        self._file.close()

    def _on_grid(self) -> Any:
        file, scene = self._file, self.header
        if file.transform.is_identity or scene.transform is None:
            if file.shape != self.shape[1:]:
                raise InputError(
                    f"{self.path} has {file.height} x {file.width} pixels and the image {self.shape[1]} x "
                    f"{self.shape[2]}, and they are not both on a map grid: resample them to one grid."
                )
            return file
        own = Header(file.crs if file.crs and scene.crs else scene.crs, file.transform)
        if not grid_difference(SimpleNamespace(shape=(1, *file.shape), header=own), self):
            return file
        # Where neither names a coordinate system, any one will do for both.
        systems = {"src_crs": own.crs or "EPSG:3857", "crs": scene.crs or "EPSG:3857"}
        grid = {"transform": scene.transform, "height": self.shape[1], "width": self.shape[2]}
        return WarpedVRT(file, **systems, **grid, dtype="float64", nodata=np.nan, tolerance=0.01)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(**READ_OPTIONS):
                yield
        except (RasterioError, CPLE_BaseError) as error:
            raise ReadError(
                f"Cannot read {self.path} ({gdal_reason(error)}): give a whole raster of class numbers, "
                "or polygons or points as .gpkg, .shp or .geojson."
            ) from error
