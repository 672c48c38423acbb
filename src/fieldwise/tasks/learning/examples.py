"""Examples for training: labels as probabilities, a teacher's markup where there are none, and what is held out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import ndimage

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.tiles import read_and_apply
from fieldwise.nn.examples import Budget, Example
from fieldwise.tasks.learning.collection import Collection, Entry, chips, measured
from fieldwise.tasks.learning.network import Network, read_frame
from fieldwise.tasks.learning.operators import resized
from fieldwise.tasks.learning.scaling import Scaling

Teacher: TypeAlias = Network | Callable[[Array], Array]

# All examples together hold up to this many values: a gigabyte.
MAX_VALUES = 2**28
# A tile is read with this margin, so that crops at its edge see what is really there.
MARGIN = 48
# One in so many labelled images is held out or, if there are fewer, of the small pieces and the squares of this side.
HELD_OUT, BLOCK = 5, 32
# By this share of a budget of time, the teacher has stopped.
MARKUP_SHARE = 0.45
# An image that has labels on more of its pixels than this is not worth the teacher's time.
LABELLED_ENOUGH = 0.9


@dataclass(frozen=True, eq=False)
class ExampleReader:
    collection: Collection
    side: int
    """That of whole frames, or 0 for tiles."""
    scaling: Scaling | None
    teacher: Teacher | None
    budget: Budget
    _pieces_met: Counter[int] = field(default_factory=Counter)

    def read(self, rng: np.random.Generator) -> list[Example]:
        entries = self.collection.entries
        labelled = [number for number, entry in enumerate(entries) if entry.chips]
        # A frame is too small a view for a part of it to be held out.
        by_image = len(labelled) >= HELD_OUT or self.side
        held = set(labelled[1::HELD_OUT]) if by_image else None
        examples = [
            example
            for number, windows in self._chosen(rng).items()
            for example in self._of_image(entries[number], windows, None if held is None else number in held)
            if example.target.any()
        ]
        sizes = sum((example.target.sum(axis=(1, 2)) for example in examples), np.zeros(len(self.collection.legend)))
        if np.count_nonzero(sizes) < 2:
            raise InputError("Fewer than two classes are labelled where the images have data: label more.")
        # A class must keep most of its labels to learn from.
        scarce = sum(example.target[:, example.held_out].sum(axis=1) for example in examples) > sizes / 2
        for example in examples:
            example.held_out[example.target[scarce].any(axis=(0, 1, 2) if self.side else 0)] = False
        return examples

    def _chosen(self, rng: np.random.Generator) -> dict[int, list[Window]]:
        """The windows to read of each image: labelled ones first, and as many as fit in memory."""
        entries, ranked = self.collection.entries, self.collection.ranked_chips(rng)
        if self.teacher:
            blank = [(n, w) for n, entry in enumerate(entries) for w in chips(entry.shape) if w not in entry.chips]
            ranked += [blank[n] for n in rng.permutation(len(blank))]
        if self.side:
            ranked = list(dict.fromkeys((n, Window.covering(entries[n].shape)) for n, _ in ranked))
        pixels = [self.side**2 or math.prod(n + 2 * MARGIN for n in window.shape) for _, window in ranked]
        values = np.cumsum(pixels) * (entries[0].shape[0] + len(self.collection.legend))
        chosen = defaultdict(list)
        for number, window in ranked[: max(int(np.searchsorted(values, MAX_VALUES)), len(self.collection.legend))]:
            chosen[number].append(window)
        return chosen

    def _of_image(self, entry: Entry, windows: list[Window], held: bool | None) -> Iterator[Example]:
        if not entry.chips and self.budget.spent() > MARKUP_SHARE:
            return
        with self.collection.opened(entry.image, entry.labels) as (scene, marks):
            source = measured(scene, self.collection.pictures)
            scaling = None if self.side else self.scaling or Scaling.of_picture(source)
            markup = cache(partial(self._markup, source, entry.header))
            for window in windows:
                outer = window.grown(MARGIN, 1, Window.covering(source.shape))
                values, inner = source.read(outer), window.within(outer).index
                target = np.zeros((len(self.collection.legend), *outer.shape), np.float32)
                labels = marks.read(window) if marks else np.zeros(window.shape, np.int32)
                for number, place in entry.places.items():
                    target[place][inner] += labels == number
                target *= (valid := np.isfinite(values).all(axis=0))
                known = np.asarray(target.any(axis=0))
                if self.teacher and np.mean(labels > 0) < LABELLED_ENOUGH and self.budget.spent() < MARKUP_SHARE:
                    target[inner] += np.nan_to_num(markup()(window)) * (valid & ~known)[inner]
                if scaling:
                    kept = self._held_out(outer, known * (1 + target.argmax(axis=0))) if held is None else held
                    yield Example(scaling(values), target, known & kept)
                else:
                    frame, known = read_frame(source, self.side, self.scaling), resized(known[None], self.side)[0] > 0.5
                    yield Example(frame, resized(target, self.side), known & bool(held))

    def _markup(self, source: Source, header: Header) -> Callable[[Window], Array]:
        """The teacher's probabilities on a window."""
        teacher: Any = self.teacher
        if isinstance(teacher, Network):
            operator = teacher.operator(source, header, quick=True)
            return lambda window: read_and_apply(operator, source, window)[1]

        def called(window: Window) -> Array:
            outer, classes = window.grown(MARGIN, 1, Window.covering(source.shape)), len(self.collection.legend)
            found = np.asarray(teacher(source.read(outer)), np.float32)
            if found.shape != (classes, *outer.shape) or np.any((found < 0) | (found > 1.001)):
                raise InputError(
                    f"The teacher gave no probabilities of shape {(classes, *outer.shape)}: "
                    "have it return (class, row, col), from 0 to 1, with the classes in ascending order."
                )
            return found[window.within(outer).index]

        return called

    def _held_out(self, window: Window, labels: Array) -> Array:
        """One in every few small pieces of each class, whole. Of larger ones, squares a knight's move apart."""
        rows, cols = np.ogrid[window.top : window.bottom, window.left : window.right]
        held: Array = (rows // BLOCK + 2 * (cols // BLOCK)) % HELD_OUT == 1
        pieces = ndimage.label(labels, np.ones((3, 3)))[0]
        for number, box in enumerate(ndimage.find_objects(pieces), 1):
            if max((piece := pieces[box] == number).shape) <= 2 * BLOCK:
                self._pieces_met[kind := int(labels[box][piece][0])] += 1
                held[box][piece] = self._pieces_met[kind] % HELD_OUT == 2
        return held
