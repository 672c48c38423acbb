"""A Gaussian model across dates: a few factors that a pixel's dates share, plus a remainder for each date."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import masks
from fieldwise.core.types import Array

MAX_FACTORS = 24
ROUNDS = 15
# No layer's remainder is under this share of its variance, so that a repeated date is not counted twice.
MIN_REMAINDER = 0.01
# The remainders of a pixel are heavy-tailed together, like Student's t of this many degrees of freedom.
FREEDOM = 6.0
# Pixels that are worked on at once.
BATCH = 2**12


@dataclass(frozen=True, eq=False)
class FactorModel:
    """x = mean + scale (loadings z + e), for standard normal z and e. Values are `(pixel, layer)`, NaN if missing."""

    mean: Array
    scale: Array
    loadings: Array

    @classmethod
    def fit(cls, values: Array) -> Self:
        """By stochastic expectation-maximisation: draw what is missing, then fit the factors to the whole."""
        known, rng = np.isfinite(values), np.random.default_rng(0)
        mean, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        spread = np.maximum(spread, 1e-6 * np.abs(mean) + 1e-30)
        count = min(MAX_FACTORS, values.shape[1] // 2)
        # Each pixel's usual standing among the others is the first guess.
        standard = np.where(known, (values - mean) / spread, 0)
        usual = standard.sum(axis=1, keepdims=True) / (1 + known.sum(axis=1, keepdims=True))
        whole = np.where(known, values, mean + spread * (0.7 * usual + 0.7 * rng.standard_normal(values.shape)))
        model = cls(mean, spread / 2, rng.standard_normal((len(mean), count)))
        for done in range(ROUNDS if count else 0):
            if done and not known.all():
                whole = np.where(known, values, model._draw(values, rng))
            model = model._refitted(whole, spread * MIN_REMAINDER**0.5)
        return model if count else cls(mean, spread, model.loadings)

    def _refitted(self, whole: Array, least: Array) -> Self:
        """The loadings follow the leading eigenvectors at this scale, which subspace iteration tracks."""
        mean = whole.mean(axis=0)
        white, axes = ((whole - mean) / self.scale).astype(np.float32), self.loadings.astype(np.float32)
        for _ in range(2):
            axes = np.linalg.qr(white.T @ (white @ axes))[0]
        scores = white @ axes
        strengths, turn = np.linalg.eigh(np.matmul(scores.T, scores, dtype=float) / len(white))
        loadings = axes @ turn * np.sqrt(np.maximum(strengths - 1, 1e-3))
        remainder = np.square(white).mean(axis=0, dtype=float) - np.square(loadings).sum(axis=1)
        scale = np.maximum(self.scale * np.sqrt(np.maximum(remainder, 0.25)), least)
        return type(self)(mean, scale, loadings * (self.scale / scale)[:, None])

    def _draw(self, values: Array, rng: np.random.Generator) -> Array:
        drawn = rng.standard_normal((len(values), len(self.mean)), np.float32)
        for pixels, _, factors, covariances, pattern in self._posteriors(values):
            roots = np.linalg.cholesky(covariances).astype(np.float32)[pattern]
            factors = factors + (roots @ rng.standard_normal((*factors.shape, 1), np.float32))[..., 0]
            drawn[pixels] += factors @ self.loadings.T
        return np.asarray(self.mean + self.scale * drawn)

    def predict(self, values: Array) -> tuple[Array, Array]:
        """The mean and variance of each layer, given the pixel's other layers that are known."""
        mean, variance = np.empty(values.shape), np.empty(values.shape, np.float32)
        for pixels, white, factors, covariances, pattern in self._posteriors(values):
            known, fitted = np.isfinite(values[pixels]), factors @ self.loadings.T
            leverage = np.sum(self.loadings @ covariances * self.loadings, axis=-1)[pattern]
            spread = np.where(known, 1 / np.maximum(1 - leverage, 1e-9), 1 + leverage)
            misses = (white - fitted) * known
            # A pixel that the model has explained badly on other dates is less sure on this one.
            inflation = (FREEDOM + np.sum(misses * white, axis=1)) / (FREEDOM + known.sum(axis=1))
            mean[pixels] = np.where(known, white - misses * spread, fitted)
            variance[pixels] = spread * inflation[:, None]
        return self.mean + self.scale * mean, np.square(self.scale) * variance

    def _posteriors(self, values: Array) -> Iterator[tuple[slice, Array, Array, Array, Array]]:
        """Batches of pixels: their whitened values, their factors' means, and a covariance for each pattern of gaps."""
        layers, count = self.loadings.shape
        products = (self.loadings[:, :, None] * self.loadings[:, None]).reshape(layers, -1)
        for first in range(0, len(values), BATCH):
            pixels = slice(first, first + BATCH)
            known = np.isfinite(values[pixels])
            distinct, _, pattern = masks.patterns(known)
            covariances = np.linalg.inv((distinct @ products).reshape(len(distinct), count, count) + np.eye(count))
            white = np.where(known, (values[pixels] - self.mean) / self.scale, 0)
            factors = np.einsum("pij,pj->pi", covariances[pattern], white @ self.loadings)
            yield pixels, white, factors, covariances, pattern
