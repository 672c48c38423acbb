"""The denoising task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.types import Array, Method
from fieldwise.nn.denoising import STRIDE
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.additive import AdditiveFilter
from fieldwise.tasks.denoising.derived_bands import DerivedBands
from fieldwise.tasks.denoising.despeckle import SpeckleFilter
from fieldwise.tasks.denoising.methods import METHODS

# Gaps are filled, and the local mean is restored, from this far.
MIN_HALO = 32


@dataclass(frozen=True, eq=False)
class Denoiser:
    filtered: Array
    """Which bands have noise of their own. Those with none that can be measured come back as they are."""
    filter: AdditiveFilter | SpeckleFilter | None
    derived: DerivedBands | None
    halo: int
    # One pixel of the coarsest grid that any step uses.
    alignment: int = STRIDE

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method) -> Self:
        """`sample` is `(band, window, row, col)`, and `noise` is identified in full."""
        checks.choice("method", method, tuple(METHODS))
        radar = noise.kind == "speckle"
        derived = DerivedBands.find(sample, noise.units == "db") if radar else None
        filtered = noise.noisy & derived.measured if derived else noise.noisy
        if not filtered.any():
            return cls(filtered, None, None, halo=0)
        given = sample[filtered], noise.bands(filtered), METHODS[method]
        fitted = (SpeckleFilter if radar else AdditiveFilter).fit(*given)
        return cls(filtered, fitted, derived, max(fitted.halo, MIN_HALO))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The estimate and its standard deviation. The latter is NaN wherever a pixel is left as it was."""
        missing = ~np.isfinite(tile)
        if self.filter and self.filtered.all() and not missing.all():
            image, std = self.filter(tile, origin)
        else:
            image, std = tile.copy(), np.full_like(tile, np.nan)
            if self.filter and not missing.all():
                image[self.filtered], std[self.filtered] = self.filter(tile[self.filtered], origin)
        if self.derived:
            measured = self.derived.measured
            values, std[~measured] = self.derived(image[measured], std[measured])
            image[~measured] = np.where(np.isnan(std[~measured]), tile[~measured], values)
        if missing.any():
            image[missing] = std[missing] = np.nan
        return image, std
