"""What `ElasticMap.colour` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Unpack

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import Raster, copy_rasters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS, AXES = ("red", "green", "blue"), ("first", "second")


@dataclass(frozen=True, eq=False)
class ColourMap:
    """An image in which like colour and texture look alike, in the kind of array that went in. NaN is missing.

    Attributes
    ----------
    image : array or DataArray
        `(3, row, col)` red, green and blue, from 0 to 255.
    place : array or DataArray
        `(2, row, col)` coordinates on the net, from 0 to 1.
    """

    image: Pixels
    place: Pixels
    header: Header = field(repr=False)
    preview: Preview = field(repr=False)
    rasters: Sequence[Array] = field(repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band beside the colour map.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.elastic.figure import draw_colours

        return draw_colours(self.preview, band)

    @with_options
    def save(self, path: PathLike, *, place: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the picture, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.png`, `.tif`, `.cog.tif`, `.zarr` or `.nc`.
        place : path, optional
            Where to write the coordinates on the net.
        **options
        """
        outputs = colour_outputs(self.rasters[0].shape, self.header)
        with open_outputs(outputs, {"output": path, "place": place}, **options) as sinks:
            copy_rasters(self.rasters, sinks, None)


def colour_outputs(shape: Sequence[int], header: Header) -> list[Raster]:
    return [
        Raster("output", (3, shape[1], shape[2]), replace(header.for_result(*COLOURS), picture_dtype="uint8")),
        Raster("place", (2, shape[1], shape[2]), header.for_result(*AXES)),
    ]
