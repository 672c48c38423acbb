"""What `find_water` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.areas import AreaCounter, ClassAreas
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster, read_tiles, write_tile
from fieldwise.io.writers.tables import Patches
from fieldwise.tasks.water.model import FLOOD, LAND, WATER, unpacked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEGEND = (
    ClassEntry(LAND, "land", (235, 230, 215)),
    ClassEntry(WATER, "water", (33, 102, 172)),
    ClassEntry(FLOOD, "flood", (0, 200, 230)),
)
PATCH_FIELDS = ("patch", "kind", "pixels", "area", "confidence")
SQUARE_METRES_PER_HECTARE = 1e4


@dataclass(frozen=True)
class WaterSummary:
    """How much water there is. It prints as a sentence.

    Attributes
    ----------
    areas : ClassAreas
        Those of the land, the water and, with an earlier date, the flood, which is not counted as water here.
    polarisation : str
        That of the band that was used.
    """

    areas: ClassAreas
    polarisation: str

    @property
    def hectares(self) -> float | None:
        """The area of all water, the flood included, or `None` if the scene is not on a map."""
        return self._hectares(WATER)

    @property
    def flood_hectares(self) -> float | None:
        """Likewise for the flood alone."""
        return self._hectares(FLOOD)

    def _hectares(self, first: int) -> float | None:
        area = float(self.areas.area[first - 1 :].sum())
        return area / SQUARE_METRES_PER_HECTARE if self.areas.unit == "m2" else None

    def _extent(self, first: int) -> str:
        hectares = self._hectares(first)
        return f"{self.areas.pixels[first - 1 :].sum():,} pixels" if hectares is None else f"{hectares:,.1f} ha"

    def __str__(self) -> str:
        share = self.areas.area[WATER - 1 :].sum() / (self.areas.area.sum() or 1)
        flood = f", of which {self._extent(FLOOD)} are flood" * (len(self.areas.names) == FLOOD)
        return f"In {self.polarisation}, water covers {share:.1%} of the scene: {self._extent(WATER)}{flood}."


@dataclass(frozen=True, eq=False)
class Water:
    """`(row, col)` maps of open water, in the kind of array that the image came as.

    Attributes
    ----------
    mask : array or DataArray
        True where water is more likely than not, and false where the image is missing.
    probability : array or DataArray
        That of water, NaN where missing.
    flood : array or DataArray
        True for water that was land on the date `before`. Without that date, it is false everywhere.
    polarisation : str
        That of the band that was used.
    """

    mask: Pixels
    probability: Pixels
    flood: Pixels
    polarisation: str
    header: Header = field(default_factory=lambda: Header(classes=LEGEND), repr=False)
    preview: Preview | None = field(default=None, repr=False)

    @cached_property
    def summary(self) -> WaterSummary:
        """The areas of land, water and flood."""
        counter = AreaCounter(self.header.classes, self.mask.shape, self.header)
        for window, packed in self._tiles():
            counter.count(window, unpacked(packed)[0])
        return WaterSummary(counter.areas(), self.polarisation)

    @property
    def hectares(self) -> float | None:
        """The area of the mask, or `None` if the scene is not on a map."""
        return self.summary.hectares

    def plot(self) -> "Figure":
        """Draw the backscatter beside the probability of water, with any flood.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.water.figure import draw_water

        return draw_water(self.preview, self.polarisation)

    @with_options
    def save(self, path: PathLike, *, probability: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the map, with the input's georeferencing.

        Parameters
        ----------
        path : path
            A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 1 for land, 2 for water, 3 for flood and 0 for missing.
            A vector file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a polygon for each patch of water or flood.
        probability : path, optional
            Where to write the probability of water.
        **options
        """
        outputs = water_outputs(self.mask.shape, self.header)
        with open_outputs(outputs, {"output": path, "probability": probability}, **options) as sinks:
            for window, packed in self._tiles():
                write_tile(sinks, window, (*(plane[None] for plane in unpacked(packed)), packed))

    def _tiles(self) -> Iterator[tuple[Window, Array]]:
        """One array holds all of the result, so that a lazy one is computed once."""
        return read_tiles(self.probability + 2 * self.flood)


def water_outputs(shape: tuple[int, ...], header: Header) -> list[Output]:
    """The labels, the probability, and both in one band, of which polygons are made."""
    plane, kinds = (1, shape[-2], shape[-1]), {entry.number: (entry.name,) for entry in header.classes[1:]}
    return [
        Raster("output", plane, replace(header.for_result("water"), classes=header.classes), np.uint8),
        Raster("probability", plane, header.for_result("probability")),
        Patches("output", header, "water", PATCH_FIELDS, shape=plane, labels=kinds, split=unpacked),
    ]
