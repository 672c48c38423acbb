"""Stationary noise, described by its power spectrum on a small periodic grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

# Wide enough that a correlation of 0.99 with Gaussian falloff has died out half way round.
GRID = 64
LAGS = np.fft.fftfreq(GRID, 1 / GRID)
# Real noise is never band-limited: quantisation and resampling leave this much at every frequency.
MIN_POWER = 0.01


def axis_correlation(rho: Array | float, falloff: Array | float, lags: Array) -> Array:
    """The correlation rho^(|lag|^falloff): exponential for a falloff of 1, Gaussian for 2."""
    return np.asarray(np.power(rho, np.abs(lags) ** falloff))


def correlation_kernel(rho: tuple[float, float], falloff: tuple[float, float]) -> Array:
    """Separable correlation at every pair of `LAGS`."""
    return np.outer(*(axis_correlation(r, f, LAGS) for r, f in zip(rho, falloff, strict=True)))


def cosine_basis(side: int) -> Array:
    """The orthonormal DCT-II matrix, one frequency a row."""
    basis = np.cos(np.pi * np.outer(np.arange(side), np.arange(side) + 0.5) / side)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


def response(taps: Array) -> Array:
    """The frequency response of symmetric taps applied along both axes."""
    gain = np.cos(2 * np.pi * np.outer(LAGS / GRID, np.arange(len(taps)) - len(taps) // 2)) @ taps
    return np.outer(gain, gain)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Power at each frequency. Its mean is the variance."""

    power: Array

    @classmethod
    def from_covariance(cls, covariance: Array) -> Self:
        return cls(np.maximum(np.fft.fft2(covariance).real, MIN_POWER * covariance[0, 0]))

    def covariance(self) -> Array:
        return np.fft.ifft2(self.power).real

    def patch_covariance(self, side: int) -> Array:
        """The covariance matrix of a flattened square patch."""
        lag = np.subtract.outer(np.arange(side), np.arange(side))
        return np.asarray(self.covariance()[lag[:, None, :, None], lag[None, :, None, :]].reshape(side**2, side**2))

    def scaled(self, power_gain: Array) -> "Spectrum":
        return Spectrum(self.power * power_gain)

    def decimated(self, taps: Array) -> "Spectrum":
        """The noise left after filtering and keeping every second row and column."""
        near = np.arange(1 - GRID // 4, GRID // 4)
        covariance = np.zeros((GRID, GRID))
        covariance[np.ix_(near, near)] = self.scaled(response(taps) ** 2).covariance()[np.ix_(2 * near, 2 * near)]
        return Spectrum.from_covariance(covariance)
