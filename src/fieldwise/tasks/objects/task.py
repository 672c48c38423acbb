"""The objects task: one search through a scene of any size, a row of tiles at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from numbers import Integral
from typing import Annotated, Any, get_args

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.options import Keyword, Options, WriteOptions
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.labels.marks import Marks
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.readers.views import frames_of
from fieldwise.io.types import Image
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.candidates import Candidates
from fieldwise.tasks.objects.catalogue import FRAME_COLUMNS, Catalogue, CloseUp, Criterion, Ranges, checked, columns
from fieldwise.tasks.objects.finder import MAX_SIZE, Finder
from fieldwise.tasks.objects.outputs import object_outputs, write_objects
from fieldwise.tasks.objects.top_hat import BLOCK

# The clutter is measured throughout the scene, so a small sample is enough for the noise.
NOISE_WINDOWS = 16
# A scene of up to this many pixels is its own sample.
WHOLE_PIXELS = 2048**2
# A larger scene shows what its objects are like in this many squares of this side.
SAMPLE_WINDOWS, SAMPLE_SIDE = 4, 1024
# A plot shows the layers at least this far round one object.
CLOSE_UP_REACH = 40
GOLDEN_RATIO = (1 + 5**0.5) / 2


class ObjectOptions(Options, total=False):
    select: Annotated[Ranges | None, Keyword('Keep objects by columns of the table, as in `{"length": (10, None)}`.')]
    dark: Annotated[bool | None, Keyword("Whether objects are darker than their background. By default, identified.")]
    largest: Annotated[int | None, Keyword("How many pixels across an object may be. By default, identified.")]
    specks: Annotated[bool, Keyword("Keep those that are both much smaller and fainter than the typical one.", False)]
    band: Annotated[int | None, Keyword("The band to search, counting from 0, in place of the bands' mean.")]
    mask: Annotated[
        Any, Keyword("Where not to search, such as land: polygons, or a raster or array that is not 0 there.")
    ]


class ObjectFileOptions(ObjectOptions, WriteOptions, total=False):
    pass


@dataclass(frozen=True, eq=False)
class BandMean:
    """The chosen bands as a source of one, read in pieces, since a tile of many bands might not fit in memory."""

    source: Source
    bands: Array
    brightness: Brightness
    mask: Marks | None = None
    dtype = np.dtype(np.float32)
    lazy = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, *self.source.shape[1:]

    def read(self, window: Window) -> Array:
        plain = np.empty(window.shape, np.float32)
        side = max(window.shape) if self.source.shape[0] == 1 else tile_side(self.source.shape)
        for piece in window.tiles(side):
            values = self.source.read(piece)
            plain[piece.within(window).index] = self.brightness.plain(
                values if self.bands.all() else values[self.bands]
            )
        if self.mask:
            # A map of land and water, as `find_water` writes, hides only its land.
            land = [number for number, name in self.mask.names.items() if name.lower() == "land"]
            marked = self.mask.read(window)
            plain[np.isin(marked, land) if land else marked > 0] = np.nan
        return plain[None]


class ObjectTask(Task[Finder]):
    source: BandMean
    pixel_bytes = 100

    def __init__(self, run: Runner, image: Image, criterion: Criterion) -> None:
        self._options, self._criterion = run.options, criterion
        band, largest = run.options["band"], run.options["largest"]
        checks.choice("criterion", criterion, get_args(Criterion))
        if largest is not None and not (isinstance(largest, Integral) and 3 <= int(largest) <= MAX_SIZE):
            raise InputError(f"largest must be from 3 to {MAX_SIZE} pixels, not {largest}.")
        self._run, self.scene = run, run.open(image, frames="apart")
        self._ranges = checked(run.options["select"] or {}, columns(self.scene.header))
        # One fit serves all frames of a stack, so that their objects can be compared.
        self._frames = frames_of(self.scene)
        self._sampled = np.unique(((np.arange(SAMPLE_WINDOWS) + 0.5) * len(self._frames) / SAMPLE_WINDOWS).astype(int))
        found = run.survey(_most_varied([self._frames[n] for n in self._sampled]), NOISE_WINDOWS, band is None)
        self._sample, count = found.sample, len(found.sample)
        if band not in (None, *range(count)):
            raise InputError(f"The image has {count} band{'s' * (count > 1)}: choose one that it has.")
        bands = np.arange(count) == band if band is not None else np.ones(count, bool)
        if not np.all(np.isfinite(found.sample).any(axis=(1, 2, 3)), where=bands):
            raise InputError("A band is empty: choose one that holds data.")
        if len(found.noise.noisy) < count:
            brightness = Brightness.fit(found.sample.mean(axis=0, keepdims=True), found.noise)
        else:
            brightness = Brightness.fit(found.sample[bands], found.noise.bands(bands))
        self.source = BandMean(found.source, bands, brightness)
        if run.options["mask"] is not None:
            from fieldwise.io.labels.opening import open_marks

            mask = run.enter_context(open_marks(run.options["mask"], self.scene, "mask"))
            self.source = replace(self.source, mask=mask)
            self.scene.header = replace(self.scene.header, files=self.scene.header.files + mask.files)
        if len(self._frames) > 1:
            self.source = self._frame(0)
        self.noises, self.outputs = [found.reported], object_outputs(self.scene.shape, self.scene.header)
        self.count = 0
        self._everything: Candidates | None = None

    def fit(self) -> Finder:
        scene, options = Window.covering(self.source.shape), self._options
        whole = math.prod(scene.shape) <= WHOLE_PIXELS
        sources = [self.source] if len(self._frames) == 1 else list(map(self._frame, self._sampled))
        count = max(SAMPLE_WINDOWS // len(sources), 1)
        windows = [plain for each in sources for plain in ([each.read(scene)[0]] if whole else _sample(each, count))]
        whole &= len(self._frames) == 1
        finder, seen = Finder.fit(windows, self.source.brightness, dark=options["dark"], largest=options["largest"])
        self._everything = seen[0] if whole and not options["tile"] else None
        return replace(finder, criterion=self._criterion, speck={} if options["specks"] else finder.speck)

    @staticmethod
    def apply(finder: Finder, source: Source, tile: Window) -> list[Catalogue]:
        """An object belongs to the tile that holds its centre. The halo shows it alike to all tiles that it touches."""
        outer = tile.grown(finder.halo, BLOCK, Window.covering(source.shape))
        catalogue = finder.catalogue(finder.candidates(source.read(outer)[0]), (outer.top, outer.left))
        row, col = _anchors(catalogue)
        return [catalogue.take((tile.top <= row) & (row < tile.bottom) & (tile.left <= col) & (col < tile.right))]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        """With no sinks, the objects are kept as `catalogue`."""
        header = self.scene.header
        strips: Iterable[tuple[Catalogue, int]] = self._strips(tiles) if header.frames == 1 else self._frame_strips()
        if sinks and (header.frames == 1 or sinks[-1] is None):
            write_objects(strips, sinks, self.source.shape, header)
            return
        self.catalogue = Catalogue.joined([strip for strip, _ in strips])
        if sinks:  # A tile of a stack's labels needs every frame.
            write_objects([(self.catalogue, self.source.shape[1])], sinks, self.source.shape, header)

    def _frame(self, number: int) -> BandMean:
        return replace(self.source, source=without_untagged_fill(self._frames[number], self._sample))

    def _frame_strips(self) -> Iterator[tuple[Catalogue, int]]:
        """The runner's tiles are those of one frame, so a stack asks for its own."""
        tiles, axes = Window.covering(self.source.shape).tiles(self._run.side(self)), self.scene.header.frame_axes
        jobs = ((source, tile) for source in map(self._frame, range(len(self._frames))) for tile in tiles)
        search = partial(_search, self.fitted)
        with closing(self._run.map(search, jobs, len(self._frames) * len(tiles))) as results:
            for place in np.ndindex(*(len(axis.values) for axis in axes)):
                frame = {FRAME_COLUMNS[axis.name]: n for axis, n in zip(axes, place, strict=True)}
                yield from self._strips(zip(tiles, islice(results, len(tiles)), strict=True), **frame)

    @property
    def dark(self) -> bool:
        return self.fitted.brightness.sign < 0

    def close_up(self) -> CloseUp | None:
        if not len(catalogue := self.catalogue.first_frame()):
            return None
        clearest, brightness = np.argmax(catalogue.table["snr"]), self.source.brightness
        row, col = (int(catalogue.table[name][clearest]) for name in ("row", "col"))
        length = int(catalogue.table["length"][clearest] / min(self.scene.header.pixel_size or [1]))
        reach = min(max(length, CLOSE_UP_REACH), MAX_SIZE)
        window = Window(row, col, row + 1, col + 1).grown(reach, 1, Window.covering(self.source.shape))
        known = np.isfinite(plain := self.source.read(window)[0])
        values = brightness.in_image_units(brightness.smoothed(plain, known))
        return CloseUp(np.where(known, values, np.nan), window.top, window.left)

    def _strips(self, tiles: Tiles, **frame: int) -> Iterator[tuple[Catalogue, int]]:
        """The numbered objects of each row of tiles, and the row of pixels above which no later object reaches."""
        scene = Window.covering(self.source.shape)
        if self._everything is not None:  # Fitting has searched the whole scene, so no tile need run.
            tiles = [(scene, [self.fitted.catalogue(self._everything, (0, 0))])]
        for bottom, row in groupby(tiles, lambda tile: tile[0].bottom):
            strip = Catalogue.joined([catalogue for _, (catalogue,) in row])
            # By their centres, so that the size of the tiles does not change the numbers.
            strip = strip.take(np.lexsort(_anchors(strip)[::-1]))
            unplaced = dict.fromkeys(("length_m", "width_m"), np.full(len(strip), np.nan))
            frames = {name: np.full(len(strip), number, np.int32) for name, number in frame.items()}
            strip = replace(strip, table=strip.table | unplaced | _places(strip, self.scene.header) | frames)
            strip = strip.take(strip.within(self._ranges)).numbered(self.count + 1)
            self.count += len(strip)
            yield strip, bottom if bottom == scene.bottom else bottom - self.halo


