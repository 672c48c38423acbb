"""A restored image."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.readers.opening import open_result
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import Raster, copy_rasters
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Restoration:
    """A restored image with its error bars, in the input's units and in the kind of array that went in.

    Attributes
    ----------
    image : array or DataArray
        The estimate.
    std : array or DataArray
        The standard deviation of each pixel's error.
    noise : Noise
        What was identified.
    """

    image: Pixels
    std: Pixels
    noise: Noise
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band before and after, with its error bars.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.denoising.figure import draw_restoration

        return draw_restoration(self.preview, self.noise, band)

    @with_options
    def save(self, path: PathLike, *, std: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the image, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
        std : path, optional
            Where to write the standard deviation of each pixel's error.
        **options
        """
        with open_result(self.image, self.header.channel_axis) as scene:
            outputs = restoration_outputs(scene.shape, self.header)
        with open_outputs(outputs, {"output": path, "std": std}, **options) as sinks:
            copy_rasters([self.image, self.std], sinks, self.header.channel_axis)


def restoration_outputs(shape: tuple[int, int, int], header: Header, dtype: Any = np.float32) -> list[Raster]:
    errors = replace(header, picture_dtype=None, band_colours=(), needs_double=False)
    return [Raster("output", shape, header, dtype), Raster("std", shape, errors, dtype)]
