"""One raster file, opened through GDAL and read as physical values."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import set_gdal_config

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import CACHE_BYTES, READ_OPTIONS, open_dataset
from fieldwise.io.readers import cf, colours, damage, declarations, file_header, paths, values
from fieldwise.io.readers.joining import Joined
from fieldwise.io.readers.scene import FileScene, Request, Scene
from fieldwise.io.readers.views import Upright


def open_raster(path: str, request: Request, stack: ExitStack) -> Scene:
    """The pages of a TIFF are bands."""
    first = RasterFile(path, request, stack)
    values.check_size((1 + len(first.further_pages), *first.shape[1:]), path)
    pages = [RasterFile(address, request, stack) for address in first.further_pages]
    for number, page in enumerate(pages, 2):
        page.header = replace(
            page.header, band_names=tuple(name or f"page {number}" for name in page.header.band_names)
        )
    scene = Joined([first, *pages], [path] * (1 + len(pages))) if pages else first
    return scene if first.orientation == 1 else Upright(scene, first.orientation)


class RasterFile(FileScene):
    """The data bands of a file. Threads share one handle, under a lock, and so share its cached blocks."""

    def __init__(
        self, path: str, request: Request, stack: ExitStack, scaling: tuple[float, float] | None = None
    ) -> None:
        self._path, self._lock = path, threading.Lock()
        _refuse_absent(path)
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES))
        with reading(path):
            self._address, self._dataset = address, dataset = _open_variable(path, request)
            stack.callback(self._close)
            self._address = paths.anchored(address, dataset.files[0]) if dataset.files else address
            values.check_size((dataset.count, *dataset.shape), path)
            self._files = damage.whole_files(dataset)
            file_header.refuse_unmeasured(dataset, path)
            self._alphas = colours.mask_bands(dataset)
            self._bands = [band for band in dataset.indexes if band not in self._alphas]
            header = file_header.read_header(dataset, self._bands, self._files)
            self._palettes = {
                band: table
                for band in self._bands
                if dataset.colorinterp[band - 1] == ColorInterp.palette
                and (table := colours.palette(dataset, band, path, header.placed)) is not None
            }
            if any(len(table) > 1 for table in self._palettes.values()):
                header = file_header.as_rgb(header, path)
            stored = np.result_type(*(name.replace("complex_int16", "complex64") for name in dataset.dtypes))
            scalings = [scaling or (dataset.scales[band - 1], dataset.offsets[band - 1]) for band in self._bands]
            scaled = set(scalings) != {(1, 0)}
            self.shape = (len(header.band_names), dataset.height, dataset.width)
            self.dtype = values.working_dtype(stored, scaled=scaled)
            self._decodings = [
                values.Decoding(self.dtype, _missing(dataset, band, request), scale, offset, phase=request.phase)
                for band, (scale, offset) in zip(self._bands, scalings, strict=True)
            ]
            # GDAL's own nodata mask would look at only the real part of a complex pixel.
            self._masked = [
                band
                for band, flags in enumerate(dataset.mask_flag_enums, 1)
                if flags != [MaskFlags.nodata] and not {MaskFlags.all_valid, MaskFlags.alpha} & set(flags)
            ]
            packed = "NBITS" in dataset.tags(1, ns="IMAGE_STRUCTURE") and stored == np.uint8 and not self._palettes
            picture = values.picture_dtype(stored, scaled=scaled or packed)
            self.header = replace(header, complex=stored.kind == "c", picture_dtype=picture)
            self.declared = declarations.declared_noise(self.header, stored.name)
            self.further_pages = _further_pages(dataset, self._address)
            self.orientation = 1 if header.placed else colours.orientation(dataset)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_dataset": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In a worker's process, whose block cache is not yet capped, and whose working directory may be another."""
        self.__dict__ = state | {"_lock": threading.Lock()}
        set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
        _refuse_absent(self._address)
        with reading(self._path):
            self._dataset = open_dataset(self._address)
            if set(damage.whole_files(self._dataset)) != set(self._files):
                raise ReadError(f"A worker finds other files behind {self._path}: name its sources by absolute paths.")

    def _close(self) -> None:
        with self._lock:
            self._dataset.close()

    def read(self, window: Window) -> Array:
        span, dataset = window.span, self._dataset
        out = np.empty((self.shape[0], *window.shape), self.dtype)
        with self._lock, reading(self._path):
            # Bands stored pixel by pixel are decoded together, so they are read together where their types allow.
            together = len(set(dataset.dtypes)) == 1
            stored = (
                dataset.read(self._bands, window=span)
                if together
                else [dataset.read(band, window=span) for band in self._bands]
            )
            results = np.split(out, len(self._bands))
            for band, numbers, decode, result in zip(self._bands, stored, self._decodings, results, strict=True):
                result[:] = decode(numbers, self._palettes.get(band))
                if band in self._masked:
                    result[:, dataset.read_masks(band, window=span) == 0] = np.nan
            for band in self._alphas:
                out[:, dataset.read(band, window=span) == 0] = np.nan
        return out


