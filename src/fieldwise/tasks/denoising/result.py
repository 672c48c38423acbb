"""A restored image."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        from fieldwise.tasks.denoising.figure import draw_restoration

        return draw_restoration(self, band)

    def save(self, path: PathLike, *, std: PathLike | None = None, cog: bool = False, overwrite: bool = False) -> None:
        """Write the image, and the error bars to `std`, with the input's georeferencing."""
        from fieldwise.tasks.denoising.outputs import save_restoration

        save_restoration(self, path, std, cog=cog, overwrite=overwrite)
