"""The white top-hat transform: how far each pixel stands out from an uneven background."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.core import masks
from fieldwise.core.types import Array
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.shapes import Shapes

# The background and its clutter are measured in squares of this side.
BLOCK = 16
# Thresholds lie this share of the noise apart near the background, and this share of their height apart far above it.
NOISE_STEP, RELATIVE_STEP = 0.5, 0.04
# The skew is taken about the mean of a square this many blocks wide, which holds several objects.
SKEW_BLOCKS = 9
# An opening leaves this share of the blocks' noise variance. Under this many times the usual, it is taken to be even.
OPENED_SHARE, UNEVEN = 0.85, 2.0
# Ground that is clipped or filled has no noise to measure, but faint steps on it are no objects.
MIN_NOISE = 0.04
# A solid black that covers more of the image than this is the background itself.
MAX_COLLAR = 0.4


@dataclass(frozen=True, eq=False)
class TopHat:
    """Heights are in units of the smoothed noise. The three images have a border of one unknown pixel."""

    plain: Array
    known: Array
    height: Array
    background: Array
    """One value a block, as are the next two."""
    noise: Array
    """Its variance, over the usual one."""
    clutter: Array
    """The standard deviation of the background's texture, beyond that of the noise."""

    @classmethod
    def of(cls, plain: Array, brightness: Brightness, largest: int) -> Self:
        """The background is a morphological opening, which removes everything up to `largest` pixels across."""
        known, side = np.isfinite(plain), _window(largest)
        image = brightness.smoothed(plain, known)
        means = _block_means(image, known)
        background, noise = _opened(means, side), _noise(plain, brightness, side)
        height = image - _enlarged(background, image.shape)
        clutter = _clutter(height, known, noise, brightness, side)
        return cls(np.pad(plain, 1), np.pad(known, 1), np.pad(height, 1, "edge"), background, noise, clutter)

    def between(self, objects: Array, brightness: Brightness, largest: int) -> Self:
        """With the clutter measured only between these objects, since a crowd leaves no block without one."""
        free = (self.known & ~masks.dilated(objects, 5))[1:-1, 1:-1]
        clutter = _clutter(self.height[1:-1, 1:-1], free, self.noise, brightness, _window(largest))
        return replace(self, clutter=np.minimum(clutter, self.clutter)) if free.any() else self

    @property
    def levels(self) -> Array:
        """The highest threshold that each pixel passes, and 0 for the background."""
        height = self.height
        if self.noise.min() < 1:
            inside = _enlarged(np.sqrt(np.minimum(self.noise, 1)), height[1:-1, 1:-1].shape)
            height = height / np.pad(inside, 1, "edge")
        levels = np.arcsinh(height * np.float32(RELATIVE_STEP / NOISE_STEP)) * np.float32(1 / RELATIVE_STEP)
        return np.asarray(levels * ((height > 1) & self.known), np.uint16)

    def noise_scale(self, shapes: Shapes) -> Array | float:
        """The noise at these shapes over the usual, where it is less. Thresholds are as much finer there."""
        return between_blocks(np.sqrt(np.minimum(self.noise, 1)), shapes.centre) if self.noise.min() < 1 else 1.0


def threshold_of(level: Array) -> Array:
    """The least height that has this level, under the usual noise."""
    return np.asarray(np.sinh(level.astype(float) * RELATIVE_STEP) * NOISE_STEP / RELATIVE_STEP)


def between_blocks(blocks: Array, places: tuple[Array, Array]) -> Array:
    """The blocks' values at rows and columns of the bordered images."""
    return np.asarray(ndimage.map_coordinates(blocks, (np.array(places) - 0.5) / BLOCK - 0.5, order=1, mode="nearest"))


