"""What `estimate_height` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldwise.tasks.denoising.result import Restoration

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Height(Restoration):
    """Terrain height, in the kind of array that the phase came as.

    Attributes
    ----------
    image, std : array or DataArray
        The height up to a constant, and the standard deviation of its error, in metres.
    noise : Noise
        Its `looks` are those of the interferogram.
    """

    def plot(self, band: int = 0) -> "Figure":
        """Draw the wrapped phase, the height and its error bars.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.insar.figure import draw_height

        return draw_height(self.preview, band)
