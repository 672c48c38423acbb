"""Removal of Gaussian noise, and of Poisson noise after a root has made it nearly Gaussian."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.bands import per_band, solid_zeros, typical
from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.models import NoiseModel, noise_model
from fieldwise.tasks.denoising.filters.unit_filter import Design, UnitFilter

# Further from the centre than this many standard deviations, single precision no longer resolves the noise.
MAX_CONTRAST = 2e5


@dataclass(frozen=True, eq=False)
class AdditiveFilter:
    model: NoiseModel
    centre: Array
    sigma: CoarseMap
    unit: UnitFilter

    @classmethod
    def fit(cls, sample: Array, noise: Noise, design: Design) -> Self:
        model = noise_model(noise, sample)
        sample, noise = model.stabilise(sample), model.stabilised_noise
        centre, sigma = typical(sample), per_band(noise.sigma)
        standard = np.clip((sample - centre[..., None]) / sigma[..., None], -MAX_CONTRAST, MAX_CONTRAST)
        level = noise.level or CoarseMap(np.ones((1, 1, 1)))
        return cls(model, centre, CoarseMap(sigma * level.values, level.shape), design.fit(standard, noise))

    @property
    def halo(self) -> int:
        return self.unit.halo

    def __call__(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        known = np.isfinite(tile) & ~filled_zeros(tile, self.model.noise)
        values = self.model.stabilise(tile if known.all() else np.where(known, tile, np.nan))
        # No multiple of the noise that is used below may overflow.
        most_sigma = np.finfo(values.dtype).max / MAX_CONTRAST / 10
        sigma = np.minimum(self.sigma.at(origin, tile.shape[1:]), most_sigma).astype(values.dtype)
        with np.errstate(over="ignore"):
            standard = ((values - self.centre.astype(values.dtype)) / sigma).astype(np.float32, copy=False)
        resolved = np.abs(standard) < MAX_CONTRAST
        noise, variance = self.unit(gaps.fill(standard, resolved), resolved, origin)
        del standard
        if not resolved.all():
            noise, variance = noise * resolved, np.where(resolved, variance, 1)
        image, std = self.model.invert(values - sigma * noise, sigma * np.sqrt(variance, out=variance))
        return (image, std) if known.all() else (np.where(known, image, tile), np.where(known, std, np.nan))


def filled_zeros(bands: Array, noise: Noise) -> Array:
    """Areas of zeros that stay zero, so that they can be masked afterwards. Where zero means no counts, it is data."""
    return solid_zeros(bands) & (noise.offset is None or per_band(noise.offset) != 0)
