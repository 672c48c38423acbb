"""What the bands of an image say about each other's noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldwise.core.types import Array, Kind
from fieldwise.noise.estimation import spectrum
from fieldwise.noise.estimation.blocks import SIDE, Blocks

# All but the lowest frequencies of a block. Those choose the flat blocks, and so bias nothing.
MEASURED = (np.indices((SIDE, SIDE)).max(axis=0) >= 3).ravel()
# The scene alone correlates the detail of noisy bands by less than this.
MIN_CORRELATION = 0.2
NEAR_COPY = 0.9
# Up to this many bands may share additive noise, as a colour camera's do. What more of them share is scene.
MAX_COLOURS = 4
# Correlated noise has about this many pixels to an independent value.
GRAIN = 4
# A band that earlier ones predict to within this share of its detail was computed from them.
DERIVED = 1e-6


@dataclass(frozen=True, eq=False)
class Sources:
    """The noise of the bands, as a mixture of independent fields of unit variance."""

    mixing: Array
    """`(band, source)`."""
    lags: Array
    """Each source's correlations, as `(source, lag, axis)`."""
    band_correlation: Array
    shared: bool = False

    @classmethod
    def of(cls, weights: Array, levels: list[spectrum.Level], shared: bool = False) -> Self:
        mixing = weights * np.sqrt([level.variance for level in levels])
        sources = cls(mixing, np.array([level.lags for level in levels]), np.eye(len(mixing)))
        correlation = np.clip(sources.unit_mixing @ sources.unit_mixing.T, -1, 1)
        np.fill_diagonal(correlation, 1)
        if np.abs(correlation - np.eye(len(mixing))).max() < MIN_CORRELATION:
            return sources
        return replace(sources, band_correlation=correlation, shared=shared)

    @property
    def variances(self) -> Array:
        return np.asarray(np.square(self.mixing).sum(axis=1))

    @property
    def unit_mixing(self) -> Array:
        return np.asarray(self.mixing / np.sqrt(self.variances + 1e-300)[:, None])

    @property
    def band_lags(self) -> Array:
        return np.tensordot(np.square(self.unit_mixing), self.lags, 1)


def measure(bands: list[Blocks], kind: Kind, correlation: Array | tuple[float, float] | None) -> Sources:
    """The noise that adds to these bands. `correlation` is each one's, if it is known."""
    known = [None] * len(bands) if correlation is None else list(np.asarray(correlation))
    identity, present = np.eye(len(bands)), sum(blocks.measurable for blocks in bands)
    detail = SharedDetail.of(bands)
    agreement = np.where(np.abs(detail.correlation) < detail.least_correlation, 0, detail.correlation)
    np.fill_diagonal(agreement, 1)
    if kind == "speckle" or np.array_equal(agreement, identity):
        levels = [spectrum.measure(blocks, kind, each) for blocks, each in zip(bands, known, strict=True)]
        return replace(Sources.of(identity, levels), band_correlation=agreement)
    if kind == "gaussian" and present == len(detail.measured) == len(bands) <= MAX_COLOURS and correlation is None:
        axes = detail.principal_axes()
        turned = mixed(bands, axes)
        levels = [spectrum.measure(b, kind, None, turned[:n] + turned[n + 1 :], n == 0) for n, b in enumerate(turned)]
        return Sources.of(axes.T, levels, shared=True)
    measured, (residuals, weights) = detail.measured, detail.regression()
    own = mixed([bands[n] for n in measured], residuals)
    return Sources.of(weights, [spectrum.measure(b, kind, known[n]) for n, b in zip(measured, own, strict=True)])


