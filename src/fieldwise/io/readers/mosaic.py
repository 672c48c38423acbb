"""Files whose footprints differ, each placed on the one grid that holds them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio import Affine

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.grids import GRID_TOLERANCE
from fieldwise.io.readers.raster_file import RasterFile


class PlacedFile:
    lazy = None

    def __init__(self, file: RasterFile, place: Window, shape: tuple[int, int], transform: Any) -> None:
        self._file, self._place = file, place
        self.path, self.dtype, self.declared, self.shape = file.path, file.dtype, file.declared, (file.shape[0], *shape)
        self.header = replace(file.header, transform=transform, rpcs=None)

    def read(self, window: Window) -> Array:
        values = np.full((self.shape[0], *window.shape), np.nan, self.dtype)
        if shared := window.overlap(self._place):
            values[shared.within(window).index] = self._file.read(shared.within(self._place))
        return values


def on_one_grid(files: Sequence[RasterFile]) -> Sequence[RasterFile | PlacedFile]:
    """Files that are not on a map, or not on the same one, are left for their grids to be compared."""
    first = files[0].header
    if any(file.header.transform is None or file.header.crs != first.crs for file in files):
        return files
    corners = np.array([_corners(file, files[0]) for file in files])
    if np.all(corners == corners[0]):
        return files
    if not _linked(corners):
        raise InputError("The dates do not overlap on the ground: give the scenes of one place.")
    start, stop = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    matrix = np.reshape(first.transform, (3, 3)) @ np.reshape(Affine.translation(start[1], start[0]), (3, 3))
    rows, cols = (stop - start).tolist()
    return [
        PlacedFile(file, Window(*(place - np.tile(start, 2)).tolist()), (rows, cols), Affine(*matrix[:2].ravel()))
        for file, place in zip(files, corners, strict=True)
    ]


def _corners(file: RasterFile, first: RasterFile) -> Array:
    """Top, left, bottom and right, in the pixels of the first file."""
    _, rows, cols = file.shape
    own = np.array([[0, cols, 0], [0, 0, rows], [1, 1, 1]])
    moved = np.linalg.solve(np.reshape(first.header.transform, (3, 3)), np.reshape(file.header.transform, (3, 3)) @ own)
    left, top, _ = shift = np.round(moved[:, 0] - own[:, 0]).astype(int)
    if np.abs(moved - own - shift[:, None]).max() > GRID_TOLERANCE:
        raise InputError(
            f"The pixels of {first.path} and {file.path} do not line up: "
            "resample them to one grid, as gdalwarp -tap -tr X Y -r near does."
        )
    return np.array([top, left, top + rows, left + cols])


def _linked(corners: Array) -> bool:
    """Whether every footprint meets another."""
    meet = np.all(
        np.maximum(corners[:, None, :2], corners[:, :2]) < np.minimum(corners[:, None, 2:], corners[:, 2:]), axis=2
    )
    return bool(np.all(meet.sum(axis=1) > 1))
