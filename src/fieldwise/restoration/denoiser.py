"""The denoising task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fieldwise.errors import InputError
from fieldwise.restoration.additive import GaussianFilter, PoissonFilter
from fieldwise.restoration.despeckle import SpeckleFilter
from fieldwise.restoration.effort import EFFORTS
from fieldwise.results import RANGES, Array, Method, Noise

BandFilter = GaussianFilter | PoissonFilter | SpeckleFilter
# Beyond this many looks, speckle is under single precision's resolution of a logarithm.
MOST_LOOKS = 1e6


@dataclass(frozen=True, eq=False)
class Denoiser:
    noisy: Array
    """Which bands have noise. The others come back as they are."""
    filter: BandFilter | None
    # A patch of the coarsest level spans 32 pixels. With this halo, tiles change a result by under 0.02 dB.
    halo: int = 48
    # One pixel of the coarsest grid that any step uses.
    alignment: int = 16

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method) -> Self:
        """`sample` is `(band, window, row, col)`, and `noise` is identified in full."""
        if method not in EFFORTS:
            raise InputError(f"Unknown method {method!r}: choose {' or '.join(EFFORTS)}.")
        kind: type[BandFilter]
        if noise.kind == "speckle":
            kind, noisy = SpeckleFilter, np.asarray(noise.looks) < MOST_LOOKS
        elif noise.kind == "poisson":
            kind, noisy = PoissonFilter, np.asarray(noise.gain) > 0
        else:
            kind, noisy = GaussianFilter, np.asarray(noise.sigma) > 0
        if not noisy.any():
            return cls(noisy, None, halo=0)
        numbers: dict[str, Any] = {name: vars(noise)[name][noisy] for name in RANGES if vars(noise)[name] is not None}
        numbers["band_correlation"] = np.asarray(noise.band_correlation)[np.ix_(noisy, noisy)]
        return cls(noisy, kind.fit(sample[noisy], replace(noise, **numbers), EFFORTS[method]))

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
