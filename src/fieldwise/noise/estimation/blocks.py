"""Small square blocks of one band, and the statistics that identification reads from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fieldwise.core.types import Array
from fieldwise.models.spectrum import cosine_basis

SIDE = 16
COSINES = cosine_basis(SIDE).astype(np.float32)
# A block's cosine frequencies are pooled in five intervals along each axis. The first cell is its mean.
INTERVAL = np.searchsorted([1, 3, 6, 10], np.arange(SIDE), "right")
CELLS = np.equal.outer(np.add.outer(5 * INTERVAL, INTERVAL).ravel(), np.arange(25)).astype(np.float32)
CELL_SIZES = CELLS.sum(axis=0)
# The cells above the lowest frequencies, in which a scene shows least.
DETAIL = np.add.outer(np.arange(5), np.arange(5)).ravel() >= 4
# Means of the cells in four rings, by their greater frequency.
RINGS = np.equal.outer(np.maximum.outer(np.arange(5), np.arange(5)).ravel(), np.arange(1, 5)) * CELL_SIZES[:, None]
RINGS /= RINGS.sum(axis=0)
# Blocks overlap until there are about this many.
AMPLE_BLOCKS = 32
MIN_VALID = 0.25


@dataclass(frozen=True, eq=False)
class Blocks:
    """`(block, row, col)` pixels, NaN where missing, and what their storage shows."""

    pixels: Array
    storage: Array
    """Each block's shares of pixels that equal their neighbour, and that lie at either end of the band's range."""
    step: float
    """The quantisation step: the least difference between two values."""

    places: Array
    """Each block's window in the sample, and its row and column of blocks in that."""
    overlap: int
    """How many blocks cover a pixel."""

    @classmethod
    def cut(cls, sample: Array) -> list[Self]:
        """Each band's blocks, at the same places of a `(band, window, row, col)` sample."""
        known = np.asarray(np.isfinite(sample).any(axis=0))
        rows, cols = (max(SIDE, 1 + np.flatnonzero(known.any(axis=(0, axis))).max(initial=0)) for axis in (2, 1))
        total = np.count_nonzero(known)
        stride = next((stride for stride in (SIDE, SIDE // 2) if total >= AMPLE_BLOCKS * stride**2), SIDE // 4)

        def blocks(windows: Array) -> Array:
            return sliding_window_view(windows[:, :rows, :cols], (SIDE, SIDE), axis=(1, 2))[:, ::stride, ::stride]

        counts = np.count_nonzero(blocks(known), axis=(3, 4))
        kept = np.nonzero(counts >= min(MIN_VALID * SIDE**2, counts.max()))
        bands = (blocks(band)[kept] for band in sample)
        return [cls(pixels, *_storage(pixels), np.transpose(kept), (SIDE // stride) ** 2) for pixels in bands]

    def holding(self, pixels: Array, step: float = 0) -> Self:
        """The same blocks, after a transform of their values."""
        return replace(self, pixels=pixels, step=step)

    def over_root_of_mean(self, shift: float) -> Self:
        """Residuals over the root of their mean count, whose variance is then the Poisson gain."""
        counts = self.means + shift
        roots = np.sqrt(np.where(counts > 0, counts, np.nan))
        return self.holding((self.pixels - self.means[:, None, None]) / roots[:, None, None])

    def logarithm(self, shift: float = 0) -> Self:
        """What is not above zero becomes missing."""
        values = self.pixels + shift
        return self.holding(np.log(values, where=values > 0, out=np.full(values.shape, np.nan)))

    def between(self, windows: int) -> Self:
        """The differences from the blocks so many windows later, which show the same ground on the next date."""
        keys = self.places @ (SIDE**2, SIDE, 1)
        _, first, second = np.intersect1d(keys + windows * SIDE**2, keys, return_indices=True)
        return self.only(first).holding((self.pixels[second] - self.pixels[first]) / 2**0.5) if len(first) else self

    def only(self, chosen: Array) -> Self:
        return replace(self, pixels=self.pixels[chosen], storage=self.storage[chosen], places=self.places[chosen])

    @cached_property
    def valid(self) -> Array:
        return np.isfinite(self.pixels)

    @cached_property
    def counts(self) -> Array:
        return np.asarray(np.count_nonzero(self.valid, axis=(1, 2)))

    @cached_property
    def _centred(self) -> tuple[Array, Array]:
        pixels = self.pixels if self.valid.all() else np.where(self.valid, self.pixels, 0)
        means = pixels.sum(axis=(1, 2)) / np.maximum(self.counts, 1)
        residuals = pixels - means[:, None, None]
        return means, residuals if pixels is self.pixels else residuals * self.valid

    @property
    def means(self) -> Array:
        return self._centred[0]

    @property
    def residuals(self) -> Array:
        """The pixels less their block's mean, and zero where missing."""
        return self._centred[1]

    @cached_property
    def variances(self) -> Array:
        return np.asarray(np.einsum("brc,brc->b", self.residuals, self.residuals) / np.maximum(self.counts, 1))

    @cached_property
    def usable(self) -> Array:
        """Which blocks have enough pixels, and vary by more than the rounding of their mean."""
        return np.asarray((self.counts >= MIN_VALID * SIDE**2) & (np.sqrt(self.variances) > 1e-14 * np.abs(self.means)))

    @cached_property
    def measurable(self) -> bool:
        return bool(self.counts[self.usable].sum() >= 2 * SIDE**2)

    @cached_property
    def standard(self) -> Array:
        """The residuals with unit variance, which single precision can hold."""
        scales = self.usable / np.sqrt(self.variances + 1e-300)
        return np.multiply(self.residuals, scales[:, None, None], out=np.empty(self.pixels.shape, np.float32))

    @cached_property
    def cosines(self) -> Array:
        """Their cosine transform, as `(block, frequency)`."""
        across = (self.standard.reshape(-1, SIDE) @ COSINES.T).reshape(self.standard.shape)
        return np.asarray(COSINES @ across).reshape(-1, SIDE**2)

    @cached_property
    def _cell_power(self) -> Array:
        return np.asarray(np.square(self.cosines) @ (CELLS / CELL_SIZES) + 1e-12)

    @cached_property
    def log_power(self) -> Array:
        """The log of the mean power in each cell. For white noise, that power is the variance."""
        return np.asarray(
            np.log(self._cell_power) + np.log(self.variances * SIDE**2 / np.maximum(self.counts, 1) + 1e-300)[:, None]
        )

    @cached_property
    def log_detail(self) -> Array:
        return np.asarray(self.log_power[:, DETAIL].mean(axis=1))

    @cached_property
    def reference(self) -> float:
        """The `log_detail` of a flat block. The networks see powers relative to it, and so no units."""
        return low(self.log_detail[self.usable]) if self.usable.any() else 0

    @cached_property
    def moments(self) -> Array:
        """The skewness and the log kurtosis, of the pixels and then of their Laplacian, as `(block, 4)`."""
        line, columns = self.standard.reshape(len(self.pixels), -1), []
        laplacian = np.zeros_like(line)
        inner = np.s_[:, SIDE:-SIDE]
        around = (
            line[:, : -2 * SIDE] + line[:, 2 * SIDE :] + line[:, SIDE - 1 : -SIDE - 1] + line[:, SIDE + 1 : 1 - SIDE]
        )
        laplacian[inner] = (4 * line[inner] - around) * (np.arange(SIDE, SIDE**2 - SIDE) % SIDE % (SIDE - 1) > 0)
        for values, counts in ((line, self.counts), (laplacian, self.counts * (1 - 2 / SIDE) ** 2)):
            squares = np.square(values)
            second, third, fourth = (
                np.einsum("bp,bp->b", *pair) / (counts + 1e-9)
                for pair in ((values, values), (squares, values), (squares, squares))
            )
            second += 1e-12
            columns += [np.arcsinh(third / second**1.5), np.log(fourth / second**2 / 3 + 0.01)]
        return np.stack(columns, axis=1)

    @cached_property
    def shape(self) -> Array:
        """What tells noise from structure, whatever its level: moments, spectral peaks, and signs of storage."""
        evenness = np.abs(self.cosines) @ (CELLS / CELL_SIZES) / np.sqrt(self._cell_power)
        peaks = 0.8 - evenness @ (CELL_SIZES * DETAIL) / (CELL_SIZES @ DETAIL)
        missing = 1 - self.counts / SIDE**2
        return np.column_stack([2 * self.moments, 10 * peaks, 2 * np.sqrt(self.storage), 2 * np.sqrt(missing)])

    @property
    def summary(self) -> list[float]:
        """For the whole band: how many blocks there are, how many are constant, and how coarsely they are stored."""
        count = int(np.count_nonzero(self.usable))
        constant = 1 - count / np.count_nonzero(self.counts >= MIN_VALID * SIDE**2)
        coarseness = np.clip(np.log(self.step + 1e-300) - self.reference / 2, -4, 4)
        return [np.log(min(count, 256)) - 4, 2 * constant**0.5, coarseness / 2]


def _storage(pixels: Array) -> tuple[Array, float]:
    flat = pixels.reshape(len(pixels), -1)
    ends = (flat == np.fmin.reduce(flat, axis=None)) | (flat == np.fmax.reduce(flat, axis=None))
    shares = np.stack([np.count_nonzero(marks, axis=1) for marks in (flat[:, 1:] == flat[:, :-1], ends)], 1) / SIDE**2
    steps = np.diff(np.sort(flat.ravel()[:: flat.size // 2048 | 1]))
    return shares, float(steps[steps > 0].min()) if np.any(steps > 0) else 0


def low(values: Array) -> float:
    """The lowest sextile. np.quantile takes ten times as long."""
    return float(np.partition(values, len(values) // 6)[len(values) // 6])


def squashed(logs: Array) -> Array:
    """Log ratios as a network's input: linear near zero, and bounded in effect."""
    return np.asarray(2 * np.arcsinh(np.clip(logs, -12, 24) / 3))
