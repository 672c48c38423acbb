"""Several sources on one grid, as the bands of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window


class Stacked:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.shape = (sum(source.shape[0] for source in sources), *sources[0].shape[1:])
        self.dtype = np.result_type(*(source.dtype for source in sources))

    def read(self, window: Window) -> Array:
        parts = [source.read(window) for source in self.sources]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def lazy(self) -> Any:
        parts = [source.lazy for source in self.sources]
        return None if any(part is None for part in parts) else np.concatenate(parts)
