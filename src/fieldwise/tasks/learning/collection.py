"""The images and labels of one training: what they hold, and a bounded set of examples from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from fieldwise.core.errors import InputError
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.io.labels.legends import legend, name_key
from fieldwise.io.labels.marks import MAX_CLASSES, Marks
from fieldwise.io.labels.opening import open_marks
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.tasks.learning.network import Network
from fieldwise.tasks.learning.scaling import Scaling, pixel_sample

# A larger image is learned from in tiles of this side.
CHIP_SIDE = 384
# Images are seen whole if there are so many, none is longer than this, and each class's pieces span this share.
MIN_FRAMES, MAX_FRAME_SIDE, LARGE_SHARE = 4, 4096, 0.13
# The post-filter removes specks smaller than any labelled piece, up to this many pixels.
MAX_SPECK = 16
# The scaling of measurements is fitted on about this many images.
SAMPLED_IMAGES = 16


@dataclass
class Entry:
    """One image, and what its labels hold."""

    image: Any
    labels: Any
    shape: tuple[int, int, int]
    header: Header
    chips: dict[Window, list[int]] = field(default_factory=dict)
    """The numbers in each tile that has any."""
    names: dict[int, str] = field(default_factory=dict)
    places: dict[int, int] = field(default_factory=dict)
    """Of each of its numbers, in the legend."""


class Collection:
    """Each image is opened when it is needed, so that there may be any number."""

    def __init__(self, pairs: list[tuple[Any, Any]], options: Mapping[str, Any], teacher: Network | None) -> None:
        self._options = options
        self.entries: list[Entry] = []
        self.files: tuple[str, ...] = teacher.files if teacher else ()
        self.own_numbers = teacher.own_numbers if teacher else True
        self._colours: dict[str, Any] = {}
        self._pieces: dict[tuple[int, int], list[tuple[float, int]]] = defaultdict(list)
        """For each image and number: every connected piece's length as a share of the image's, and its area."""
        for image, labels in pairs:
            self._add(image, labels)
        first = self.entries[0]
        self.band_names = first.header.band_names or (None,) * first.shape[0]
        self.pictures = all(is_picture(entry.shape, entry.header) for entry in self.entries)
        self.legend = self._joined_legend(teacher)

    @contextmanager
    def opened(self, image: Any, labels: Any) -> Iterator[tuple[Scene, Marks | None]]:
        with Runner(self._options) as run:
            scene, chosen = run.open(image), (self._options["field"], self._options["layer"])
            yield scene, None if labels is None else run.enter_context(open_marks(labels, scene, "labels", *chosen))

    def pieces(self) -> dict[int, Array]:
        """For each place in the legend that has labels, a row for each piece: its relative length, and its area."""
        found: dict[int, list[tuple[float, int]]] = defaultdict(list)
        for (image, number), pieces in self._pieces.items():
            found[self.entries[image].places[number]] += pieces
        return {place: np.array(pieces) for place, pieces in found.items()}

    @property
    def has_frames(self) -> bool:
        """Whether things are so large in their images that each image should be seen whole, at any size."""
        lengths = [np.median(pieces[:, 0]) for pieces in self.pieces().values()]
        small = all(max(entry.shape[1:]) <= MAX_FRAME_SIDE and not entry.header.placed for entry in self.entries)
        return small and len(self.entries) >= MIN_FRAMES and bool(min(lengths) > LARGE_SHARE)

    @property
    def background(self) -> int:
        """The class of the longest pieces, which surrounds the others."""
        pieces = self.pieces()
        return max(pieces, key=lambda place: np.average(pieces[place][:, 0], weights=pieces[place][:, 1]))

    @property
    def min_area(self) -> int:
        return int(min([MAX_SPECK, *(np.percentile(pieces[:, 1], 25) for pieces in self.pieces().values())]))

    def scaling(self) -> Scaling | None:
        """One for all images, unless they are pictures."""
        if self.pictures:
            return None
        samples = []
        for entry in self.entries[:: math.ceil(len(self.entries) / SAMPLED_IMAGES)]:
            with self.opened(entry.image, None) as (scene, _):
                samples.append(pixel_sample(measured(scene, pictures=False)))
        return Scaling.of_measurements(samples)

    def _add(self, image: Any, labels: Any) -> None:
        with self.opened(image, labels) as (scene, marks):
            entry, first = Entry(image, labels, scene.shape, scene.header), next(iter(self.entries), None)
            if first and (first.shape[0] != scene.shape[0] or scene.header.reorders(first.header.band_names)):
                raise InputError(
                    f"Image {len(self.entries) + 1} does not have the same {first.shape[0]} band(s) as the first: "
                    "give images of one kind, with their bands in one order."
                )
            self.files += scene.header.files + (marks.files if marks else ())
            if marks:
                self._scan(entry, marks)
        self.entries.append(entry)

    def _scan(self, entry: Entry, marks: Marks) -> None:
        for window in chips(entry.shape):
            labels = marks.read(window)
            for number in np.unique(labels[labels > 0]).tolist():
                entry.chips.setdefault(window, []).append(number)
                entry.names[number] = name = marks.names.get(number) or str(number)
                self._colours.setdefault(name_key(name), marks.colours.get(number))
                if len(entry.names) > MAX_CLASSES:
                    raise InputError(f"{marks.title} has over {MAX_CLASSES} classes: give it classes, not ids.")
                pieces = ndimage.label(labels == number, np.ones((3, 3)))[0]
                lengths = [max(side.stop - side.start for side in box) for box in ndimage.find_objects(pieces)]
                shares, areas = np.divide(lengths, max(entry.shape[1:])), np.bincount(pieces.ravel())[1:]
                self._pieces[len(self.entries), number] += zip(shares.tolist(), areas.tolist(), strict=True)
        self.own_numbers &= marks.own_numbers or not entry.names

    def _joined_legend(self, teacher: Network | None) -> tuple[ClassEntry, ...]:
        """Classes are matched between images by number or, where any were given as names alone, by name."""
        key: Callable[[int, str], Any] = (lambda number, _: number) if self.own_numbers else _name_order
        names: dict[Any, str] = {}
        for number, name in (pair for entry in self.entries for pair in entry.names.items()):
            if names.get(key(number, name), str(number)) == str(number):
                names[key(number, name)] = name
        keys = [key(entry.number, entry.name) for entry in teacher.legend] if teacher else sorted(names)
        for unknown in names.keys() - set(keys):
            raise InputError(f"The teacher does not know the class {names[unknown]}: label with its classes alone.")
        _refuse_count([names.get(each, "") for each in keys])
        for entry in self.entries:
            entry.places = {number: keys.index(key(number, name)) for number, name in entry.names.items()}
        named = {each if self.own_numbers else place: names.get(each, "") for place, each in enumerate(keys, 1)}
        colours = {number: colour for number, name in named.items() if (colour := self._colours.get(name_key(name)))}
        return teacher.legend if teacher else legend(named, named, colours)

    def ranked_chips(self, rng: np.random.Generator) -> list[tuple[int, Window]]:
        """The labelled tiles, in an order whose every beginning has each class as evenly as it can."""
        found = [(n, window) for n, entry in enumerate(self.entries) for window in entry.chips]
        met: Counter[int] = Counter()
        ranks = {}
        for number, window in (found[n] for n in rng.permutation(len(found))):
            places = [self.entries[number].places[each] for each in self.entries[number].chips[window]]
            ranks[number, window] = min(met[place] for place in places)
            met.update(places)
        return sorted(ranks, key=ranks.__getitem__)


def chips(shape: tuple[int, ...]) -> list[Window]:
    scene = Window.covering(shape)
    return scene.tiles(CHIP_SIDE) if max(scene.shape) > 2 * CHIP_SIDE else [scene]


def is_picture(shape: tuple[int, ...], header: Header) -> bool:
    """Whether its grey levels depend on exposure or stain, and are not measurements."""
    return shape[0] in (1, 3) and not header.placed and header.picture_dtype is not None


def measured(scene: Scene, pictures: bool) -> Source:
    """Without any untagged fill. A picture's black and white are parts of it."""
    return scene if pictures else without_untagged_fill(scene, draw_sample(scene))


def _name_order(_: int, name: str) -> tuple[int, str]:
    return len(name) * name.isdecimal(), name_key(name)


def _refuse_count(names: list[str]) -> None:
    if not names:
        raise InputError("The labels mark no pixel: check that they cover the images, and that they are not all 0.")
    if len(names) == 1:
        raise InputError(
            f"The labels have only one class ({names[0]}), since 0 is unlabelled: "
            "mark the background too, as by adding 1 to a mask."
        )
    if len(names) > MAX_CLASSES:
        raise InputError(f"The labels have over {MAX_CLASSES} classes: give them classes, not ids.")
