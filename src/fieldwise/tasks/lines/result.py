"""What `find_edges` and `find_ridges` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window, tile_side
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster, write_tile
from fieldwise.io.writers.tables import Curves
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The values of a raster of lines, in which 0 is missing.
GROUND, LINE = 1, 2


@dataclass(frozen=True, eq=False)
class Lines:
    """`(row, col)` maps of edges or ridges, in the kind of array that went in.

    Attributes
    ----------
    mask : array or DataArray
        True on the curves, which are one pixel wide.
    strength : array or DataArray
        In standard deviations of the noise or, where that is greater, of the clutter. NaN where missing.
    direction : array or DataArray
        Along the line, in degrees clockwise from the top of the image, from 0 to 180.
    width : array or DataArray or None
        Of ridges, in pixels. NaN off the mask.
    polarity : {"bright", "dark"} or None
        Of ridges.
    threshold : float
        The strength at which curves end.
    noise : Noise
        What was identified.
    """

    mask: Pixels
    strength: Pixels
    direction: Pixels
    width: "Pixels | None"
    polarity: Literal["bright", "dark"] | None
    threshold: float
    noise: Noise
    header: Header = field(repr=False)
    preview: Preview = field(repr=False)
    maps: Array = field(repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw one band, the strength, and the curves in the colour of their direction.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.lines.figure import draw_lines

        return draw_lines(self.preview, self.noise, band)

    @with_options
    def save(
        self,
        path: PathLike,
        *,
        strength: PathLike | None = None,
        direction: PathLike | None = None,
        width: PathLike | None = None,
        **options: Unpack[SaveOptions],
    ) -> None:
        """Write the curves, with the input's georeferencing.

        Parameters
        ----------
        path : path
            A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 2 on a curve, 1 elsewhere and 0 for missing. A vector
            file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a line from each end or junction to the next.
        strength, direction, width : path, optional
            Where to write these maps.
        **options
        """
        if width and self.width is None:
            raise InputError("Edges have no width: leave it out, or find ridges.")
        paths = {"output": path, "strength": strength, "direction": direction, "width": width}
        outputs = line_outputs(self.maps.shape, self.header, "ridge" if self.polarity else "edge")
        with open_scene(self.maps, channel_axis=0) as maps, open_outputs(outputs, paths, **options) as sinks:
            for window in Window.covering(maps.shape).tiles(tile_side(maps.shape)):
                write_maps(sinks, window, maps.read(window))


def line_outputs(shape: Sequence[int], header: Header, name: str) -> list[Output]:
    plane, measures = (1, shape[1], shape[2]), ("strength", "direction", "width")[: 2 + (name == "ridge")]
    legend = ClassEntry(GROUND, "ground", (0, 0, 0)), ClassEntry(LINE, name, (255, 176, 0))
    return [
        Raster("output", plane, replace(header.for_result(name), classes=legend), np.uint8),
        Curves("output", header, f"{name}s", ("line", "length", *measures), shape=plane),
        *(Raster(measure, plane, header.for_result(measure)) for measure in measures),
    ]


def write_maps(sinks: Sequence[Any], window: Window, maps: Array) -> None:
    labels = np.nan_to_num(maps[:1] + GROUND).astype(np.uint8)
    write_tile(sinks, window, [labels, maps, *maps[1:, None]])


@dataclass(frozen=True)
class LineSummary:
    """What `find_edges_file` or `find_ridges_file` found.

    Attributes
    ----------
    pixels : int
        How many lie on curves.
    polarity : {"bright", "dark"} or None
        Of ridges.
    threshold : float
        The strength at which curves end.
    noise : Noise
        What was identified.
    """

    pixels: int
    polarity: Literal["bright", "dark"] | None
    threshold: float
    noise: Noise

    def __str__(self) -> str:
        lines = f"{self.polarity} ridges" if self.polarity else "edges"
        return f"{self.pixels:,} pixels lie on {lines}, down to a strength of {self.threshold:.1f}."
