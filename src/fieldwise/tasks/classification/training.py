"""Gather a bounded set of training pixels from a scene of any size, and read the image around them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.io.labels.marks import Marks
from fieldwise.tasks.classification.bands import measured
from fieldwise.tasks.classification.examples import Examples
from fieldwise.tasks.classification.model import Model

# Training is kept by squares of this side, drawn at random: so many for a class, and fewer if there are many classes.
CELL, MAX_CELLS, MIN_CELLS, MAX_CELLS_IN_ALL = 16, 400, 30, 2400
MAX_PIXELS = 4000
# No piece that is read for training is longer than this.
MAX_CHIP_SIDE = 512
# The windows that show a classifier the rest of the scene, and how many are tried for each, since some are empty.
WINDOW_SIDE, MAX_WINDOWS, ATTEMPTS = 176, 12, 8


class Chip(NamedTuple):
    """A `(band, row, col)` piece of the scene, and the training pixels that it was read for."""

    values: Array
    rows: Array
    cols: Array
    numbers: Array
    """Their places in the list of all training pixels."""


@dataclass(frozen=True, eq=False)
class TrainingReader:
    """Reads what learning needs, a piece at a time."""

    source: Source
    rows: Array
    cols: Array

    def chips(self, halo: int) -> Iterator[Chip]:
        """Pieces that hold each training pixel once, with this margin around it."""
        for numbers in self._groups(np.arange(len(self.rows)), halo)[1]:
            window = self._around(numbers, halo)
            rows, cols = self.rows[numbers] - window.top, self.cols[numbers] - window.left
            yield Chip(self.source.read(window), rows, cols, numbers)

    def windows(self) -> Iterator[Array]:
        """A bounded number of large windows, spread over the scene."""
        tiles = Window.covering(self.source.shape).tiles(WINDOW_SIDE)
        drawn = np.random.default_rng(0).permutation(len(tiles))[: ATTEMPTS * MAX_WINDOWS]
        # The last resort is the ground around a training pixel, which is known to hold data.
        windows = [*(tiles[n] for n in drawn), self._around(np.arange(1), WINDOW_SIDE // 2)]
        found = 0
        for window in windows:
            if found < (MAX_WINDOWS if window is not windows[-1] else 1):
                values = self.source.read(window)
                if np.isfinite(values[0]).any():
                    found += 1
                    yield values

    def _around(self, numbers: Array, halo: int) -> Window:
        rows, cols = self.rows[numbers], self.cols[numbers]
        box = Window(int(rows.min()), int(cols.min()), int(rows.max()) + 1, int(cols.max()) + 1)
        return box.grown(halo, Model.alignment, Window.covering(self.source.shape))

    def _groups(self, numbers: Array, halo: int) -> tuple[float, list[Array]]:
        """Halve the pixels' box for as long as that leaves less to read. Returns the area, and the groups."""
        box, (height, width) = self._around(numbers, 0), self._around(numbers, halo).shape
        if max(box.shape) <= 2 * CELL:
            return height * width, [numbers]
        places = (self.rows if box.shape[0] > box.shape[1] else self.cols)[numbers]
        first = 2 * places < places.min() + places.max()
        (area, groups), (more_area, more) = (self._groups(numbers[side], halo) for side in (first, ~first))
        fits = max(box.shape) <= min(MAX_CHIP_SIDE, tile_side(self.source.shape))
        if fits and height * width <= area + more_area:
            return height * width, [numbers]
        return area + more_area, groups + more


def gather(marks: Marks, source: Source, image_bands: int) -> tuple[TrainingReader, Examples, Array]:
    """The reader, the examples, and the numbers of their classes. The image is the source's first bands."""
    kept, areas = _scan(marks)
    cells = int(np.clip(MAX_CELLS_IN_ALL // len(kept), MIN_CELLS, MAX_CELLS))
    parts = [_thinned(_bottom_k(pixels, cells)) for pixels in kept.values()]
    rows, cols, patches = np.hstack(parts)
    labels = np.repeat(list(kept), [part.shape[1] for part in parts])
    valid = np.empty(len(rows), bool)
    for chip in TrainingReader(source, rows, cols).chips(0):
        valid[chip.numbers] = measured(chip.values[:image_bands, chip.rows, chip.cols])
    numbers, classes = np.unique(labels[valid], return_inverse=True)
    if not len(numbers):
        raise InputError(f"{marks.title} marks only missing pixels: draw it where the image has data in every band.")
    if len(numbers) == 1:
        name = marks.names.get(numbers[0], numbers[0])
        raise InputError(f"{marks.title} has only one class ({name}) on the image's data: mark at least one more.")
    sizes = np.array([areas[number] * valid[labels == number].mean() for number in numbers])
    return TrainingReader(source, rows[valid], cols[valid]), Examples.of(classes, patches[valid], sizes), numbers


def _scan(marks: Marks) -> tuple[dict[int, Array], dict[int, int]]:
    """For each class, the rows, columns and patches of some of its pixels, and how many it has in all."""
    kept: dict[int, Array] = {}
    areas: dict[int, int] = {}
    patches_before = 0
    for window, labels, numbers in marks.scan():
        places = np.flatnonzero(labels)
        owners = labels.flat[places]
        for number in numbers:
            rows, cols = np.divmod(places[owners == number], labels.shape[1])
            patches = patches_before + _patches(rows, cols)
            patches_before = int(patches.max())
            pixels = np.stack([rows + window.top, cols + window.left, patches])
            kept[number] = _bottom_k(np.hstack([kept.get(number, pixels[:, :0]), pixels]), MAX_CELLS)
            areas[number] = areas.get(number, 0) + len(rows)
    return dict(sorted(kept.items())), areas


def _patches(rows: Array, cols: Array) -> Array:
    """The connected piece of each pixel, from 1. Runs of empty rows and columns shrink to one, to save time."""
    packed = []
    for places in (rows, cols):
        distinct, ranks = np.unique(places, return_inverse=True)
        packed.append(np.cumsum(np.minimum(np.diff(distinct, prepend=distinct[0]), 2))[ranks])
    mask = np.zeros([places.max() + 1 for places in packed], bool)
    mask[*packed] = True
    return np.asarray(ndimage.label(mask, np.ones((3, 3)))[0][*packed], np.int64)


def _bottom_k(pixels: Array, limit: int) -> Array:
    """Bottom-k sampling: the pixels of the cells with the lowest hashes, which are the same in every tile."""
    cells = (pixels[0] // CELL << 32 | pixels[1] // CELL).astype(np.uint64)
    # Two rounds of multiplying and folding scatter neighbouring cells over the whole range.
    for _ in range(2):
        cells *= np.uint64(0x9E3779B97F4A7C15)
        cells ^= cells >> np.uint64(29)
    return np.asarray(pixels[:, cells <= np.unique(cells)[:limit][-1]])


def _thinned(pixels: Array) -> Array:
    return pixels[:, np.sort(np.random.default_rng(0).permutation(pixels.shape[1])[:MAX_PIXELS])]
