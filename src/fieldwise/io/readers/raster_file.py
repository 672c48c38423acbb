"""One raster file, opened through GDAL and read as physical values."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import set_gdal_config
from rasterio.errors import RasterioError

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import CACHE_BYTES, READ_OPTIONS, gdal_reason, open_dataset
from fieldwise.io.readers import declarations, inspection, values
from fieldwise.io.readers.file_header import read_header


class RasterFile:
    """The data bands of a file. Threads share one handle, under a lock, and so share its cached blocks."""

    lazy = None

    def __init__(self, path: str, variable: str | None = None, nodata: float | None = None) -> None:
        self.path, self._variable, self._nodata = path, variable, nodata
        self._lock = threading.Lock()
        with self._reading():
            self._dataset = dataset = _open_variable(path, variable)
            try:
                roles = dict(zip(dataset.indexes, dataset.colorinterp, strict=True))
                self._alphas = [band for band, role in roles.items() if role == ColorInterp.alpha and len(roles) > 1]
                self._bands = [band for band in roles if band not in self._alphas]
                self.shape = (len(self._bands), dataset.height, dataset.width)
                values.check_size(self.shape, path)
                files = inspection.whole_files(dataset)
                inspection.refuse_misplaced_axes(dataset, path)
                self._greys = {
                    band: inspection.grey_palette(dataset, band, path)
                    for band in roles
                    if roles[band] == ColorInterp.palette
                }
                inspection.refuse_categories(dataset, path)
            except BaseException:
                dataset.close()
                raise
            self._scaling = list(zip(dataset.scales, dataset.offsets, strict=True))
            self._masks = dataset.mask_flag_enums
            stored = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
            scaled = set(self._scaling) != {(1, 0)}
            self.dtype = values.working_dtype(stored, scaled=scaled)
            packed = "NBITS" in dataset.tags(1, ns="IMAGE_STRUCTURE") and not self._greys
            picture = not scaled and not packed and (stored == np.uint8 or dataset.driver == "PNG")
            self.header = read_header(dataset, self._bands, stored, picture, files)
            self.declared = declarations.declared_noise(self.header, stored.name)

    def __reduce__(self) -> tuple[Any, ...]:
        path = str(Path(self.path).absolute()) if Path(self.path).exists() else self.path
        return _reopened, (path, self._variable, self._nodata)

    def further_pages(self) -> list[str]:
        """The addresses of a multi-page TIFF's other pages. Those of another size are previews."""
        tags = self._dataset.tags(ns="SUBDATASETS") if self._dataset.driver == "GTiff" else {}
        size = f"({self.shape[2]}P x {self.shape[1]}L"
        pages = range(2, len(tags) // 2 + 1)
        return [tags[f"SUBDATASET_{n}_NAME"] for n in pages if size in tags[f"SUBDATASET_{n}_DESC"]]

    def close(self) -> None:
        with self._lock:
            self._dataset.close()

    def read(self, window: Window) -> Array:
        span = window.span
        out = np.empty((len(self._bands), *window.shape), self.dtype)
        with self._lock, self._reading():
            # Bands stored pixel by pixel are decoded together, so they are read together where their types allow.
            together = len(set(self._dataset.dtypes)) == 1
            stored = (
                self._dataset.read(self._bands, window=span)
                if together
                else [self._dataset.read(band, window=span) for band in self._bands]
            )
            for band, numbers, result in zip(self._bands, stored, out, strict=True):
                levels = self._greys[band].take(numbers, mode="clip") if band in self._greys else numbers
                result[:] = values.physical(levels, self.dtype, *self._scaling[band - 1])
                result[self._missing(band, numbers, span)] = np.nan
            for band in self._alphas:
                out[:, self._dataset.read(band, window=span) == 0] = np.nan
        return out

    def _missing(self, band: int, stored: Array, span: Any) -> Array:
        flags = self._masks[band - 1]
        nodata = self._dataset.nodatavals[band - 1] if self._nodata is None else self._nodata
        missing = np.zeros(stored.shape, bool) if nodata is None else values.equals(stored, nodata)
        # GDAL's own nodata mask would look at only the real part of a complex pixel.
        if MaskFlags.all_valid not in flags and flags != [MaskFlags.nodata]:
            missing |= self._dataset.read_masks(band, window=span) == 0
        return missing

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(**READ_OPTIONS):
                yield
        except RasterioError as error:
            if not Path(self.path).exists() and not re.match(r"/vsi|\w\w+:", self.path):
                raise InputNotFoundError.at(self.path) from None
            reason = gdal_reason(error)
            raise ReadError(f"Cannot read {self.path} ({reason}): check that it is a whole raster file.") from error


def _reopened(path: str, variable: str | None, nodata: float | None) -> RasterFile:
    """In a worker's process, whose block cache is not yet capped."""
    set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
    return RasterFile(path, variable, nodata)


def _open_variable(path: str, variable: str | None) -> Any:
    """The file itself or, for a container such as NetCDF, one of its variables."""
    if Path(path).is_dir() and not path.rstrip("/").endswith(".SAFE"):
        raise InputError(f"{path} is a folder: name the raster files in it.")
    dataset = open_dataset(path)
    if dataset.count and variable in (None, dataset.tags(1).get("NETCDF_VARNAME")):
        return dataset
    with dataset:
        # GDAL's own names, since rasterio's drop the quotes that a path with a colon needs.
        addresses = [address for key, address in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        names = {address.rsplit(":", 1)[-1].strip('"/'): address for address in addresses}
        own = [dataset.tags(1).get("NETCDF_VARNAME")] if dataset.count else []
    images = [name for name in names if not name.endswith(("_bnds", "_bounds"))]
    if variable is None and len(images) == 1:
        variable = images[0]
    if variable in names:
        return open_dataset(names[variable])
    if choices := ", ".join(filter(None, images + own)):
        problem = "holds several variables" if variable is None else f"has no variable {variable!r}"
        raise InputError(f"{path} {problem}: set variable (--variable) to one of {choices}.")
    raise InputError(
        f"{path} holds no {'variables to choose from' if variable else 'raster'}: check the file and options."
    )