def skew(plain: Array, brightness: Brightness) -> float:
    """Positive if what departs from the local mean is mostly above it. A quarter of the pixels is enough to tell."""
    known = np.isfinite(plain := plain[::2, ::2].copy())
    # The black collar of a warped or scanned image would outweigh any object.
    if (black := masks.solid(plain == plain.min(where=known, initial=np.inf))).mean() < MAX_COLLAR:
        known &= ~masks.dilated(black, 5) if black.any() else True
    image = brightness.smoothed(plain, known)
    means = _block_means(image, known)
    middle = ndimage.uniform_filter(_bridged(means, ~np.isnan(means)), SKEW_BLOCKS)
    departures = (image - _enlarged(middle, image.shape))[known].astype(float)
    return float(np.square(departures) @ departures)


def _clutter(height: Array, known: Array, noise: Array, brightness: Brightness, side: int) -> Array:
    variances = _block_means(np.square(height), known) - np.square(_block_means(height, known))
    texture = _bridged(variances - (noise if brightness.noise.level else 1), ~np.isnan(variances))
    return np.asarray(np.sqrt(np.maximum(ndimage.median_filter(texture, side), 0)))


def _opened(blocks: Array, side: int) -> Array:
    """Without the peaks that a square of this side does not fit under. Steps stay where they are."""
    measured = ~np.isnan(blocks)
    lowest = ndimage.minimum_filter(np.where(measured, blocks, np.inf), side, mode="nearest")
    return _bridged(ndimage.maximum_filter(np.where(measured, lowest, -np.inf), side, mode="nearest"), measured)


def _noise(plain: Array, brightness: Brightness, side: int) -> Array:
    """Each block's noise variance over the usual one, from the steps between its rows.

    Unlike a map fitted to a sample, this places the seam of a mosaic to within a block. On radar, more speckle counts
    as clutter.
    """
    if brightness.units or len(plain) < 2:
        return np.ones([-(-length // BLOCK) for length in plain.shape])
    squares = np.square(np.diff(plain, axis=0, append=plain[-2:-1]))
    variances = _block_means(squares, np.isfinite(squares)) / brightness.step_variance
    floor = _opened(variances, side) / OPENED_SHARE
    # A seam that crosses a block gives it only part of the stronger noise.
    floor = ndimage.maximum_filter(floor, 3, mode="nearest")
    return np.maximum(floor, MIN_NOISE) if brightness.noise.level else np.where(floor > UNEVEN, floor, 1)


def _window(largest: int) -> int:
    """In blocks, and odd."""
    return max(largest // BLOCK - 1, 3) | 1


def _block_means(image: Array, known: Array) -> Array:
    """NaN for a block with no known pixel."""
    if known.all():
        counts = np.outer(*(np.diff([*range(0, side, BLOCK), side]) for side in image.shape))
        return np.asarray(_block_sums(image) / counts)
    counts = _block_sums(known.astype(np.float32))
    return np.asarray(_block_sums(np.where(known, image, 0)) / np.where(counts, counts, np.nan))


def _block_sums(image: Array) -> Array:
    whole = len(image) // BLOCK * BLOCK
    strips = image[:whole].reshape(-1, BLOCK, image.shape[1]).sum(axis=1)
    if whole < len(image):
        strips = np.vstack([strips, image[whole:].sum(axis=0)])
    return np.add.reduceat(strips, np.arange(0, image.shape[1], BLOCK), axis=1, dtype=float)


def _bridged(blocks: Array, measured: Array) -> Array:
    """Empty blocks take the value of the nearest measured one."""
    return masks.from_nearest(blocks, measured) if measured.any() else np.zeros_like(blocks)


def _enlarged(blocks: Array, shape: tuple[int, ...]) -> Array:
    """Linear interpolation between the blocks' centres."""
    shares = ((np.arange(BLOCK, dtype=np.float32) + 0.5) / BLOCK)[:, None]
    for side in shape[::-1]:
        padded = np.pad(blocks.T.astype(np.float32, order="C"), ((1, 1), (0, 0)), "edge")[:, None]
        blocks = padded[:-1] + shares * np.diff(padded, axis=0)
        blocks = blocks.reshape(-1, blocks.shape[2])[BLOCK // 2 : BLOCK // 2 + side]
    return blocks
