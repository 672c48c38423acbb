"""A raster file of class numbers, read on another scene's grid."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError
from rasterio.vrt import WarpedVRT

from fieldwise.core.errors import InputError, ReadError
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import READ_OPTIONS, category_names, gdal_reason, open_dataset
from fieldwise.io.grids import grid_difference
from fieldwise.io.labels.legends import Colour, tagged_legend, tidy
from fieldwise.io.labels.marks import MAX_CLASSES, SCAN_SIDE, Marks, class_numbers, refuse_several_bands, renumbered
from fieldwise.io.readers import damage
from fieldwise.io.readers.paths import literal


class LabelFile:
    """Unlike an image, it may have a palette. On another grid, each pixel takes the nearest one's class."""

    dtype = np.dtype(np.float64)
    lazy = None

    def __init__(self, path: str, shape: tuple[int, int, int], header: Header, old: Array | None = None) -> None:
        self.path, self.shape, self.header, self._old = path, (1, *shape[1:]), header, old
        self._lock = threading.Lock()
        with self._reading():
            self._file = self._placed = open_dataset(literal(path))
            try:
                refuse_several_bands(sum(role != ColorInterp.alpha for role in self._file.colorinterp), path)
                self.files = tuple(damage.whole_files(self._file))
                self._placed = self._on_grid()
            except BaseException:
                self.close()
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelFile, (literal(self.path), self.shape, self.header, self._old)

    def read(self, window: Window) -> Array:
        with self._lock, self._reading():
            values = self._placed.read([1], window=window.span, masked=True).astype(float).filled(np.nan)
        return np.asarray(values if self._old is None else renumbered(values, self._old), float)

    def marks(self, zero_is_class: bool) -> Marks:
        """0 can be a class only where the file's nodata is another value. Then all are renumbered from 1."""
        names, colours = self._legend()
        if zero_is_class and self._file.nodata not in (None, 0) and 0 in (old := self._classes()):
            self._old = np.array(old)
            names = {new: names.get(number, str(number)) for new, number in enumerate(old, 1)}
            colours = {new: colours[number] for new, number in enumerate(old, 1) if number in colours}
        return Marks(self.path, self, names, colours, self.files, self._old is None)

    def _classes(self) -> list[int]:
        """In order. Too many are left to be refused when the marks are scanned."""
        found: set[int] = set()
        for window in Window.covering(self.shape).tiles(SCAN_SIDE):
            values = self.read(window)
            found.update(class_numbers(np.unique(values[~np.isnan(values)]), self.path).tolist())
            if len(found) > MAX_CLASSES:
                return []
        return sorted(found)

    def _legend(self) -> tuple[dict[int, str], dict[int, Colour]]:
        """The names and the colours that the file gives its classes."""
        # GDAL shows a Zarr array's attributes as the dataset's, and a NetCDF variable's as the band's.
        names, colours = tagged_legend(self._file.tags() | self._file.tags(1))
        with self._reading():
            names |= {number: tidy(name) for number, name in enumerate(category_names(self._file)) if name}
        palette = self._file.colormap(1) if self._file.colorinterp[0] == ColorInterp.palette else {}
        return names, colours | {number: colour[:3] for number, colour in palette.items()}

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
