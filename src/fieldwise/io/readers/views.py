"""A scene's pixels, rearranged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers import values
from fieldwise.io.readers.scene import Scene, View


class Upright(View):
    """A picture as viewers show it, by its EXIF orientation."""

    def __init__(self, scene: Scene, code: int) -> None:
        self._transposed = code > 4
        self._flips = code in (3, 4, 6, 7), code in (2, 3, 7, 8)
        bands, rows, cols = scene.shape
        super().__init__(scene, (bands, cols, rows) if self._transposed else scene.shape, scene.header)

    def read(self, window: Window) -> Array:
        spans = window.span[::-1] if self._transposed else window.span
        (top, bottom), (left, right) = (
            (size - stop, size - start) if flip else (start, stop)
            for (start, stop), size, flip in zip(spans, self.scene.shape[1:], self._flips, strict=True)
        )
        stored = np.flip(self.scene.read(Window(top, left, bottom, right)), tuple(1 + np.flatnonzero(self._flips)))
        return np.ascontiguousarray(stored.swapaxes(1, 2) if self._transposed else stored)


class Selected(View):
    """Some places along some of a scene's axes. An axis with one place left is dropped."""

    def __init__(self, scene: Scene, places: Mapping[str, Sequence[int]]) -> None:
        header = scene.header
        chosen = [places.get(axis.name, range(len(axis.values))) for axis in header.axes]
        self._bands = np.ravel_multi_index(np.ix_(*chosen), [len(axis.values) for axis in header.axes]).ravel()
        per_band: dict[str, Any] = {
            name: tuple(entries[band] for band in self._bands)
            for name in ("band_names", "band_units", "band_colours", "band_tags")
            if (entries := getattr(header, name))
        }
        axes = tuple(
            axis._replace(values=tuple(axis.values[n] for n in kept))
            for axis, kept in zip(header.axes, chosen, strict=True)
            if len(kept) > 1
        )
        super().__init__(scene, (len(self._bands), *scene.shape[1:]), replace(header, axes=axes, **per_band))

    def read(self, window: Window) -> Array:
        return self.scene.read_bands(self._bands, window)

    def read_bands(self, bands: Array, window: Window) -> Array:
        return self.scene.read_bands(self._bands[bands], window)


def frames_of(scene: Scene) -> list[Scene]:
    """Each frame or slice of a microscope's stack, the last axis fastest. Any other scene is its own only frame."""
    if not (axes := scene.header.frame_axes):
        return [scene]
    places = np.ndindex(*(len(axis.values) for axis in axes))
    return [Selected(scene, {axis.name: [n] for axis, n in zip(axes, place, strict=True)}) for place in places]


class Arranged(View):
    """A scene's bands, each in its slot among `count`. A slot with none is missing."""

    def __init__(self, scene: Scene, slots: Array, count: int) -> None:
        self._slots, shape = slots, (count, *scene.shape[1:])
        values.check_size(shape, "The series")
        bands, header = dict(zip(slots.tolist(), range(len(slots)), strict=True)), scene.header
        per_band: dict[str, Any] = {
            name: tuple(entries[bands[slot]] if slot in bands else blank for slot in range(count))
            for name, blank in (("band_names", None), ("band_units", None), ("band_tags", dict[str, str]()))
            if (entries := getattr(header, name))
        }
        super().__init__(scene, shape, replace(header, **per_band))

    def read(self, window: Window) -> Array:
        arranged = np.full((self.shape[0], *window.shape), np.nan, self.dtype)
        arranged[self._slots] = self.scene.read(window)
        return arranged
