"""Small square blocks of one band, and the statistics that identification reads from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fieldwise.core.types import Array
from fieldwise.models.spectrum import cosine_basis

SIDE = 16
COSINES = cosine_basis(SIDE)
FREQUENCY = np.hypot(*np.indices((SIDE, SIDE)))
# Fewer blocks than this say nothing about noise.
MIN_BLOCKS = 4
# With fewer than this, blocks overlap and imperfect ones are used too.
AMPLE_BLOCKS = 32
# The valid share of a block that is asked for, in turn, until there are enough blocks.
VALID_SHARES = (1.0, 0.9, 0.6, 0.25)
# Where more neighbours than this are equal, a block is drawn or saturated, not measured.
MAX_TIES = 0.8
# The scatter of the log energy among blocks of pure noise, with room for correlation and heavy tails.
FLOOR_WIDTH = 0.2
# The floors that are tried, from the lowest energies to the median.
FLOORS = np.linspace(0, 1, 24)
# Clean photographs and optical scenes mostly stay under this floor share, and real speckle stays over it.
EVIDENT = 0.25
# If under this share of the blocks that change at all are that varied, the changes are the edges of a drawing.
MIN_VARIED = 0.2
# Noise alone seldom repeats an extreme, so a block with this share of its pixels there is clipped.
MAX_CLIPPED = 0.02
# An edge runs through a block whose slow variation, beside its fine detail, is this many times that of flat ones.
MAX_SLOW = 4


def cut(windows: Array) -> Array:
    """All blocks of one band's `(window, row, col)` sample, as `(block, row, col)`."""
    few = np.isfinite(windows).sum() < 2 * AMPLE_BLOCKS * SIDE**2
    step = SIDE // 2 if few else SIDE
    return sliding_window_view(windows, (SIDE, SIDE), axis=(1, 2))[:, ::step, ::step].reshape(-1, SIDE, SIDE)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks that may show noise. Missing pixels are NaN."""

    pixels: Array

    @classmethod
    def measurable(cls, windows: Array) -> Self | None:
        """The blocks of a band in which noise can be measured, or None if it is constant, drawn or tiny."""
        pixels = cut(windows)
        valid = np.isfinite(pixels).mean(axis=(1, 2))
        steps = np.diff(pixels, axis=2)
        changes, ties = (np.abs(steps) > 0).sum(axis=(1, 2)), (steps == 0).sum(axis=(1, 2))
        varied = changes > (1 - MAX_TIES) * (changes + ties)
        if varied.sum() < MIN_VARIED * np.count_nonzero(changes):
            return None
        most = min(AMPLE_BLOCKS, np.sum(varied & (valid >= VALID_SHARES[-1])) / 4)
        usable = next(u for u in (varied & (valid >= share) for share in VALID_SHARES) if u.sum() >= most)
        return cls(pixels[usable]) if usable.sum() >= MIN_BLOCKS else None

    def __len__(self) -> int:
        return len(self.pixels)

    def preferring(self, wanted: Array) -> "Blocks":
        """Only the wanted blocks, if they are enough."""
        enough = max(MIN_BLOCKS, min(AMPLE_BLOCKS, len(self) / 4))
        return Blocks(self.pixels[wanted]) if enough <= wanted.sum() < len(self) else self

    @cached_property
    def valid(self) -> Array:
        return np.isfinite(self.pixels)

    @cached_property
    def counts(self) -> Array:
        return np.asarray(self.valid.sum(axis=(1, 2)))

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.pixels.sum(axis=(1, 2), where=self.valid) / self.counts)

    @cached_property
    def residuals(self) -> Array:
        return np.where(self.valid, self.pixels - self.means[:, None, None], 0)

    @cached_property
    def power(self) -> Array:
        """Squared cosine coefficients, corrected as if missing pixels were scattered at random."""
        power = np.square(COSINES @ self.residuals @ COSINES.T)
        share = (self.counts / SIDE**2)[:, None, None]
        if share.min() < 1:
            power = (power - (1 - share) * power.mean(axis=(1, 2), keepdims=True)) / share**2
        return np.asarray(power)

    @cached_property
    def variances(self) -> Array:
        return np.asarray(np.square(self.residuals).sum(axis=(1, 2)) / self.counts)

    @cached_property
    def skews(self) -> Array:
        cubes = (np.square(self.residuals) * self.residuals).sum(axis=(1, 2)) / self.counts
        return np.asarray(cubes / self.variances**1.5)

    @cached_property
    def roughness(self) -> Array:
        """Power above the lowest frequencies, where a scene shows least, with each frequency counting alike."""
        if self.counts.mean() < 0.7 * SIDE**2:
            # With this much missing the spectrum is unsure, but steps between valid neighbours are not.
            steps = np.hstack([np.diff(self.pixels, axis=axis).reshape(len(self), -1) for axis in (1, 2)])
            return np.asarray(np.nanmean(np.square(steps), axis=1) + 1e-6 * self.variances)
        fine = self.power[:, FREQUENCY >= 4]
        typical = np.maximum((fine / self.variances[:, None]).mean(axis=0), 0)
        return np.asarray(np.maximum(fine @ (1 / (typical + 0.3 * typical.mean() + 1e-12)), 1e-6 * self.variances))

    def logarithm(self) -> "Blocks":
        """The log of blocks with a positive mean, if possible only of those without zeros."""
        blocks = self.preferring(~np.any(self.pixels <= 0, axis=(1, 2)))
        blocks = blocks.preferring(blocks.means > 0)
        floors = np.abs(blocks.residuals).mean(axis=(1, 2), keepdims=True) / 4
        return Blocks(np.log(np.where(blocks.pixels <= 0, floors, blocks.pixels)))

    def levelled(self) -> "Blocks":
        """Without the slope that all blocks share, if it is steep: no spectrum of a scene describes a ramp."""
        ramp = np.arange(SIDE) - (SIDE - 1) / 2
        down, across = (np.median(self.residuals.mean(axis=axis) @ ramp) / (ramp @ ramp) for axis in (2, 1))
        plane = np.add.outer(down * ramp, across * ramp)
        if plane.var() < 0.05 * np.median(self.variances):
            return self
        # A ramp without noise would leave nothing to measure.
        return rest if (rest := Blocks(self.pixels - plane)).variances.min() > 1e-9 * plane.var() else self

    def standardised(self, offset: float) -> "Blocks":
        """Residuals over the root of their mean count, whose variance is then the Poisson gain."""
        blocks = self.preferring(self.means > offset)
        level = np.maximum(blocks.means - offset, 1e-3 * np.sqrt(blocks.variances))
        return Blocks((blocks.pixels - blocks.means[:, None, None]) / np.sqrt(level)[:, None, None])

    def unclipped(self) -> "Blocks":
        """If possible, only blocks that do not pile up at either end of the range, where noise is cut off."""
        ends = (self.pixels == np.nanmin(self.pixels)) | (self.pixels == np.nanmax(self.pixels))
        return self.preferring(ends.mean(axis=(1, 2)) < MAX_CLIPPED)

    def without_edges(self) -> "Blocks":
        """If possible, only blocks whose slow variation is in the usual proportion to their fine detail."""
        slow = self.power[:, (FREQUENCY > 0) & (FREQUENCY < 3)].mean(axis=1) / self.roughness
        return self.preferring(slow < MAX_SLOW * np.quantile(slow, 0.15))

    @cached_property
    def flattest(self) -> "Blocks":
        """The blocks with least power at the lowest frequencies."""
        slow = self.power[:, FREQUENCY < 3].sum(axis=1)
        return Blocks(self.pixels[np.argsort(slow)[: max(MIN_BLOCKS, len(self) // 4, min(len(self) // 2, 64))]])

    @cached_property
    def detrended(self) -> "Blocks":
        """The same blocks without their slopes, which belong to the scene."""
        trend = COSINES.T @ ((COSINES @ self.residuals @ COSINES.T) * (FREQUENCY < 1.5)) @ COSINES
        return Blocks(self.pixels - trend)


def floor_share(energies: Array) -> float:
    """The share of blocks that lie together at the lowest energy, less twice the share that lie under it.

    Noise of one level lays a floor under the energies of all blocks; the energies of a clean scene spread widely.
    """
    logs = np.sort(np.log(energies))
    # The 2% quantile and the median. np.quantile alone would take longer than all the rest.
    lowest, median = np.interp(np.array([0.02, 0.5]) * (len(logs) - 1), np.arange(len(logs)), logs)
    floors = lowest + (median - lowest) * FLOORS
    distances = (logs - floors[:, None]) / FLOOR_WIDTH
    return float(np.max(np.exp(-0.5 * np.minimum(distances**2, 50)).mean(axis=1) - 2 * (distances < -3).mean(axis=1)))
