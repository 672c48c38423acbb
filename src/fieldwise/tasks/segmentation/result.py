"""Regions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.noise.description import Noise

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Regions as labels and as polygons."""

    labels: Any
    """0 where any band is missing, and otherwise 1 to n, in the kind of array that went in."""
    polygons: list[Any] = field(repr=False)
    """A shapely polygon for each label, in map units; for a plain array, x is the column and y the row."""
    description_length: float
    """In nats. It compares partitions of one image under the same options."""
    noise: Noise
    table: dict[str, Array] = field(repr=False)
    """Columns with a row for each label: `region`, `pixels`, `area`, and each band's mean and standard deviation."""
    crs: Any = None
    """The coordinate system of the polygons."""
    outlines: list[Any] = field(default_factory=list, repr=False)
    """The polygons in pixels, whatever the georeferencing."""
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """A matplotlib figure of the outlines over one band."""
        from fieldwise.tasks.segmentation.figure import draw_segmentation

        return draw_segmentation(self, band)

    def save(self, path: PathLike, *, cog: bool = False, overwrite: bool = False) -> None:
        """Write polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`) or labels (`.tif`), by the ending of `path`."""
        from fieldwise.tasks.segmentation.outputs import save_regions

        save_regions(self, path, cog=cog, overwrite=overwrite)


class RegionBatch(NamedTuple):
    """Some regions that follow each other, with the fields that a `Segmentation` has for all."""

    polygons: list[Any]
    table: dict[str, Array]
    crs: Any
    outlines: list[Any]


@dataclass(frozen=True)
class RegionSummary:
    """What is kept of regions that went to a file."""

    count: int
    description_length: float
    noise: Noise
