"""Overlapping square windows, in each of which a field is nearly stationary and its cosines nearly independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root
from fieldwise.models.spectrum import cosine_basis

# A window knows its centre best, so a Kaiser taper of this shape weighs its estimate.
TAPER_SHAPE = 3.0


def cosine_powers(root: Root, side: int) -> Array:
    """The variance of each cosine coefficient of `side` pixels."""
    cosines = cosine_basis(side)
    return np.asarray(np.maximum(np.sum(cosines @ root.matrix(side) * cosines, axis=1), 1e-14))


@dataclass(frozen=True)
class Windows:
    """Every window on a lattice of `step` that touches an image. `origin` anchors the lattice to a larger scene."""

    side: int
    step: int
    shape: tuple[int, ...]
    origin: tuple[int, int] = (0, 0)

    @cached_property
    def margins(self) -> list[tuple[int, int]]:
        before = [self.side - 1 - (self.side - 1 - start) % self.step for start in self.origin]
        pairs = zip(before, self.shape, strict=True)
        return [(margin, self.side - 1 - (margin + length - 1) % self.step) for margin, length in pairs]

    @property
    def centres(self) -> list[Array]:
        """The row of each row of windows, and the column of each column."""
        pairs = zip(self.margins, self.shape, strict=True)
        return [np.arange(-before, length, self.step) + (self.side - 1) / 2 for (before, _), length in pairs]

    def coefficients(self, image: Array) -> Array:
        """`(window row, window column, cosine)`, with the image continued by its mirror images."""
        cosines = cosine_basis(self.side).astype(np.float32)
        padded = np.pad(image.astype(np.float32, copy=False), self.margins, "symmetric")
        across = np.ascontiguousarray(sliding_window_view(padded, self.side, axis=1)[:, :: self.step]) @ cosines.T
        strips = sliding_window_view(across.reshape(len(padded), -1), self.side, axis=0)[:: self.step]
        both = (cosines @ strips.mT).reshape(len(strips), self.side, -1, self.side)
        return both.swapaxes(1, 2).reshape(len(strips), -1, self.side**2)

    def blended(self, coefficients: Array, weights: Array) -> Array:
        """The weighted mean, at each pixel, of the windows that these coefficients describe."""
        rows, cols = weights.shape
        weighted = (coefficients * weights[..., None]).reshape(rows, cols, self.side, self.side)
        return self._summed(weighted, cosine_basis(self.side).T) / self._spread(weights)

    def blended_levels(self, levels: Array, weights: Array) -> Array:
        """Likewise for one number a window."""
        return self._spread(levels * weights) / self._spread(weights)

    def _spread(self, levels: Array) -> Array:
        return self._summed(levels[..., None, None], np.ones((self.side, 1)))

    def _summed(self, coefficients: Array, basis: Array) -> Array:
        basis = (np.kaiser(self.side, TAPER_SHAPE)[:, None] * basis).astype(np.float32)
        rows, cols, count, _ = coefficients.shape
        down = self._overlapped(basis @ coefficients.swapaxes(1, 2).reshape(rows, count, -1), 0)
        return self._overlapped(basis @ down.reshape(-1, cols, count).transpose(1, 2, 0).copy(), 1).T

    def _overlapped(self, pieces: Array, axis: int) -> Array:
        """Add up `(window, place in it, any)` along one axis, and cut off the margins."""
        total = np.zeros((self.step * (len(pieces) - 1) + self.side, pieces.shape[2]), np.float32)
        for place in range(self.side):
            total[place :: self.step][: len(pieces)] += pieces[:, place]
        return total[self.margins[axis][0] :][: self.shape[axis]]


def stack_coefficients(windows: Windows, stack: Array) -> Array:
    """`(window row, window column, cosine)` for windows that span all of any axes before the rows and columns."""
    layers = fft.dctn(stack, axes=range(stack.ndim - 2), norm="ortho").reshape(-1, *stack.shape[-2:])
    return np.concatenate([windows.coefficients(layer) for layer in layers], axis=-1)


def stack_blended(windows: Windows, coefficients: Array, shape: tuple[int, ...]) -> Array:
    """The inverse, with all windows weighed alike."""
    even, layers = np.ones(coefficients.shape[:2], np.float32), coefficients.shape[2] // windows.side**2
    stack = np.reshape([windows.blended(layer, even) for layer in np.split(coefficients, layers, axis=-1)], shape)
    return np.asarray(fft.idctn(stack, axes=range(stack.ndim - 2), norm="ortho"))
