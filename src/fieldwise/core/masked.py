"""A source in which some further pixels are missing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window


@dataclass(frozen=True, eq=False)
class Masked:
    source: Source
    mask: Callable[[Array, Window], Array]
    """Puts NaN into the values of a window, and returns them."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.source.dtype

    @property
    def lazy(self) -> Any:
        if (chunked := self.source.lazy) is None:
            return None
        from fieldwise.core.chunks import by_window

        return by_window(self.mask, chunked)

    def read(self, window: Window) -> Array:
        return self.mask(self.source.read(window), window)
