"""What `estimate_height` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldwise.tasks.denoising.result import Restoration

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Height(Restoration):
    """Heights and their error bars in metres. `noise.looks` are those of the interferogram."""

    def plot(self, band: int = 0) -> "Figure":
        """A matplotlib figure of the wrapped phase, the height and its error bars."""
        from fieldwise.tasks.insar.figure import draw_height

        return draw_height(self, band)
