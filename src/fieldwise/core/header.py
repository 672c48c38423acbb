"""What a raster says beside its pixels."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Axis(NamedTuple):
    """A dimension of a cube before its rows and columns, with its coordinates."""

    name: str
    values: tuple[Any, ...]

    @property
    def is_time(self) -> bool:
        return is_date(self.values[0]) or self.name.lower() in ("time", "t", "date", "datetime", "valid_time")


# The name of the axis along which a cube's variables lie.
VARIABLES = "variable"


def is_date(value: Any) -> bool:
    """In the usual calendar or, as a cftime object, in any other."""
    return isinstance(value, np.datetime64) or hasattr(value, "calendar")


@dataclass(frozen=True)
class Microscopy:
    """The calibration of an ImageJ or OME-TIFF stack, in micrometres and seconds."""

    ome: bool = False
    pixel_size: tuple[float, float] | None = None
    """From row to row, and from column to column."""
    z_step: float | None = None
    interval: float | None = None
    luts: tuple[Any, ...] = field(default=(), compare=False)
    """ImageJ's lookup table for each channel."""


class Part(NamedTuple):
    """One of the files that a scene was given as."""

    path: str
    """Absolute, or a URL without its secrets."""
    bands: int
    label: str
    """What of its name may tell which band it is."""


class ClassEntry(NamedTuple):
    number: int
    name: str
    colour: tuple[int, int, int]


@dataclass(frozen=True)
class Header:
    """What a raster says beside its pixels, and what its results carry on. The geometry is rasterio's."""

    crs: Any = None
    transform: Any = None
    gcps: tuple[Any, ...] = ()
    rpcs: Any = None
    band_names: tuple[str | None, ...] = ()
    band_units: tuple[str | None, ...] = ()
    band_colours: tuple[Any, ...] = ()
    band_tags: tuple[dict[str, str], ...] = ()
    tags: dict[str, str] = field(default_factory=dict)
    complex: bool = False
    """Whether the stored samples are complex."""
    nodata_given: bool = False
    """Whether the user said which value marks missing pixels, so that no other is guessed."""
    needs_double: bool = False
    """Whether single precision would round a result by more than its error."""
    picture_dtype: str | None = None
    """The integer type of an input that is already a picture, whose grey levels a PNG then keeps."""
    files: tuple[str, ...] = ()
    """Every file that the raster is read from, none of which may be overwritten."""
    variable: str | None = None
    axes: tuple[Axis, ...] = ()
    """The dimensions of a cube that its bands run through, the last one fastest."""
    plane: Any = field(default=None, compare=False)
    """If it came from xarray: the names of its rows and columns, and all its coordinates as a Dataset."""
    bottom_up: bool = False
    """Whether it is a cube that stores its rows from south to north. They are read from north to south."""
    microscopy: Microscopy | None = None
    channel_axis: int | None = None
    """Where an array has its channels, and so do its results, if the user said."""
    parts: tuple[Part, ...] = ()
    """Its files, if it was given as several."""
    classes: tuple[ClassEntry, ...] = ()
    """The legend of a label raster."""

    @property
    def placed(self) -> bool:
        """Whether it says where on the ground its pixels lie."""
        return bool(self.transform or self.gcps or self.rpcs)

    @property
    def frame_axes(self) -> tuple[Axis, ...]:
        """Those along which a microscope's stack has separate images, and not channels."""
        return tuple(axis for axis in self.axes if self.microscopy and axis.name in ("time", "z"))

    @property
    def frames(self) -> int:
        return math.prod(len(axis.values) for axis in self.frame_axes)

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """Under a microscope, the micrometres from row to row and from column to column."""
        return self.microscopy.pixel_size if self.microscopy else None

    @property
    def area_scale(self) -> float:
        """From the area of an outline to the one reported. A microscope's outlines stay in pixels, as viewers need."""
        return math.prod(self.pixel_size or ())

    def reorders(self, band_names: tuple[str | None, ...]) -> bool:
        """Whether it has these bands in another order."""
        return self.band_names != band_names and Counter(self.band_names) == Counter(band_names)

    def for_result(self, *band_names: str) -> "Header":
        """The same place on the ground, for bands of another kind."""
        return Header(
            self.crs,
            self.transform,
            self.gcps,
            self.rpcs,
            band_names,
            tags=self.tags,
            files=self.files,
            plane=self.plane,
            bottom_up=self.bottom_up,
            microscopy=self.microscopy,
        )
