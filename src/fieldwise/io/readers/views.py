"""A scene's pixels, rearranged."""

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
