"""One or more raster files on one grid, as the bands of a scene."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.io import labels, values
from fieldwise.io.raster_file import RasterFile
from fieldwise.results import Array, Header
from fieldwise.tiling.window import Window

# Grids whose corners agree to this share of a pixel are one grid, saved with different rounding.
GRID_TOLERANCE = 0.01


class FileSource:
    def __init__(self, files: list[RasterFile]) -> None:
        first = files[0]
        for other in files[1:]:
            if difference := _grid_difference(first, other):
                raise InputError(
                    f"{first.path} and {other.path} differ in {difference}, so they are not bands of one scene: "
                    "give them one at a time, or resample them to one grid."
                )
        self._files = files
        self.shape = (sum(file.shape[0] for file in files), *first.shape[1:])
        values.check_size(self.shape, "The scene")
        self.dtype = np.result_type(*(file.dtype for file in files))
        self.header = first.header if len(files) == 1 else _joined(files)
        self.declared = labels.agreed([file.declared for file in files])

    def read(self, window: Window) -> Array:
        parts = [file.read(window) for file in self._files]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def like_input(self, result: Array) -> Array:
        return np.asarray(result[0] if len(result) == 1 else result)

    def labels_like_input(self, labels: Array) -> Array:
        return labels


@contextmanager
def open_files(paths: list[str], variable: str | None, nodata: float | None) -> Iterator[FileSource]:
    with ExitStack() as stack:
        files: list[RasterFile] = []
        for path in paths:
            first = stack.enter_context(closing(RasterFile(path, variable, nodata)))
            pages = first.further_pages()
            values.check_size((len(files) + 1 + len(pages), *first.shape[1:]), path)
            files.append(first)
            for number, address in enumerate(pages, 2):
                page = stack.enter_context(closing(RasterFile(address, None, nodata)))
                # Only a TIFF's first page carries the georeferencing.
                names = tuple(name or f"page {number}" for name in page.header.band_names)
                geometry = {name: getattr(first.header, name) for name in ("crs", "transform", "gcps", "rpcs")}
                page.header = replace(page.header, band_names=names, **geometry)
                files.append(page)
        yield FileSource(files)


def _grid_difference(one: RasterFile, other: RasterFile) -> str | None:
    a, b = one.header, other.header
    if one.shape[1:] != other.shape[1:]:
        return "size ({} x {} and {} x {})".format(*one.shape[1:], *other.shape[1:])
    if a.crs != b.crs:
        return "coordinate system"
    if (a.transform is None) != (b.transform is None):
        return "georeferencing"
    if a.transform is not None:
        corners = np.array([[0, one.shape[2], 0], [0, 0, one.shape[1]], [1, 1, 1]])
        moved = np.linalg.solve(np.reshape(a.transform, (3, 3)), np.reshape(b.transform, (3, 3)) @ corners)
        if np.abs(moved - corners).max() > GRID_TOLERANCE:
            return "position or pixel size"
    points = [np.array([(point.row, point.col, point.x, point.y) for point in header.gcps]) for header in (a, b)]
    if points[0].shape != points[1].shape or not np.allclose(points[0], points[1], rtol=1e-7):
        return "ground control points"
    return "RPCs" if a.transform is None and a.rpcs != b.rpcs else None


def _joined(files: list[RasterFile]) -> Header:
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
