"""What `correct_lighting` returns."""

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

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Lighting:
    """An evenly lit image and its light, in the shape and kind of array that went in. Their product is the input.

    Attributes
    ----------
    image : array or DataArray
        In the input's units.
    illumination : array or DataArray
        With a geometric mean of 1, over all frames of a series.
    """

    image: Pixels
    illumination: Pixels
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band before and after, with its illumination.

        Parameters
        ----------
        band : int, default 0
            The band or frame to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.lighting.figure import draw_lighting

        return draw_lighting(self.preview, band)

    @with_options
    def save(self, path: PathLike, *, illumination: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the image, with the input's georeferencing or calibration.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
        illumination : path, optional
            Where to write the illumination.
        **options
        """
        with open_result(self.image, self.header.channel_axis) as scene:
            outputs = lighting_outputs(scene.shape, self.header)
        with open_outputs(outputs, {"output": path, "illumination": illumination}, **options) as sinks:
            copy_rasters([self.image, self.illumination], sinks, self.header.channel_axis)


def lighting_outputs(shape: tuple[int, int, int], header: Header, dtype: Any = np.float32) -> list[Raster]:
    factors = replace(header, picture_dtype=None, band_colours=(), band_units=())
    return [Raster("output", shape, header, dtype), Raster("illumination", shape, factors, dtype)]
