"""Removal of Gaussian noise, and of Poisson noise after a root has made it nearly Gaussian."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.bands import per_band, solid_zeros, typical
from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.models import PoissonModel
from fieldwise.tasks.denoising.filters.pyramid_filter import fit_rotations
from fieldwise.tasks.denoising.methods import Designs, UnitFilter

# Further from the centre than this many standard deviations, single precision no longer resolves the noise.
MAX_CONTRAST = 2e5


@dataclass(frozen=True, eq=False)
class GaussianFilter:
    centre: Array
    sigma: CoarseMap
    unit: UnitFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Designs) -> Self:
        sigma = per_band(noise.sigma)
        centre = typical(sample)
        standard = np.clip((sample - centre[..., None]) / sigma[..., None], -MAX_CONTRAST, MAX_CONTRAST)
        unit = method.additive.fit(standard, fit_rotations(standard, noise, method.additive.depth), noise, None)
        level = noise.level or CoarseMap(np.ones((1, 1, 1)))
        return cls(centre, CoarseMap(sigma * level.values, level.shape), unit)

    @property
    def halo(self) -> int:
        return self.unit.halo

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        # No multiple of the noise that is used below may overflow.
        most_sigma = np.finfo(tile.dtype).max / MAX_CONTRAST / 10
        centre = self.centre.astype(tile.dtype)
        sigma = np.minimum(self.sigma.at(origin, tile.shape[1:]), most_sigma).astype(tile.dtype)
        # Filled areas stay zero, so that they can still be masked afterwards.
        known = np.isfinite(tile) & ~solid_zeros(tile)
        standard = np.clip(tile - centre, -MAX_CONTRAST * sigma, MAX_CONTRAST * sigma) / sigma
        noise, variance = self.unit(gaps.fill(standard.astype(np.float32, copy=False), known), origin)
        del standard
        noise *= known
        variance *= known * gaps.variance_factor(known) if not known.all() else 1
        return tile - sigma * noise, sigma * np.sqrt(variance, out=variance)


@dataclass(frozen=True, eq=False)
class PoissonFilter:
    model: PoissonModel
    gaussian: GaussianFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Designs) -> Self:
        model = PoissonModel(noise)
        return cls(model, GaussianFilter.fit(model.stabilise(sample), model.stabilised_noise, method))

    @property
    def halo(self) -> int:
        return self.gaussian.halo

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        # Where zero means no counts, a dark area of zeros is data.
        filled = solid_zeros(tile) & (per_band(self.model.noise.offset) != 0)
        roots = self.model.stabilise(np.where(np.isinf(tile) | filled, np.nan, tile))
        image, std = self.model.invert(*self.gaussian(roots, origin))
        return np.where(filled, 0, image), np.where(filled, 0, std)
