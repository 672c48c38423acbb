"""What a result keeps in order to draw itself."""

from dataclasses import dataclass

from fieldwise.core.types import Array


@dataclass(frozen=True, eq=False)
class Preview:
    """Every `step`-th row and column of some `(band, row, col)` rasters: enough to draw, whatever the scene's size."""

    rasters: tuple[Array, ...]
    step: int
