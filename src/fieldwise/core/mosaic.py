"""Several sources of any sizes, as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window

# Each starts at a multiple of this, and at least as far below the last.
GAP = 64


class Mosaic:
    """One below the other, with missing pixels between. They have the same bands."""

    lazy: Any = None

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources, self.places, top = sources, [], 0
        for source in sources:
            self.places.append(Window(top, 0, top + source.shape[1], source.shape[2]))
            top += (-(-source.shape[1] // GAP) + 1) * GAP
        self.shape = sources[0].shape[0], self.places[-1].bottom, max(place.right for place in self.places)
        self.dtype = np.result_type(*(source.dtype for source in sources))

    def read(self, window: Window) -> Array:
        values = np.full((self.shape[0], *window.shape), np.nan, self.dtype)
        for source, place in zip(self.sources, self.places, strict=True):
            if shared := window.overlap(place):
                values[shared.within(window).index] = source.read(shared.within(place))
        return values
