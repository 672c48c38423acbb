"""What `denoise_covariance` and `decompose` return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from fieldwise.core import hermitian
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.types import Pixels
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import copy_rasters
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.polarimetry.task import decomposition_outputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Covariance(Restoration):
    """Polarimetric matrices without their speckle.

    Attributes
    ----------
    image : array or DataArray
        Complex `(row, col, n, n)`, Hermitian and with no negative eigenvalue.
    std : array or DataArray
        Real, of the same shape: the root mean square of each element's complex error.
    noise : Noise
        The speckle of any one channel.
    """

    @with_options
    def save(self, path: PathLike, *, std: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write a band for each real number of the upper triangle, under PolSARpro's names.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.zarr` or `.nc`.
        std : path, optional
            Where to write the standard deviation of each band's error.
        **options
        """
        shares = np.where(np.eye(self.std.shape[-1]), 1, (1 + 1j) / np.sqrt(2)).astype(np.complex64)
        image, errors = (hermitian.to_bands(_plain(each)) for each in (self.image, self.std * shares))
        Restoration(image, errors, self.noise, self.header).save(path, std=std, **options)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """`(row, col)` maps of how the ground scatters, NaN where missing.

    Attributes
    ----------
    entropy : array or DataArray
        From 0 for one mechanism, to 1 for all alike.
    anisotropy : array or DataArray
        The difference of the two smallest eigenvalues, over their sum.
    alpha : array or DataArray
        In degrees: 0 for a surface, 45 for a volume of dipoles, and 90 for a double bounce.
    pauli : array or DataArray
        A `(3, row, col)` picture from 0 to 255: double bounce in red, volume in green and surface in blue.
    """

    entropy: Pixels
    anisotropy: Pixels
    alpha: Pixels
    pauli: Pixels
    header: Header = field(default_factory=Header, repr=False)
    preview: Preview | None = field(default=None, repr=False)

    def plot(self) -> "Figure":
        """Draw the Pauli picture, the entropy, the anisotropy and alpha.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from fieldwise.tasks.polarimetry.figure import draw_decomposition

        return draw_decomposition(self.preview)

    @with_options
    def save(self, path: PathLike, *, pauli: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write entropy, anisotropy and alpha as three bands, with the input's georeferencing.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
        pauli : path, optional
            Where to write the Pauli picture.
        **options
        """
        bands = np.stack([_plain(each) for each in (self.entropy, self.anisotropy, self.alpha)])
        outputs = decomposition_outputs(bands.shape, self.header)
        with open_outputs(outputs, {"output": path, "pauli": pauli}, **options) as sinks:
            copy_rasters([bands, _plain(self.pauli)], sinks)


def _plain(values: Any) -> Any:
    return values.data if hasattr(values, "dims") else values