@contextmanager
def reading(path: str) -> Iterator[None]:
    with damage.reporting_damage(path, "raster file"), rasterio.Env(**READ_OPTIONS):
        yield


def _refuse_absent(path: str) -> None:
    if not paths.is_local(path) and not re.match(r"/vsi|[\w+]{2,}:", path):
        raise InputNotFoundError.at(path)


def _missing(dataset: Any, band: int, request: Request) -> values.Missing:
    tagged = dataset.nodatavals[band - 1]
    marks = values.Missing()
    if dataset.driver == "netCDF":
        marks = cf.missing(cf.from_text(dataset.tags(band)), np.dtype(dataset.dtypes[band - 1]))
    fills = [*marks.fills, *[tagged] * (tagged is not None)]
    return replace(marks, fills=fills if request.nodata is None else [request.nodata])


def _further_pages(dataset: Any, address: str) -> list[str]:
    """The addresses of a multi-page TIFF's other pages. Those of another size are previews."""
    tags = dataset.tags(ns="SUBDATASETS") if dataset.driver == "GTiff" and not address.startswith("GTIFF_DIR:") else {}
    size = f"({dataset.width}P x {dataset.height}L"
    pages = range(2, len(tags) // 2 + 1)
    return [tags[f"SUBDATASET_{n}_NAME"] for n in pages if size in tags[f"SUBDATASET_{n}_DESC"]]


def _open_variable(path: str, request: Request) -> tuple[str, Any]:
    """The file itself or, for a container such as HDF5, one of its variables, with its address."""
    if paths.is_local(path) and Path(path).is_dir():
        raise InputError(f"{path} is a folder: name the raster files in it.")
    dataset, variable = open_dataset(paths.literal(path)), request.variable
    if dataset.count and variable in (None, dataset.tags(1).get("NETCDF_VARNAME")):
        return paths.literal(path), dataset
    with dataset:
        # GDAL's own names, since rasterio's drop the quotes that a path with a colon needs.
        addresses = [address for key, address in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        own = [dataset.tags(1).get("NETCDF_VARNAME")] if dataset.count else []
    ends = [address.rsplit(":", 1)[-1].strip('"/') for address in addresses] * (dataset.driver != "GTiff")
    names = dict(
        zip(ends if len(set(ends)) == len(ends) else map(str, range(1, len(ends) + 1)), addresses, strict=False)
    )
    images = [name for name in names if not name.endswith(("_bnds", "_bounds"))]
    if variable is None and len(images) == 1:
        variable = images[0]
    if variable in names:
        return names[variable], open_dataset(names[variable])
    if choices := list(filter(None, images + own)):
        raise request.unknown_variable(path, choices)
    raise InputError(
        f"{path} holds no {'variables to choose from' if variable else 'raster'}: check the file and options."
    )
