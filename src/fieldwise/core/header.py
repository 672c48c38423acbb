"""What a raster says beside its pixels."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Axis(NamedTuple):
    """A dimension of a cube before its rows and columns, with its coordinates."""

    name: str
    values: tuple[Any, ...]


# The name of the axis along which a cube's variables lie.
VARIABLES = "variable"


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
    """If it came with coordinates along its rows and columns: the names of the two, and those as an xarray Dataset."""
    classes: tuple[ClassEntry, ...] = ()
    """The legend of a label raster."""

    @property
    def placed(self) -> bool:
        """Whether it says where on the ground its pixels lie."""
        return bool(self.transform or self.gcps or self.rpcs)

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
        )