def _anchors(catalogue: Catalogue) -> Array:
    """The pixel of each centre. Symmetric objects have theirs on whole and half pixels, so the cut is at neither."""
    return np.asarray(np.floor(np.add([catalogue.table["row"], catalogue.table["col"]], 1 / np.pi)))


def _search(finder: Finder, job: tuple[Source, Window]) -> list[Catalogue]:
    return ObjectTask.apply(finder, *job)


def _most_varied(frames: list[Scene]) -> Scene:
    """The ends of a stack are often dark or out of focus."""
    if len(frames) == 1:
        return frames[0]
    return max(frames, key=lambda frame: float(np.nanstd(draw_sample(frame, NOISE_WINDOWS))))


def _sample(source: Source, count: int) -> list[Array]:
    tiles = Window.covering(source.shape).tiles(SAMPLE_SIDE)
    spread = (source.read(tiles[n])[0] for n in np.argsort((np.arange(len(tiles)) * GOLDEN_RATIO + 0.5) % 1))
    return list(islice((plain for plain in spread if np.isfinite(plain).any()), count))


def _places(catalogue: Catalogue, header: Header) -> dict[str, Array]:
    table = catalogue.table
    if size := header.pixel_size:
        return _in_micrometres(table, *size)
    if not len(catalogue) or not header.placed:
        return {"x": table["col"] + 0.5, "y": table["row"] + 0.5, "area": table["pixels"].astype(float)}
    from fieldwise.tasks.objects.placing import places  # GDAL is slow to import, and arrays do without

    return places(catalogue, header)


def _in_micrometres(table: dict[str, Array], down: float, across: float) -> dict[str, Array]:
    """Where pixels are not square, the perimeter takes the mean of their sides."""
    cos, sin = np.cos(np.radians(table["angle"])), np.sin(np.radians(table["angle"]))
    return {
        "x": (table["col"] + 0.5) * across,
        "y": (table["row"] + 0.5) * down,
        "area": table["pixels"] * down * across,
        "perimeter": table["perimeter"] * (down + across) / 2,
        "length": table["length"] * np.hypot(down * cos, across * sin),
        "width": table["width"] * np.hypot(down * sin, across * cos),
    }
