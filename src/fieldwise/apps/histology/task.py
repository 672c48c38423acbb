"""The two tasks on a slide of any size: its stains, and its nuclei."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any

import numpy as np

from fieldwise.apps.histology.finder import PIXEL_SIZE, Finder, StainEvidence
from fieldwise.apps.histology.measuring import measure
from fieldwise.apps.histology.outputs import nuclei_outputs, stain_outputs
from fieldwise.apps.histology.stains import Unmixing, white_level
from fieldwise.core import checks, masks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.masked import Masked
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine.options import Keyword, RunOptions, SaveOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import MIN_WINDOWS, draw_sample
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.fill_values import without_fill_values
from fieldwise.io.readers.opening import Scene
from fieldwise.io.types import Image
from fieldwise.tasks.learning.network import Network, given_network
from fieldwise.tasks.learning.operators import TileOperator
from fieldwise.tasks.learning.scaling import textured_windows
from fieldwise.tasks.objects.catalogue import Catalogue
from fieldwise.tasks.objects.outputs import write_objects

# A slide of up to this many pixels is its own sample. A larger one's windows are read with this margin.
WHOLE_PIXELS, MARGIN, MAX_WINDOWS = 1024**2, 64, 48
# Micrometres. In larger pixels than these, a nucleus is a dot.
MIN_PIXEL_SIZE, MAX_PIXEL_SIZE = 0.05, 2.0
# Words in the names of classes.
RIM, NUCLEUS = r"rim|edge|border|boundary|membrane|outline", r"(?<!non.)(?<!not.)(nucle|cell)"


class NucleiOptions(RunOptions, total=False):
    pixel_size: Annotated[
        float | None, Keyword("In micrometres. By default the file's own or, if it gives none, 0.25, as at 40 x.")
    ]


class NucleiFileOptions(NucleiOptions, SaveOptions, total=False):
    pass


class StainFileOptions(RunOptions, SaveOptions, total=False):
    pass


class StainTask(Task[Unmixing]):
    def __init__(self, run: Runner, image: Image) -> None:
        self.scene, self.source = _opened(run, image)
        self.outputs = stain_outputs(self.scene.shape, self.scene.header)

    def fit(self) -> Unmixing:
        return _unmixing(_sample(self.source), self.scene.header)


class NucleiTask(Task[tuple[Finder, float]]):
    """What is fitted is the finder, and the size of a pixel in the table's units."""

    pixel_bytes = 200

    def __init__(self, run: Runner, image: Image, network: Network | PathLike | None) -> None:
        scene, self.source = _opened(run, image)
        self._network = None if network is None else given_network(network)
        if self._network and (self._network.side or len(self._network.legend) > 3):
            raise InputError(
                "This network is not one for nuclei: train one on tiles (--tiles), "
                "with the classes 1 background, 2 nucleus and perhaps 3 rim."
            )
        size, name = run.options["pixel_size"], "pixel_size"
        if size is None:
            size, name = _declared_size(scene.header), "The file's pixel size (or --pixel-size), in micrometres,"
        self.pixel_size = size if size is None else checks.number(name, size, MIN_PIXEL_SIZE, MAX_PIXEL_SIZE)
        self.scene, self.header = scene, scene.header.for_result("nucleus")
        if self._network:
            self.header = replace(self.header, files=self.header.files + self._network.files)
        self.outputs, self.count = nuclei_outputs(scene.shape, self.header), 0

    @property
    def halo(self) -> int:
        return self.fitted[0].halo

    def fit(self) -> tuple[Finder, float]:
        unmixing = _unmixing(windows := _sample(self.source), self.scene.header)
        stain = StainEvidence.fit(windows, unmixing.white, PIXEL_SIZE / (self.pixel_size or PIXEL_SIZE))
        operator = self._network.operator(self.source, self.scene.header) if self._network else None
        assert operator is None or isinstance(operator, TileOperator)
        return Finder(stain, unmixing, operator, _roles(self._network)), self.pixel_size or 1.0

    @staticmethod
    def apply(fitted: tuple[Finder, float], source: Source, tile: Window) -> list[Catalogue]:
        """A nucleus belongs to the tile that holds its centre."""
        finder, size = fitted
        outer = tile.grown(finder.halo, finder.alignment, Window.covering(source.shape))
        values = source.read(outer)
        found = measure(*finder.find(values), finder.unmixing.amounts(values), (outer.top, outer.left), size)
        row, col = _anchors(found)
        return [found.take((tile.top <= row) & (row < tile.bottom) & (tile.left <= col) & (col < tile.right))]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        """With no sinks, the nuclei are kept as `catalogue`."""
        if sinks:
            write_objects(self._strips(tiles), sinks, self.source.shape, self.header)
        else:
            self.catalogue = Catalogue.joined([strip for strip, _ in self._strips(tiles)])

    def _strips(self, tiles: Tiles) -> Iterator[tuple[Catalogue, int]]:
        """The numbered nuclei of each row of tiles, and the row of pixels above which no later one reaches."""
        for bottom, row in groupby(tiles, lambda tile: tile[0].bottom):
            strip = Catalogue.joined([found for _, (found,) in row])
            strip = strip.take(np.lexsort(_anchors(strip)[::-1]))
            numbers = np.arange(self.count + 1, self.count + len(strip) + 1, dtype=np.int32)
            self.count += len(strip)
            settled = bottom if bottom == self.source.shape[1] else bottom - self.halo
            yield Catalogue({"object": numbers} | strip.table, strip.runs), settled


