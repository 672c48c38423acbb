"""Densities that are step functions, with the steps chosen by stochastic complexity.

After Martin, Refregier, Galland and Guerault (2006), "Nonparametric statistical snake based on the minimum stochastic
complexity", IEEE Transactions on Image Processing 15(9).
"""

import numpy as np
from scipy.special import xlogy

from fieldwise.core.types import Array

# The steps that a density starts with, before they are joined.
FIRST_STEPS = 20
# Widths of steps are counted in grey levels of an equalised image, so that no rescaling of the pixels matters.
GREY_LEVELS = 256
# Shapes of densities are compared between blocks of this side, in few enough steps that each holds dozens of pixels.
BLOCK, SHAPE_STEPS = 16, 8
# Flat blocks under one distribution have a chi-square of about one for each step. This leaves room for varying texture.
DIFFERENT_SHAPES = 4.5
# A block is flat if the means of its parts vary by under this many times what noise explains.
# With under this share of flat blocks, edges would pass for densities of another shape.
FLAT_MARGIN, MIN_FLAT_SHARE = 1.5, 0.6


def equal_steps(values: Array, count: int) -> Array:
    """Bounds that part the finite values into at most `count` steps of about equal shares."""
    some = values.ravel()[:: 1 + values.size // 20_000]
    some = np.sort(some[np.isfinite(some)] if np.isfinite(some).sum() > 100 else values[np.isfinite(values)])
    bounds = np.unique(some[np.arange(1, count) * len(some) // count]) if len(some) else some
    return np.asarray(bounds[bounds < some[-1:]])


def complexity(counts: Array, weight: float) -> float:
    """The nats of the pixels and their densities, for `(region, step)` counts of which `weight` are independent."""
    counts = weight * counts[counts.sum(axis=1) > 0]
    sizes, widths = counts.sum(axis=1, keepdims=True), GREY_LEVELS * counts.sum(axis=0) / counts.sum()
    pixels = -xlogy(counts, counts / (sizes * widths + 1e-300)).sum()
    return float(pixels + (len(widths) - 1) * np.log1p(sizes).sum() / 2 + np.log1p(widths).sum())


def joined_steps(counts: Array, weight: float) -> Array:
    """Join neighbouring steps, cheapest first. Returns the first old step of each step of the simplest densities."""
    starts = np.arange(counts.shape[1])
    if np.count_nonzero(counts.sum(axis=1)) == 1:
        return starts[:1]
    candidates = [starts]
    while len(starts) > 1:
        parts = np.add.reduceat(counts, starts, axis=1)
        alone, joined = (
            xlogy(c, c / (c.sum(axis=0) + 1e-300)).sum(axis=0) for c in (parts, parts[:, 1:] + parts[:, :-1])
        )
        starts = np.delete(starts, 1 + np.argmin(alone[1:] + alone[:-1] - joined))
        candidates.append(starts)
    return min(candidates, key=lambda starts: complexity(np.add.reduceat(counts, starts, axis=1), weight))


def differing_steps(windows: Array, pixels_per_sample: float) -> Array | None:
    """Bounds of steps for a channel, if its flat blocks differ in more than their level; otherwise None."""
    count, rows, cols = windows.shape
    blocks = windows.reshape(count, rows // BLOCK, BLOCK, cols // BLOCK, BLOCK).swapaxes(2, 3).reshape(-1, BLOCK, BLOCK)
    blocks = blocks[np.isfinite(blocks).all(axis=(1, 2))]
    if len(blocks) < 16:
        return None
    residuals = blocks - blocks.mean(axis=(1, 2), keepdims=True)
    quarters = residuals.reshape(-1, 4, BLOCK // 4, 4, BLOCK // 4).mean(axis=(2, 4))
    flat = (BLOCK / 4) ** 2 * quarters.var(axis=(1, 2)) < FLAT_MARGIN * pixels_per_sample * residuals.var(axis=(1, 2))
    if flat.mean() < MIN_FLAT_SHARE:
        return None
    residuals = residuals[flat].reshape(-1, BLOCK**2)
    bounds = equal_steps(residuals, SHAPE_STEPS)
    counts = (np.searchsorted(bounds, residuals)[..., None] == np.arange(len(bounds) + 1)).sum(axis=1)
    usual = np.median(counts, axis=0) + 1
    chi_square = (np.square(counts - usual) / usual).mean(axis=1) / np.sqrt(pixels_per_sample)
    return equal_steps(blocks, FIRST_STEPS // 2) if np.quantile(chi_square, 0.95) > DIFFERENT_SHAPES else None
