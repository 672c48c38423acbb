"""What `find_objects` returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.noise.description import Noise
from fieldwise.tasks.objects.catalogue import Catalogue, CloseUp
from fieldwise.tasks.objects.outputs import object_outputs, write_objects

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _renumbered(labels: Any, numbers: Array) -> Any:
    """In the same kind of array."""
    if hasattr(labels, "dims"):
        return labels.copy(data=_renumbered(labels.data, numbers))
    if hasattr(labels, "dask"):
        return labels.map_blocks(numbers.take, meta=numbers[:0, None])
    return np.ma.masked_array(numbers[labels]) if np.ma.isMaskedArray(labels) else numbers[labels]


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects as labels, as a table and as polygons.

    Attributes
    ----------
    labels : array or DataArray
        0 for the background, and otherwise 1 to n from the top down, in the kind of array that went in.
        A microscope's stack has a map for each frame and slice, and the numbers run on from one to the next.
    dark : bool
        Whether the objects are darker than their background.
    noise : Noise
        What was identified.
    """

    labels: Pixels
    dark: bool
    noise: Noise
    catalogue: Catalogue = field(repr=False)
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)
    close_up: CloseUp | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.catalogue)

    @property
    def table(self) -> dict[str, Array]:
        """Columns with a row for each label: position, geometry, contrast, texture and thresholds.

        Sizes are in micrometres if a microscope's file gives its pixel size.
        """
        return self.catalogue.table

    @cached_property
    def polygons(self) -> list[Any]:
        """A shapely polygon for each label, in map units; for a plain array, x is the column and y the row."""
        from fieldwise.tasks.objects.placing import map_polygons

        return map_polygons(self.catalogue, self.header)[0]

    def select(self, mask: Any = None, /, **ranges: tuple[float | None, float | None]) -> Self:
        """Keep some of the objects, and number them afresh.

        Parameters
        ----------
        mask : array of bool, optional
            One for each object.
        **ranges : (least, most)
            For columns of the table, as in `length=(10, None)`. None leaves that end open.

        Returns
        -------
        Objects
        """
        kept = self.catalogue.within(ranges)
        if mask is not None:
            if np.shape(mask) != kept.shape or np.asarray(mask).dtype != bool:
                raise InputError(f"The mask must hold True or False for each of the {len(self)} objects.")
            kept &= np.asarray(mask)
        catalogue = self.catalogue.take(kept).numbered(1)
        numbers = np.append(0, np.cumsum(kept) * kept).astype(np.int32)
        return replace(self, labels=_renumbered(self.labels, numbers), catalogue=catalogue)

    def plot(self) -> "Figure":
        """Draw the outlines over the image, and the objects through the layers of thresholds.

        Of a stack, it shows the first frame.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.objects.figure import Shown, draw_objects

        axes = self.header.frame_axes
        shown = Shown(self.catalogue.first_frame(), self.labels[(0,) * len(axes)], self.dark, self.noise.units)
        return draw_objects(shown, self.preview, self.close_up)

    @with_options
    def save(self, path: PathLike, **options: Unpack[SaveOptions]) -> None:
        """Write the objects, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`), the table (`.csv`) or labels (`.tif`, `.zarr`, `.nc`).
        **options
        """
        shape = self.labels.shape
        with open_outputs(object_outputs(shape, self.header), {"output": path}, **options) as sinks:
            write_objects([(self.catalogue, shape[-2])], sinks, shape, self.header)


@dataclass(frozen=True)
class ObjectCount:
    """What `find_objects_file` wrote.

    Attributes
    ----------
    objects : int
        How many were found.
    dark : bool
        Whether they are darker than their background.
    noise : Noise
        What was identified.
    """

    objects: int
    dark: bool
    noise: Noise
