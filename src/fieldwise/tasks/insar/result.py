"""What `unwrap` and `estimate_height` return."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import Raster, copy_rasters
from fieldwise.tasks.denoising.result import Restoration, restoration_outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In metres. P band is shorter, and a radar's wavelength in centimetres or millimetres is longer.
MAX_WAVELENGTH = 1.0


@dataclass(frozen=True, eq=False)
class Unwrapped:
    """Unwrapped phase, in the kind of array that the interferogram came as.

    Attributes
    ----------
    image, std : array or DataArray
        The filtered phase up to whole cycles, and the standard deviation of its error, in radians.
    components : array or DataArray
        The connected bodies of trusted ground, from 1 for the largest. 0 is not trusted, or missing.
    wavelength : float or None
        As it was given, in metres.
    """

    image: Pixels
    std: Pixels
    components: Pixels
    wavelength: float | None = None
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    @property
    def displacement(self) -> Pixels:
        """Millimetres along the line of sight, towards the radar and up to a constant. It needs the wavelength."""
        return millimetres_per_radian(self.wavelength) * self.image

    @property
    def displacement_std(self) -> Pixels:
        """The standard deviation of its error, in millimetres."""
        return -millimetres_per_radian(self.wavelength) * self.std

    def plot(self) -> "Figure":
        """Draw the wrapped phase, the unwrapped one and its error bars.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.insar.figure import draw_surface

        return draw_surface(self.preview, 0, "Unwrapped", "radians", "viridis")

    @with_options
    def save(
        self,
        path: PathLike,
        *,
        std: PathLike | None = None,
        components: PathLike | None = None,
        **options: Unpack[SaveOptions],
    ) -> None:
        """Write the phase or, if a wavelength was given, the displacement.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
        std, components : path, optional
            Where to write those.
        **options
        """
        header, results = self.header, [self.image, self.std]
        if self.wavelength is not None:
            header = replace(header, band_names=("displacement",), band_units=("mm",))
            results = [self.displacement, self.displacement_std]
        outputs = surface_outputs((1, self.image.shape[-2], self.image.shape[-1]), header)
        with open_outputs(outputs, {"output": path, "std": std, "components": components}, **options) as sinks:
            copy_rasters([*results, self.components], sinks)


@dataclass(frozen=True, eq=False)
class Height(Restoration):
    """Terrain height, in the kind of array that the phase came as.

    Attributes
    ----------
    image, std : array or DataArray
        The height up to a constant, and the standard deviation of its error, in metres.
    noise : Noise
        Its `looks` are those of the interferogram.
    """

    def plot(self, band: int = 0) -> "Figure":
        """Draw the wrapped phase, the height and its error bars.

        Parameters
        ----------
        band : int, default 0
            The band to show.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.insar.figure import draw_surface

        return draw_surface(self.preview, band, "Height", "m", "terrain")


def surface_outputs(shape: tuple[int, int, int], header: Header, dtype: Any = np.float32) -> list[Raster]:
    components = Raster("components", shape, header.for_result("components"), np.int32)
    return [*restoration_outputs(shape, header, dtype), components]


def millimetres_per_radian(wavelength: Any) -> float:
    """The echo travels there and back, and the phase rises as the ground moves away."""
    if not (isinstance(wavelength, Real) and 0 < float(wavelength) <= MAX_WAVELENGTH):
        raise InputError(f"Displacement needs the wavelength in metres, as 0.0555 for Sentinel-1, not {wavelength!r}.")
    return -1000 * float(wavelength) / (4 * math.pi)
