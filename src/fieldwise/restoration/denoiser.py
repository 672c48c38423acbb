"""The denoising task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.errors import InputError
from fieldwise.restoration.additive import GaussianFilter, PoissonFilter
from fieldwise.restoration.despeckle import SpeckleFilter
from fieldwise.restoration.effort import EFFORTS, SPECKLE_EFFORTS
from fieldwise.results import Array, Method, Noise


@dataclass(frozen=True, eq=False)
class Denoiser:
    noisy: Array
    """Which bands have noise. The others come back as they are."""
    filter: GaussianFilter | PoissonFilter | SpeckleFilter | None
    # A cell of the coarsest level spans 64 pixels. With this halo, tiles change a result by under 0.02 dB.
    halo: int = 64
    # One pixel of the coarsest grid that any step uses.
    alignment: int = 16

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method) -> Self:
        """`sample` is `(band, window, row, col)`, and `noise` is identified in full."""
        if method not in EFFORTS:
            raise InputError(f"Unknown method {method!r}: choose {' or '.join(EFFORTS)}.")
        noisy = noise.noisy
        if not noisy.any():
            return cls(noisy, None, halo=0)
        sample, noise = sample[noisy], noise.bands(noisy)
        if noise.kind == "speckle":
            return cls(noisy, SpeckleFilter.fit(sample, noise, SPECKLE_EFFORTS[method]))
        kind = PoissonFilter if noise.kind == "poisson" else GaussianFilter
        return cls(noisy, kind.fit(sample, noise, EFFORTS[method]))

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
