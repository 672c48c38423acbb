"""Polarimetric matrices, averaged with weights that despeckled intensities guide.

Every weight is positive, so no eigenvalue becomes negative.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import hermitian
from fieldwise.core.compiled import kernel
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Method
from fieldwise.noise.description import Noise
from fieldwise.noise.estimation.wishart import identify_wishart
from fieldwise.tasks.denoising.denoiser import Denoiser

# Matrices are averaged over this many pixels around, under a Gaussian of the second.
REACH, WIDTH = 10, 6.0
# A neighbour's weight falls to 1 / e where the log intensities of the guide differ by this much, at one look.
TOLERANCE = 0.35
# More looks make the guide surer, and the tolerance falls as this power of them.
TIGHTENING = 1 / 6
# A difference in the span counts for this share of one in how the ground scatters, since the span is restored apart.
SPAN_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class CovarianceFilter:
    projection: Array
    """From a matrix's bands to the intensities that guide."""
    noise: Noise
    """That of any one intensity."""
    denoiser: Denoiser

    @classmethod
    def fit(cls, sample: Array, given: Noise | None, method: Method) -> Self:
        if given and (given.kind, given.units) not in ((None, None), ("speckle", None), ("speckle", "intensity")):
            raise InputError("A polarimetric matrix holds speckled power: give only its looks or its correlation.")
        size = math.isqrt(len(sample))
        span = sample[hermitian.diagonal(size)].sum(axis=0)
        if not (known := np.isfinite(sample).all(axis=0) & (span > 0)).any() or np.mean(span < 0) > 0.1:
            raise InputError("The matrix has no positive power on its diagonal: give it in linear units, not dB.")
        sample = np.where(known, sample, np.nan)
        projection, noise = hermitian.projection(sample), identify_wishart(sample, given or Noise())
        pooled = np.tensordot(projection[:1], sample, 1)
        return cls(projection.astype(np.float32), noise, Denoiser.fit(pooled, noise, method))

    @property
    def halo(self) -> int:
        return self.denoiser.halo

    @property
    def alignment(self) -> int:
        return self.denoiser.alignment

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """A matrix of zeros is missing, as is one with any element missing."""
        diagonal = hermitian.diagonal(size := math.isqrt(len(tile)))
        known = np.isfinite(tile).all(axis=0)
        known &= np.where(known, tile[diagonal], 0).sum(axis=0) > 0
        if not (known.any() and self.noise.noisy.all()):
            return np.where(known, tile, np.nan), np.full_like(tile, np.nan)
        tile = np.where(known, tile, np.nan)
        intensities = np.maximum(np.tensordot(self.projection, tile, 1), 0)
        clean, std = np.concatenate([self.denoiser.apply(band[None], origin) for band in intensities], axis=1)
        span = np.where(known, clean.mean(axis=0), 0)
        span = np.maximum(span, 1e-12 * span.max())
        guide = np.log(np.maximum(np.where(known, clean / span, 1), 1e-6)) + SPAN_SHARE * np.log(span)
        looks = np.asarray(self.noise.looks).item()
        guide *= looks**TIGHTENING / (TOLERANCE * math.sqrt(len(guide)))
        shapes, guide, present = (each.astype(np.float32, "C") for each in (np.nan_to_num(tile / span), guide, known))
        means, pixels = _guided_means(shapes, guide, present, REACH, WIDTH)
        # The despeckled span is restored, except to a pixel that is like no other: that one keeps its matrix.
        means /= np.maximum(np.tensordot(self.projection.mean(axis=0), means, 1), 1e-20) ** (1 - 1 / pixels)
        image = np.where(known, means * span, np.nan)

        # Wishart's variances, for the looks that were averaged; and the error of the span.
        shared = np.prod(1 + 2 * np.asarray(self.noise.correlation))
        looks = looks * np.maximum(pixels / shared, 1)
        powers = image[diagonal] / span  # Their products would overflow single precision.
        scatter = np.array([powers[r] * powers[c] / (1 + (r != c)) for r, c, _ in hermitian.elements(size)]) / looks
        return image, span * np.sqrt(np.abs(scatter) + np.square(means * (std.mean(axis=0) / span)) / size)


@kernel
def _guided_means(values: Array, guide: Array, known: Array, reach: int, width: float) -> tuple[Array, Array]:
    """The weighted means, and how many pixels each is worth. Each pair's weight is computed once, for both."""
    bands, rows, cols = values.shape
    means, total, squares = values.copy(), np.ones((rows, cols), np.float32), np.ones((rows, cols), np.float32)
    weights = np.empty(cols, np.float32)
    for row in range(rows):
        for down in range(min(reach + 1, rows - row)):
            for across in range(-reach if down else 1, reach + 1):
                count, here, there = cols - abs(across), max(-across, 0), max(across, 0)
                if count <= 0 or down**2 + across**2 > reach**2:
                    continue
                weights[:] = (down**2 + across**2) / (2 * width**2)
                for band in range(len(guide)):
                    one, other = guide[band, row, here:], guide[band, row + down, there:]
                    for n in range(count):
                        weights[n] += (one[n] - other[n]) ** 2
                one, other = known[row, here:], known[row + down, there:]
                for n in range(count):
                    # exp(-x), as a power that vectorises.
                    root = max(np.float32(1) - weights[n] * np.float32(1 / 16), np.float32(0))
                    weights[n] = one[n] * other[n] * (((root * root) ** 2) ** 2) ** 2
                first, second = (row, here), (row + down, there)
                for to_row, to_col, from_row, from_col in (first + second, second + first):
                    one, other = total[to_row, to_col:], squares[to_row, to_col:]
                    for n in range(count):
                        one[n] += weights[n]
                        other[n] += weights[n] * weights[n]
                    for band in range(bands):
                        one, other = means[band, to_row, to_col:], values[band, from_row, from_col:]
                        for n in range(count):
                            one[n] += weights[n] * other[n]
    return means / total, total * total / squares
