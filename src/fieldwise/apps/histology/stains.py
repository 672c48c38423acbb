"""Haematoxylin and eosin, by Beer and Lambert's law: optical densities add."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

# The optical densities in red, green and blue of haematoxylin, eosin and DAB, after Ruifrok and Johnston (2001).
USUAL = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
# A normalised slide has these two stains, with these 99th percentiles.
REFERENCE, REFERENCE_DEPTHS = np.array([[0.56, 0.72, 0.41], [0.22, 0.80, 0.56]]), np.array([1.97, 1.03])
# A pixel is glass if its densities add up to less than this.
GLASS = 0.45
# Macenko's method takes the stains at these percentiles of angle. Closer than this, in radians, they are one stain.
EXTREMES, MIN_ANGLE = (1, 99), 0.1
# No stain is deepened more than so many times, or a slide with only one would get the other from its noise.
MAX_DEEPENING = 3
# Hot pixels lie above this percentile, and filters overshoot white by up to this factor.
BRIGHTEST, OVERSHOOT = 99.9, 1.1


def white_level(values: Array) -> float:
    """1 or the top of 8 to 16 bits, if the values reach half of that. In any other units, their own top."""
    top = float(np.percentile(values, BRIGHTEST))
    usual = (white for white in (1, *(2**bits - 1 for bits in range(8, 17))) if white / 2 < top <= OVERSHOOT * white)
    return next(usual, top if top > 0 else 1)


def optical_density(light: Array, white: float, veil: float = 1 / 255) -> Array:
    """`veil`, a share of white, stands for stray light, and keeps the darkest pixels from counting most."""
    density = np.maximum(light, 0, dtype=np.float32)
    density += np.float32(veil * white)
    density /= np.float32((1 + veil) * white)
    return np.asarray(np.negative(np.log(density, out=density), out=density))


@dataclass(frozen=True, eq=False)
class Unmixing:
    """One slide's stains. As an `Operator`, it gives their amounts, and the slide in the reference's colours."""

    white: float
    vectors: Array
    """A row for haematoxylin and one for eosin, of unit length."""
    scales: Array
    """From each stain's amount to the reference's."""
    halo, alignment = 0, 1

    @classmethod
    def fit(cls, sample: Array, white: float) -> Self:
        """By the method of Macenko and others (2009). The sample has its bands first."""
        density = optical_density(sample.reshape(3, -1), white).astype(float)
        density = density[:, density.sum(axis=0) > GLASS]
        vectors = USUAL[:2] / np.linalg.norm(USUAL[:2], axis=1, keepdims=True)
        if not density.size:
            return cls(white, vectors, np.ones(2))
        plane = np.linalg.eigh(density @ density.T)[1][:, :0:-1]
        plane *= np.where(plane.sum(axis=0) < 0, -1, 1)
        angles = np.percentile(np.arctan2(*(plane.T @ density)[::-1]), EXTREMES)
        if np.ptp(angles) > MIN_ANGLE:
            found = (plane @ np.array([np.cos(angles), np.sin(angles)])).T
            vectors = found[np.argsort(-found[:, 0])]  # Eosin lets red through.
        depths = np.percentile(np.linalg.pinv(vectors.T) @ density, EXTREMES[1], axis=1)
        return cls(white, vectors, REFERENCE_DEPTHS / np.maximum(depths, REFERENCE_DEPTHS / MAX_DEEPENING))

    def amounts(self, tile: Array) -> Array:
        unmixing = np.linalg.pinv(self.vectors.T).astype(np.float32)
        return np.asarray(np.tensordot(unmixing, optical_density(tile, self.white), 1))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        amounts = self.amounts(tile)
        density = np.tensordot((REFERENCE.T * self.scales).astype(np.float32), amounts, 1)
        return np.minimum(np.exp(-density), 1) * np.float32(self.white), amounts
