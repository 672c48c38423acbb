"""Removal of Gaussian noise, and of Poisson noise after a root has made it nearly Gaussian."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.bands import per_band, solid_zeros, typical
from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.poisson import ANSCOMBE_SHIFT, anscombe, mean_count
from fieldwise.tasks.denoising.filters.effort import Effort
from fieldwise.tasks.denoising.filters.pyramid_filter import fit_rotations
from fieldwise.tasks.denoising.filters.unit_filters import UnitFilter, unit_filter

# Further from the centre than this many standard deviations, single precision no longer resolves the noise.
MAX_CONTRAST = 2e5


@dataclass(frozen=True, eq=False)
class GaussianFilter:
    centre: Array
    sigma: CoarseMap
    unit: UnitFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, efforts: tuple[Effort, ...]) -> Self:
        sigma = per_band(noise.sigma)
        centre = typical(sample)
        standard = np.clip((sample - centre[..., None]) / sigma[..., None], -MAX_CONTRAST, MAX_CONTRAST)
        return cls(
            centre,
            _scaled(sigma, noise.level),
            unit_filter(standard, fit_rotations(standard, noise, len(efforts)), noise, efforts),
        )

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
    gain: Array
    offset: Array
    gaussian: GaussianFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, efforts: tuple[Effort, ...]) -> Self:
        gain, offset = per_band(noise.gain), per_band(noise.offset)
        unit = Noise(
            sigma=np.ones(len(gain)),
            correlation=noise.correlation,
            falloff=noise.falloff,
            band_correlation=noise.band_correlation,
        )
        return cls(
            gain, offset, GaussianFilter.fit(anscombe((sample - offset[..., None]) / gain[..., None]), unit, efforts)
        )

    @property
    def halo(self) -> int:
        return self.gaussian.halo

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        gain, offset = self.gain.astype(tile.dtype), self.offset.astype(tile.dtype)
        # Where zero means no counts, a dark area of zeros is data.
        filled = solid_zeros(tile) & (offset != 0)
        root, std = self.gaussian(anscombe(np.where(np.isinf(tile) | filled, np.nan, tile - offset) / gain), origin)
        std *= gain * np.maximum(root, 2 * ANSCOMBE_SHIFT**0.5) / 2
        return np.where(filled, 0, offset + gain * mean_count(root)), np.where(filled, 0, std)


def _scaled(sigma: Array, level: CoarseMap | None) -> CoarseMap:
    return CoarseMap(sigma * level.values, level.shape) if level else CoarseMap(sigma)
