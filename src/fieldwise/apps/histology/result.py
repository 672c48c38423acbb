"""What is found in stained tissue."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fieldwise.apps.histology.outputs import nuclei_outputs, stain_outputs
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import copy_rasters
from fieldwise.tasks.objects.catalogue import Catalogue
from fieldwise.tasks.objects.outputs import write_objects

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Nuclei:
    """Nuclei as labels, as a table and as outlines.

    Attributes
    ----------
    labels : array or DataArray
        int32: 0 between nuclei, and otherwise 1 to n from the top down, in the kind of array that went in.
    pixel_size : float or None
        In micrometres, if it was given or the file said. Otherwise the table is in pixels.
    """

    labels: Pixels = field(repr=False)
    pixel_size: float | None
    catalogue: Catalogue = field(repr=False)
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def table(self) -> dict[str, Array]:
        """Columns with a row for each label: position, size, shape, the two stains, and the mean probability."""
        return self.catalogue.table

    @cached_property
    def polygons(self) -> list[Any]:
        """A shapely polygon for each label, where x is the column and y the row."""
        from fieldwise.tasks.objects.placing import map_polygons

        return map_polygons(self.catalogue, self.header)[0]

    def plot(self) -> "Figure":
        """Draw the outlines over the image or, on a large slide, a dot for each nucleus.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.apps.histology.figure import draw_nuclei

        return draw_nuclei(self.preview, self.catalogue)

    @with_options
    def save(self, path: PathLike, **options: Unpack[SaveOptions]) -> None:
        """Write the nuclei.

        Parameters
        ----------
        path : path
            Outlines (`.geojson` for QuPath, `.gpkg`, `.fgb`, `.shp`), the table (`.csv`) or labels (`.tif`, `.zarr`).
        **options
        """
        shape = self.labels.shape
        with open_outputs(nuclei_outputs(shape, self.header), {"output": path}, **options) as sinks:
            write_objects([(self.catalogue, shape[-2])], sinks, shape, self.header)


@dataclass(frozen=True, eq=False)
class Stains:
    """A slide's two stains, in the kind of array that went in.

    Attributes
    ----------
    normalised : array or DataArray
        The image in a reference slide's colours and depth of stain, in its own range of values.
    amounts : array or DataArray
        `(2, row, col)`: haematoxylin and eosin, as natural optical densities.
    vectors : array
        `(2, 3)`: each stain's density in red, green and blue, of unit length.
    """

    normalised: Pixels = field(repr=False)
    amounts: Pixels = field(repr=False)
    vectors: NDArray[np.float64]
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self) -> "Figure":
        """Draw the image, its normalised form, and each stain.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.apps.histology.figure import draw_stains

        return draw_stains(self.preview)

    @with_options
    def save(self, path: PathLike, *, amounts: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the normalised image.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.png`, `.tif`, `.ome.tif`, `.zarr` or `.nc`.
        amounts : path, optional
            Where to write the amounts.
        **options
        """
        outputs = stain_outputs(self.amounts.shape, self.header)
        with open_outputs(outputs, {"output": path, "amounts": amounts}, **options) as (picture, stains):
            copy_rasters([self.normalised], [picture], self.header.channel_axis)
            copy_rasters([self.amounts], [stains])
