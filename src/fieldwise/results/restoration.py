"""A restored image."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fieldwise.results.header import Header
from fieldwise.results.noise import Noise
from fieldwise.results.types import Array, PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Preview:
    """Every `step`-th row and column of some `(band, row, col)` rasters: enough to draw, whatever the scene's size."""

    rasters: tuple[Array, ...]
    step: int


@dataclass(frozen=True, eq=False)
class Restoration:
    """A restored image with its error bars, in the input's units and in the kind of array that went in."""

    image: Any
    std: Any
    """The standard deviation of each pixel's error."""
    noise: Noise
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """A matplotlib figure of one band before and after, with its error bars."""
        from fieldwise.report.figures import draw_restoration

        return draw_restoration(self, band)

    def save(self, path: PathLike, *, std: PathLike | None = None, cog: bool = False, overwrite: bool = False) -> None:
        """Write the image, and the error bars to `std`, with the input's georeferencing."""
        from fieldwise.io.products.restorations import save_restoration

        save_restoration(self, path, std, cog=cog, overwrite=overwrite)