def _anchors(found: Catalogue) -> Array:
    """The pixel of each centre. Symmetric nuclei have theirs on whole and half pixels, so the cut is at neither."""
    return np.asarray(np.floor(np.add([found.table["row"], found.table["col"]], 1 / np.pi)))


def _roles(network: Network | None) -> list[int]:
    """The places in its legend of the background, the nucleus and any rim. Names may put them in any order."""
    if network is None or network.own_numbers:
        return list(range(len(network.legend) if network else 0))
    rank = [2 if re.search(RIM, e.name, re.I) else 1 if re.search(NUCLEUS, e.name, re.I) else 0 for e in network.legend]
    if sorted(rank) != list(range(len(rank))):
        if all(entry.name.isdecimal() for entry in network.legend):
            return list(range(len(rank)))
        raise InputError("The network's classes do not say which is which: name them background, nucleus and rim.")
    return [rank.index(role) for role in range(len(rank))]


def _opened(run: Runner, image: Image) -> tuple[Scene, Source]:
    if (scene := run.open(image)).shape[0] != 3:
        raise InputError(
            f"Stained tissue has red, green and blue, and this image has {scene.shape[0]} band(s): "
            "for fluorescence, use find_objects (fieldwise objects)."
        )
    if not np.isfinite(sample := draw_sample(scene, MIN_WINDOWS)).all(axis=0).any():
        raise checks.no_valid_pixel()
    return scene, Masked(scene if scene.header.nodata_given else without_fill_values(scene, sample), _without_unscanned)


def _without_unscanned(values: Array, window: Window) -> Array:
    """Scanners leave black what they skip. No stain stops all light over a solid area."""
    values[:, masks.solid(values.max(axis=0) <= 0) | ~np.isfinite(values).all(axis=0)] = np.nan
    return values


def _sample(source: Source) -> list[Array]:
    scene = Window.covering(source.shape)
    if math.prod(scene.shape) <= WHOLE_PIXELS:
        return [source.read(scene)]
    return [source.read(window.grown(MARGIN, 1, scene)) for window in textured_windows(source)[1][:MAX_WINDOWS]]


def _unmixing(windows: list[Array], header: Header) -> Unmixing:
    values = np.hstack([window[:, ::4, ::4].reshape(3, -1) for window in windows])
    values = values[:, np.isfinite(values).all(axis=0)]
    return Unmixing.fit(values, 255 if header.picture_dtype == "uint8" or not values.size else white_level(values))


def _declared_size(header: Header) -> float | None:
    """As OME-TIFF and ImageJ, or Aperio, give it. A plain TIFF's resolution is seldom more than a printer's."""
    if header.pixel_size:
        return math.sqrt(math.prod(header.pixel_size))
    found = re.search(r"\|\s*MPP = (\d*\.?\d+)", header.tags.get("TIFFTAG_IMAGEDESCRIPTION", ""))
    return float(found[1]) if found else None
