"""One or more raster files on one grid, as the bands of a scene."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import rasterio

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.protocols import Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import CACHE_BYTES
from fieldwise.io.grids import Placed, grid_difference
from fieldwise.io.readers import declarations, values
from fieldwise.io.readers.formats import paths_of
from fieldwise.io.readers.mosaic import on_one_grid
from fieldwise.io.readers.raster_file import RasterFile
from fieldwise.io.readers.scene import Request
from fieldwise.noise.description import Noise


class Part(Source, Placed, Protocol):
    path: str
    declared: Noise


class FileSource(Stacked):
    def __init__(self, files: Sequence[Part]) -> None:
        first = files[0]
        for other in files[1:]:
            if difference := grid_difference(first, other):
                raise InputError(
                    f"{first.path} and {other.path} differ in {difference}, so they are not on one grid: "
                    "give them one at a time, or resample them."
                )
        super().__init__(files)
        values.check_size(self.shape, "The scene")
        self.header = first.header if len(files) == 1 else joined_header(files)
        self.declared = declarations.agreed([file.declared for file in files])

    @property
    def lazy(self) -> None:
        return None

    def like_input(self, result: Array) -> Array:
        leading = [len(axis.values) for axis in self.header.axes] or [len(result)] * (len(result) > 1)
        return result.reshape(*leading, *result.shape[1:])

    def labels_like_input(self, labels: Array, name: str = "region") -> Array:
        return labels

    def map_like_input(self, result: Array, name: str, axis: Axis | None = None) -> Array:
        return result


@contextmanager
def open_files(image: Any, request: Request) -> Iterator[FileSource]:
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), ExitStack() as stack:
        files: list[RasterFile] = []
        for path in paths_of(image):
            first = stack.enter_context(closing(RasterFile(path, request.variable, request.nodata)))
            pages = first.further_pages()
            values.check_size((len(files) + 1 + len(pages), *first.shape[1:]), path)
            files.append(first)
            for number, address in enumerate(pages, 2):
                page = stack.enter_context(closing(RasterFile(address, None, request.nodata)))
                # Only a TIFF's first page carries the georeferencing.
                names = tuple(name or f"page {number}" for name in page.header.band_names)
                geometry = {name: getattr(first.header, name) for name in ("crs", "transform", "gcps", "rpcs")}
                page.header = replace(page.header, band_names=names, **geometry)
                files.append(page)
        yield FileSource(on_one_grid(files) if request.series else files)


def joined_header(files: Sequence[Part]) -> Header:
    """The first file's geometry, with every file's bands. A band without a name takes its file's."""
    headers = [file.header for file in files]
    per_band: dict[str, Any] = {
        name: tuple(entry for header in headers for entry in getattr(header, name))
        for name in ("band_units", "band_colours", "band_tags", "files")
    }
    return replace(
        headers[0],
        band_names=tuple(name or Path(file.path).stem for file in files for name in file.header.band_names),
        tags={tag: text for tag, text in headers[0].tags.items() if all(h.tags.get(tag) == text for h in headers)},
        complex=all(header.complex for header in headers),
        picture_dtype=headers[0].picture_dtype if len({h.picture_dtype for h in headers}) == 1 else None,
        **per_band,
    )


class Arranged(FileSource):
    """A scene's bands, each in its slot among `count`. A slot with none is missing."""

    def __init__(self, scene: Any, slots: Array, count: int) -> None:
        self._scene, self._slots, self.dtype, self.declared = scene, slots, scene.dtype, scene.declared
        self.shape = (count, scene.shape[1], scene.shape[2])
        values.check_size(self.shape, "The series")
        bands, header = dict(zip(slots.tolist(), range(len(slots)), strict=True)), scene.header
        per_band: dict[str, Any] = {
            name: tuple(getattr(header, name)[bands[slot]] if slot in bands else blank for slot in range(count))
            for name, blank in (("band_names", None), ("band_units", None), ("band_tags", dict[str, str]()))
        }
        self.header = replace(header, **per_band)

    def read(self, window: Window) -> Array:
        arranged = np.full((self.shape[0], *window.shape), np.nan, self.dtype)
        arranged[self._slots] = self._scene.read(window)
        return arranged
