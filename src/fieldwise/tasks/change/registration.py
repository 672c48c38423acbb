"""Two dates are never quite aligned, nor equally sharp, and so differ along every edge that they share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage

from fieldwise.core.types import Array
from fieldwise.tasks.change.background import WIDTH, Picked, averaged, centre_and_spread

# What is left of the shift, in pixels, once its mean is taken out: relief and resampling differ from place to place.
JITTER, MAX_JITTER = 0.15, 1.0
# Rounds of reweighting that take the changed pixels out of the fit.
ROUNDS = 8
# Values enough to fix four weights, whatever the number of bands.
MAX_VALUES = 2**17
# Shifts of up to this many whole pixels are found, if they match the edges better by this many standard deviations.
MAX_SHIFT, SIGNIFICANCE = 8, 6


def whole_shift(levels: Array) -> tuple[int, int]:
    """How far the second date lies down and to the right of the first, in a `(date, window, row, col)` sample."""
    detail = np.nan_to_num(averaged(levels, 1) - averaged(levels, 2 * WIDTH))
    spectra = fft.rfft2(detail / (detail.std(axis=(2, 3), keepdims=True) + 1e-9))
    matches, lags = fft.irfft2(np.sum(spectra[1] * spectra[0].conj(), axis=0)), np.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    overlap = levels.shape[-1] - np.abs(lags)
    best = np.argmax(matches[lags[:, None], lags] / np.outer(overlap, overlap))
    row, col = lags[list(divmod(best, len(lags)))].tolist()
    clear = matches[row, col] - matches[0, 0] > SIGNIFICANCE * 1.48 * np.median(np.abs(matches))
    return (row, col) if clear else (0, 0)


def aligned(pair: Array, shift: tuple[int, int]) -> Array:
    """With the second date moved back by the shift, and missing where it then has no pixels."""
    if not any(shift):
        return pair
    steps = (0,) * (pair.ndim - 3) + (-shift[0], -shift[1])
    return np.stack([pair[0], ndimage.shift(pair[1], steps, order=0, cval=np.nan) + 0 * pair[1]])


@dataclass(frozen=True, eq=False)
class Registration:
    weights: Array
    """Of the slopes down and across, which a shift adds, and of the curvatures, which a blur adds."""
    spreads: Array
    """Those of each band's difference on unchanged ground."""

    @classmethod
    def fit(cls, difference: Array, levels: Array, picked: Picked) -> Self:
        """By least absolute deviations, on the pixels that are `picked` from `(band, window, row, col)` images."""
        seen, terms = picked(difference).astype(float), np.array([picked(term) for term in _terms(levels)], float)
        # An even stride would keep to the same pixels of every band.
        thinned = np.s_[:: seen.size // MAX_VALUES | 1]
        design, target = np.ascontiguousarray(terms.reshape(len(terms), -1)[:, thinned]), seen.ravel()[thinned]
        weights = np.zeros(len(terms))
        for _ in range(ROUNDS):
            trusted = design / (np.abs(target - weights @ design) + 1e-3)
            weights = np.linalg.lstsq(trusted @ design.T, trusted @ target, rcond=1e-9)[0]
        spreads = [centre_and_spread(band)[1] for band in seen - np.tensordot(weights, terms, 1)]
        return cls(weights.astype(np.float32), np.maximum(spreads, 1e-3, dtype=np.float32))

    def corrected(self, difference: Array, levels: Array) -> Array:
        """The difference without the mean shift and blur, and discounted where both dates have an edge."""
        difference = difference - sum(weight * term for weight, term in zip(self.weights, _terms(levels), strict=True))
        shared = np.min(np.square(_slope(levels, -2)) + np.square(_slope(levels, -1)), axis=0)
        edges, sizes = (np.tensordot(self.spreads**-2, squares, 1) / len(shared) for squares in (shared, difference**2))
        # One factor for all bands keeps the direction of the change. It spares what no shift can explain.
        factor = np.maximum(1 / np.sqrt(1 + JITTER**2 * edges), 1 - MAX_JITTER * np.sqrt(edges / (sizes + 1e-6)))
        return np.asarray(difference * factor)


def _terms(levels: Array) -> list[Array]:
    mean = levels.mean(axis=0)
    slopes = [_slope(mean, axis) for axis in (-2, -1)]
    return [*slopes, _slope(slopes[0], -2), _slope(slopes[1], -1)]


def _slope(image: Array, axis: int) -> Array:
    slope = np.gradient(image, axis=axis) if image.shape[axis] > 1 else np.zeros_like(image)
    slope[np.isnan(slope)] = 0
    return np.asarray(slope)
