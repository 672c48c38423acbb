"""Tiles of unwrapped phase, which wait until the whole cycles between them are known."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from fieldwise.core.protocols import Sink
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.tasks.insar.stitching import Stitcher

# Up to this size, the temporary file stays in memory.
SPOOL_BYTES = 2**26


@contextmanager
def held_tiles(ambiguity: float, sinks: Sequence[Sink | None], folder: str | None = None) -> Iterator[Sink]:
    """A sink for the tiles. At the end, heights and their error bars go to `sinks`."""
    with SpooledTemporaryFile(SPOOL_BYTES, dir=folder) as file:
        yield (held := _HeldTiles(file))
        held.release(ambiguity / (2 * math.pi), sinks)


class _HeldTiles:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._stitcher = file, Stitcher()
        self._windows: list[Window] = []

    def write(self, window: Window, values: Array) -> None:
        phase, variance, known = values
        pieces = self._stitcher.add(phase, variance, (window.top, window.left))
        for array in (np.where(known, values[:2], np.nan), pieces):
            np.save(self._file, array)
        self._windows.append(window)

    def release(self, metres_per_radian: float, sinks: Sequence[Sink | None]) -> None:
        corrections = self._stitcher.corrections()
        self._file.seek(0)
        for window in self._windows:
            (phase, variance), pieces = np.load(self._file), np.load(self._file)
            height = metres_per_radian * (phase + corrections.phase[pieces])
            std = abs(metres_per_radian) * np.sqrt(variance + corrections.variance[pieces])
            for sink, values in zip(sinks, (height, std), strict=True):
                if sink is not None:
                    sink.write(window, values[None])
