"""A filter that weighs, in each window, a bank of autoregressive fields by their likelihood."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root
from fieldwise.models.doubly_stochastic.windows import Windows, cosine_powers
from fieldwise.models.spectrum import Spectrum, cosine_basis

# Real scenes change within a few pixels, and wider windows lose 0.1 dB or more.
SIDE, STEP = 8, 3
MULTIPLICITY = 2
# The correlation intervals along each axis, and the variances within a window in units of the noise's.
INTERVALS = (0.7, 2, 6, 20)
VARIANCES = 4.0 ** np.arange(-3, 5)
# Rows that are filtered at once, so that their windows stay in the processor's cache.
STRIP_VALUES = 2**16


def log_likelihoods(power: Array, totals: Array) -> Array:
    """Of windows' squared cosine coefficients, under each row of variances. The mean is free, and is left out."""
    forms = (-0.5 / totals).astype(np.float32)
    forms[:, 0] = 0
    logs = power.reshape(-1, power.shape[-1]) @ forms.T
    logs -= np.log(totals[:, 1:]).sum(axis=1, dtype=np.float32) / 2
    return np.asarray(logs.reshape(*power.shape[:-1], -1))


def posterior(logs: Array) -> Array:
    """Normalise along the last axis, in place."""
    logs -= logs.max(axis=-1, keepdims=True)
    odds = np.exp(np.maximum(logs, -30, out=logs), out=logs)
    odds /= (odds @ np.ones(odds.shape[-1], np.float32))[..., None]
    return odds


@dataclass(frozen=True, eq=False)
class LocalFilter:
    """Roots and variance are tracked window by window, and the mean is each window's own."""

    signals: Array
    noise: Array

    @classmethod
    def design(cls, noise: Spectrum) -> Self:
        basis = np.kron(cosine_basis(SIDE), cosine_basis(SIDE))
        noise_powers = np.sum(basis @ noise.patch_covariance(SIDE) * basis, axis=1)
        axes = [cosine_powers(Root.with_interval(interval, MULTIPLICITY), SIDE) for interval in INTERVALS]
        shapes = np.array([np.outer(down, across).ravel() for down in axes for across in axes])
        shapes *= noise_powers[1:].mean() / shapes[:, 1:].mean(axis=1, keepdims=True)
        return cls(np.multiply.outer(VARIANCES, shapes).reshape(-1, SIDE**2), noise_powers)

    def __call__(self, image: Array, origin: tuple[int, int], with_variance: bool) -> list[Array]:
        """The noise and, if asked, its error's variance."""
        height = max(STRIP_VALUES // image.shape[1], 12 * SIDE)
        strips = []
        for top in range(0, len(image), height):
            first = max(top - SIDE, 0)
            results = self._strip(image[first : top + height + SIDE], (origin[0] + first, origin[1]))
            strips.append([result[top - first :][:height] for result in results])
        return [np.vstack(parts) for parts in zip(*strips, strict=True)][: 1 + with_variance]

    def noise_shares(self, coefficients: Array) -> Array:
        """The share of each cosine coefficient that is noise, on average over the fields that may have made it."""
        totals = self.signals + self.noise
        shares = (self.noise / totals).astype(np.float32)
        shares[:, 0] = 0
        odds = posterior(log_likelihoods(np.square(coefficients), totals))
        return np.asarray(odds.reshape(-1, len(shares)) @ shares).reshape(coefficients.shape)

    def _strip(self, image: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        windows = Windows(SIDE, STEP, image.shape, origin)
        coefficients = windows.coefficients(image)
        removed = self.noise_shares(coefficients)
        variances = (1 - removed) @ (self.noise / SIDE**2).astype(np.float32)
        weights = 1 / variances
        return windows.blended(removed * coefficients, weights), windows.blended_levels(variances, weights)
