"""One search for objects through a scene of any size, a row of tiles at a time."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from numbers import Integral
from typing import Self, get_args

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.candidates import Candidates
from fieldwise.tasks.objects.finder import MAX_SIZE, Finder
from fieldwise.tasks.objects.relief import BLOCK
from fieldwise.tasks.objects.result import Catalogue, CloseUp, Criterion, Ranges, checked

# The halo is wide, so tiles are larger than other tasks'. A scene of up to `WHOLE_PIXELS` is searched at once.
TILE, WHOLE_PIXELS = 1536, 2048**2
# A larger scene shows what its objects are like in this many squares of this side.
SAMPLE_WINDOWS, SAMPLE_SIDE = 4, 1024
# A plot shows the layers at least this far round one object.
CLOSE_UP_REACH = 40
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Wanted:
    """The options of `find_objects` that say which objects count."""

    criterion: Criterion
    ranges: Ranges
    dark: bool | None
    largest: int | None
    specks: bool
    band: int | None

    def __post_init__(self) -> None:
        checks.choice("criterion", self.criterion, get_args(Criterion))
        if self.largest is not None and not (isinstance(self.largest, Integral) and 3 <= self.largest <= MAX_SIZE):
            raise InputError(f"largest must be from 3 to {MAX_SIZE} pixels, not {self.largest}.")
        checked(self.ranges)


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads the chosen bands as one image, in pieces, since a tile of many bands might not fit in memory."""

    source: Source
    bands: Array
    brightness: Brightness

    def __call__(self, window: Window) -> Array:
        plain = np.empty(window.shape, np.float32)
        side = max(window.shape) if self.source.shape[0] == 1 else tile_side(self.source.shape)
        for piece in window.tiles(side):
            values = self.source.read(piece)
            plain[piece.within(window).index] = self.brightness.plain(
                values if self.bands.all() else values[self.bands]
            )
        return plain


@dataclass(frozen=True, eq=False)
class Search:
    found: Survey
    reader: Reader
    finder: Finder
    ranges: Ranges
    engine: Engine
    everything: Candidates | None
    """Those of the whole scene, if fitting has already seen it."""

    @classmethod
    def fit(cls, found: Survey, wanted: Wanted, engine: Engine) -> Self:
        count, scene = len(found.sample), Window.covering(found.source.shape)
        if wanted.band not in (None, *range(count)):
            raise InputError(f"The image has {count} band{'s' * (count > 1)}: choose one that it has.")
        bands = np.arange(count) == wanted.band if wanted.band is not None else np.ones(count, bool)
        if not np.isfinite(found.sample[bands]).any(axis=(1, 2, 3)).all():
            raise InputError("A band is empty: choose one that holds data.")
        reader = Reader(found.source, bands, Brightness.fit(found.sample[bands], found.noise.bands(bands)))
        whole = scene.bottom * scene.right <= WHOLE_PIXELS
        windows = [reader(scene)] if whole else _sample(reader, scene)
        with serial_blas():
            finder, seen = Finder.fit(windows, reader.brightness, whole=whole, dark=wanted.dark, largest=wanted.largest)
        finder = replace(finder, criterion=wanted.criterion, speck=(0, 0) if wanted.specks else finder.speck)
        return cls(found, reader, finder, wanted.ranges, engine, seen[0] if whole and not engine.tile else None)

    @property
    def dark(self) -> bool:
        return self.finder.brightness.sign < 0

    def close_up(self, catalogue: Catalogue) -> CloseUp | None:
        if not len(catalogue):
            return None
        clearest, brightness = np.argmax(catalogue.table["snr"]), self.reader.brightness
        row, col, length = (int(catalogue.table[name][clearest]) for name in ("row", "col", "length"))
        reach = min(max(length, CLOSE_UP_REACH), MAX_SIZE)
        window = Window(row, col, row + 1, col + 1).grown(reach, 1, Window.covering(self.found.source.shape))
        known = np.isfinite(plain := self.reader(window))
        values = brightness.in_image_units(brightness.smoothed(plain, known))
        return CloseUp(np.where(known, values, np.nan), window.top, window.left)

    def strips(self) -> Generator[tuple[Catalogue, int], None, None]:
        """The numbered objects of each row of tiles, and the row of pixels above which no later object reaches."""
        height, first = self.found.source.shape[1], 1
        with closing(self._rows_of_tiles()) as rows:
            for strip, bottom in rows:
                # By their centres, so that the size of the tiles does not change the numbers.
                strip = strip.take(np.lexsort(_anchors(strip)[::-1]))
                strip = replace(strip, table=strip.table | _places(strip, self.found.header))
                strip = strip.take(strip.within(self.ranges)).numbered(first)
                yield strip, height if bottom == height else bottom - self.finder.halo
                first += len(strip)

    def _rows_of_tiles(self) -> Generator[tuple[Catalogue, int], None, None]:
        scene = Window.covering(self.found.source.shape)
        if self.everything is not None:
            yield self.finder.catalogue(self.everything, (0, 0)), scene.bottom
            return
        tiles = scene.tiles(self.engine.tile or TILE)
        with closing(self.engine.map(partial(_owned_by, self.reader, self.finder), tiles)) as results:
            for bottom, row in groupby(zip(tiles, results, strict=True), lambda pair: pair[0].bottom):
                yield Catalogue.joined([catalogue for _, catalogue in row]), bottom


def _owned_by(reader: Reader, finder: Finder, tile: Window) -> Catalogue:
    """An object belongs to the tile that holds its centre. The halo shows it alike to every tile that it touches."""
    outer = tile.grown(finder.halo, BLOCK, Window.covering(reader.source.shape))
    catalogue = finder.catalogue(finder.candidates(reader(outer)), (outer.top, outer.left))
    row, col = _anchors(catalogue)
    return catalogue.take((tile.top <= row) & (row < tile.bottom) & (tile.left <= col) & (col < tile.right))


def _anchors(catalogue: Catalogue) -> Array:
    """The pixel of each centre. Symmetric objects have theirs on whole and half pixels, so the cut is at neither."""
    return np.asarray(np.floor(np.add([catalogue.table["row"], catalogue.table["col"]], 1 / np.pi)))


def _sample(reader: Reader, scene: Window) -> list[Array]:
    tiles = scene.tiles(SAMPLE_SIDE)
    spread = (reader(tiles[n]) for n in np.argsort((np.arange(len(tiles)) * GOLDEN_RATIO + 0.5) % 1))
    return list(islice((plain for plain in spread if np.isfinite(plain).any()), SAMPLE_WINDOWS))


def _places(catalogue: Catalogue, header: Header) -> dict[str, Array]:
    table = catalogue.table
    if not len(catalogue) or not header.placed:
        return {"x": table["col"] + 0.5, "y": table["row"] + 0.5, "area": table["pixels"].astype(float)}
    from fieldwise.tasks.objects.outputs import places  # GDAL is slow to import, and arrays do without

    return places(catalogue, header)
