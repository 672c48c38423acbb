"""The denoising task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.types import Array, Kind, Method
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.additive import GaussianFilter, PoissonFilter
from fieldwise.tasks.denoising.despeckle import SpeckleFilter
from fieldwise.tasks.denoising.methods import METHODS

Filter = GaussianFilter | PoissonFilter | SpeckleFilter
FILTERS: dict[Kind | None, type[Filter]] = {
    "gaussian": GaussianFilter,
    "poisson": PoissonFilter,
    "speckle": SpeckleFilter,
}
# Gaps are filled, and the local mean is restored, from this far.
MIN_HALO = 64


@dataclass(frozen=True, eq=False)
class Denoiser:
    noisy: Array
    """Which bands have noise. The others come back as they are."""
    filter: Filter | None
    halo: int
    # One pixel of the coarsest grid that any step uses.
    alignment: int = 16

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method) -> Self:
        """`sample` is `(band, window, row, col)`, and `noise` is identified in full."""
        checks.choice("method", method, tuple(METHODS))
        noisy = noise.noisy
        if not noisy.any():
            return cls(noisy, None, halo=0)
        sample, noise = sample[noisy], noise.bands(noisy)
        fitted = FILTERS[noise.kind].fit(sample, noise, METHODS[method])
        return cls(noisy, fitted, max(fitted.halo, MIN_HALO))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The estimate and its standard deviation, both NaN wherever the tile is not finite."""
        missing = ~np.isfinite(tile)
        if self.filter and self.noisy.all() and not missing.all():
            image, std = self.filter(tile, origin)
        else:
            image, std = tile.copy(), np.zeros_like(tile)
            if self.filter and not missing.all():
                image[self.noisy], std[self.noisy] = self.filter(tile[self.noisy], origin)
        image[missing] = std[missing] = np.nan
        return image, std
