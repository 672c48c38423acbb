"""What training is given: examples, and a budget. Neither needs PyTorch."""

import time
from collections.abc import Callable
from typing import NamedTuple

from fieldwise.core.types import Array

# Progress is told in this many parts.
PARTS = 100


class Example(NamedTuple):
    image: Array
    """float32 `(band, row, col)`, standardised, with nothing missing."""
    target: Array
    """float32 `(class, row, col)` probabilities, all 0 where nothing is known."""
    held_out: Array
    """The `(row, col)` mask of labels that are scored before they are learned."""


class Budget:
    """So many seconds of processor time from now, or so many steps."""

    def __init__(self, seconds: float, steps: int | None, progress: Callable[[int, int], None] | None) -> None:
        self.seconds, self.steps, self._progress = seconds, steps, progress
        self._clock, self._start, self._told = time.process_time, time.process_time(), -1

    def count_waiting(self) -> None:
        """A GPU's work is no part of the processor's time, so time goes by the clock on the wall from here on."""
        self._clock, self._start = time.monotonic, time.monotonic() - (self._clock() - self._start)

    def spent(self, step: int = 0) -> float:
        """As a share of the whole."""
        share = step / self.steps if self.steps else (self._clock() - self._start) / self.seconds
        self.tell(min(int(PARTS * share), PARTS - 1))
        return share

    def tell(self, done: int = PARTS) -> None:
        if self._progress and done > self._told:
            self._told = done
            self._progress(done, PARTS)