@dataclass(frozen=True, eq=False)
class SharedDetail:
    """The covariance between bands of the detail in the flatter half of the blocks."""

    covariance: Array
    count: float
    """About how many independent values it was measured on."""

    @classmethod
    def of(cls, bands: Sequence[Blocks]) -> Self:
        if sum(blocks.measurable for blocks in bands) < 2:
            return cls(np.eye(len(bands)), 0)
        usable = np.array([blocks.usable for blocks in bands])
        slow = np.array([blocks.log_power[:, [1, 5, 6]].mean(axis=1) - blocks.reference for blocks in bands])
        votes = usable.sum(axis=0)
        busy = np.where(votes > votes.max() / 2, (slow * usable).sum(axis=0) / np.maximum(votes, 1), np.inf)
        flat = np.argsort(busy, kind="stable")[: max(np.isfinite(busy).sum() // 2, 1)]
        stds = np.array([np.sqrt(blocks.variances[flat]) for blocks in bands])
        # Every block counts alike, so that one bright edge cannot set the axes.
        stds /= np.sqrt(np.square(stds / (np.median(stds, axis=1, keepdims=True) + stds.mean() * 1e-30)).mean(axis=0))
        details = np.array([blocks.cosines[flat][:, MEASURED] for blocks in bands]) * stds[..., None]
        details = details.reshape(len(bands), -1)
        return cls(details @ details.T / details.shape[1], details.shape[1] / bands[0].overlap / GRAIN)

    @property
    def scales(self) -> Array:
        return np.asarray(np.sqrt(self.covariance.diagonal()) + 1e-150)

    @property
    def correlation(self) -> Array:
        return np.asarray(np.clip(self.covariance / self.scales / self.scales[:, None], -1, 1))

    @property
    def least_correlation(self) -> float:
        """Anything less may be chance, or the scene. Without `ample` values, only near copies can be told."""
        return float(np.clip(3 / self.count**0.5, MIN_CORRELATION, NEAR_COPY)) if self.ample else NEAR_COPY

    @property
    def ample(self) -> bool:
        """Whether there are enough values for so many bands."""
        return self.count >= 4 * len(self.covariance)

    @cached_property
    def measured(self) -> Array:
        """The bands that were not derived from others, as copies and sums are."""
        every = np.arange(len(self.covariance))
        if self.count < len(every):
            return every
        return every[
            np.linalg.cholesky(self.correlation + DERIVED / 100 * np.eye(len(every))).diagonal() ** 2 > DERIVED
        ]

    def own_shares(self) -> Array:
        """The share of each band's detail that the others cannot predict, or NaN if that says nothing."""
        shares, measured = np.full(len(self.covariance), np.nan), self.measured
        if self.ample and len(measured) > 1:
            shares[measured] = 1 / np.linalg.inv(self.correlation[np.ix_(measured, measured)]).diagonal()
        return shares

    def principal_axes(self) -> Array:
        """As rows, the strongest first. In a colour picture they are brightness and two colour differences."""
        return np.asarray(np.linalg.eigh(self.covariance)[1].T[::-1])

    def regression(self) -> tuple[Array, Array]:
        """Noise is what other bands cannot predict.

        Returns the matrix that takes from each `measured` band its prediction by the rest, scaled to keep the level
        of its noise, and every band as a combination of those bands.
        """
        measured, identity = self.measured, np.eye(len(self.covariance))
        if not self.ample:
            return np.eye(len(measured)), identity[:, measured]
        correlation = self.correlation + DERIVED / 100 * identity
        precision, scales = np.linalg.inv(correlation[np.ix_(measured, measured)]), self.scales[measured]
        partial = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        # The prediction brings the other bands' noise with it.
        residuals = precision / (precision.diagonal() * np.linalg.norm(partial, axis=1))[:, None]
        weights = self.scales[:, None] * (correlation[:, measured] @ precision) / scales
        weights[measured] = np.eye(len(measured))
        return scales[:, None] * residuals / scales, weights


def mixed(bands: Sequence[Blocks], matrix: Array) -> list[Blocks]:
    """Blocks of the mixtures of bands that the rows of a square matrix give. Each keeps its own band's gaps."""
    mixtures = np.tensordot(matrix, np.array([blocks.residuals for blocks in bands]), 1)
    return [
        blocks.holding(pixels if blocks.valid.all() else np.where(blocks.valid, pixels, np.nan), blocks.step)
        for blocks, pixels in zip(bands, mixtures, strict=True)
    ]
