"""What varies slowly over a map is computed at a few nodes, and interpolated to the pixels."""

from typing import Any

import numpy as np
import pyproj

from fieldwise.core.interpolation import linear_weights
from fieldwise.core.types import Array
from fieldwise.core.window import Window

STEP = 32


class Lattice:
    """Nodes around a window of a grid. They are anchored to the grid, so that no value depends on the window."""

    def __init__(self, transform: Any, window: Window, to_degrees: pyproj.Transformer) -> None:
        knots = [STEP * np.arange(start // STEP, (stop - 1) // STEP + 2) for start, stop in window.span]
        self._down, self._across = (
            linear_weights(np.arange(*span), own) for span, own in zip(window.span, knots, strict=True)
        )
        self.x, self.y = transform * tuple(np.meshgrid(knots[1] + 0.5, knots[0] + 0.5))
        self.lon, self.lat = to_degrees.transform(self.x, self.y)

    def spread(self, nodes: Array, dtype: type = np.float32) -> Array:
        return np.asarray(self._down.astype(dtype) @ (nodes @ self._across.T).astype(dtype))
