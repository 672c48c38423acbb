"""Regions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import copy_rasters
from fieldwise.noise.description import Noise
from fieldwise.tasks.segmentation.table import region_outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Regions as labels and as polygons.

    Attributes
    ----------
    labels : array or DataArray
        0 where any band is missing, and otherwise 1 to n, in the kind of array that went in.
    polygons : list of shapely.Polygon
        One for each label, in map units; for a plain array, x is the column and y the row.
    description_length : float
        In nats. It compares partitions of one image under the same options.
    noise : Noise
        What was identified.
    table : dict of arrays
        Columns with a row for each label: `region`, `pixels`, `area`, and each band's mean and standard deviation.
    crs : rasterio.crs.CRS or None
        The coordinate system of the polygons.
    outlines : list of shapely.Polygon
        The polygons in pixels, whatever the georeferencing.
    """

    labels: Pixels
    polygons: list[Any] = field(repr=False)
    description_length: float
    noise: Noise
    table: dict[str, Array] = field(repr=False)
    crs: Any = None
    outlines: list[Any] = field(default_factory=list, repr=False)
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self, band: int = 0) -> "Figure":
        """Draw the outlines over one band.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.segmentation.figure import draw_segmentation

        return draw_segmentation(self.preview, self.noise, self.outlines, band)

    @with_options
    def save(self, path: PathLike, **options: Unpack[SaveOptions]) -> None:
        """Write the regions, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`) or labels (`.tif`, `.cog.tif`, `.zarr`, `.nc`).
        **options
        """
        (rows, cols), bands = self.labels.shape, sum(name.startswith("mean_") for name in self.table)
        outputs = region_outputs((bands, rows, cols), self.header)
        with open_outputs(outputs, {"output": path}, **options) as (polygons, raster):
            if polygons:
                polygons.write(self.polygons, self.table, self.crs)
            copy_rasters([self.labels], [raster])


@dataclass(frozen=True)
class RegionSummary:
    """What is kept of regions that went to a file.

    Attributes
    ----------
    count : int
        How many regions were found.
    description_length : float
        In nats.
    noise : Noise
        What was identified.
    """

    count: int
    description_length: float
    noise: Noise

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return {"regions": self.count, "description_length": self.description_length, "noise": self.noise.to_dict()}

    def __str__(self) -> str:
        return f"Found {self.count:,} region{'s' * (self.count > 1)}."
