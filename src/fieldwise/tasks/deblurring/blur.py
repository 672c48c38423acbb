"""A blur, and the grids of frequencies on which it acts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import fft

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.tasks.deblurring.background import without_background

# Several times the widest blur that leaves anything to recover. A tile's halo grows with it.
MAX_SIDE = 513
# Margins that hold less than this share of a kernel are cut off, since measured kernels come in large frames.
NEGLIGIBLE = 1e-6
# A Gaussian is cut at this many standard deviations.
GAUSSIAN_REACH = 4
# Weights that cancel to less than this share of their size make a derivative, not a blur.
MIN_SUM = 0.01


@dataclass(frozen=True)
class Frequencies:
    """Those of a real Fourier transform on a periodic grid."""

    shape: tuple[int, int]

    @property
    def angles(self) -> tuple[Array, Array]:
        return 2 * np.pi * fft.fftfreq(self.shape[0]), 2 * np.pi * fft.rfftfreq(self.shape[1])

    @cached_property
    def laplacian(self) -> Array:
        """The power gain of the steps between rows plus that between columns: nearly the squared frequency."""
        down, across = (np.float32(4 * np.sin(angles / 2) ** 2) for angles in self.angles)
        return np.asarray(np.add.outer(down, across))

    def filtered(self, image: Array, gain: Array) -> Array:
        spectrum = fft.rfft2(image)
        spectrum *= gain
        return np.asarray(fft.irfft2(spectrum, self.shape, overwrite_x=True))

    def lags(self, power: Array) -> Array:
        """The covariance, or the impulse response, that has this transform."""
        return np.asarray(fft.irfft2(power, self.shape))


@dataclass(frozen=True, eq=False)
class Blur:
    weights: Array
    """A convolution kernel with odd sides and a sum of 1."""

    @classmethod
    def of(cls, kernel: Any) -> Self:
        """From a kernel whose centre is at `shape // 2`, or from a Gaussian's standard deviation: one, or two."""
        try:
            values = np.ma.filled(np.ma.asarray(kernel).astype(float, casting="same_kind"), np.nan)
        except (TypeError, ValueError):
            raise InputError("The kernel must be an array of real numbers, a file or a Gaussian's width.") from None
        if values.shape in ((), (1,), (2,)):
            values = np.outer(*map(_gaussian, np.broadcast_to(values, 2)))
        if values.ndim != 2 or not values.size:
            raise InputError(f"The kernel has shape {values.shape}: give it as (row, col), even for a single row.")
        if not np.isfinite(values).all():
            raise InputError("The kernel has missing or infinite weights: set them to zero.")
        values = without_background(values)
        if not values.sum() > MIN_SUM * np.abs(values).sum():
            raise InputError("The kernel's weights must have a positive sum, as those of a blur do.")
        weights = _trimmed(np.pad(values / values.sum(), [(0, 1 - side % 2) for side in values.shape]))
        if max(weights.shape) > MAX_SIDE:
            raise InputError(f"A kernel may be up to {MAX_SIDE} pixels wide, not {max(weights.shape)}: crop it.")
        return cls(weights / weights.sum())

    @property
    def reach(self) -> tuple[int, int]:
        return self.weights.shape[0] // 2, self.weights.shape[1] // 2

    def transfer(self, grid: Frequencies) -> Array:
        """The frequency response, which is exact even on a grid smaller than the kernel."""
        down, across = (
            np.exp(-1j * np.outer(angles, np.arange(-reach, reach + 1))).astype(np.complex64)
            for angles, reach in zip(grid.angles, self.reach, strict=True)
        )
        return np.asarray(down @ self.weights.astype(np.float32) @ across.T)


def _gaussian(width: float) -> Array:
    most = MAX_SIDE // 2 / GAUSSIAN_REACH
    if not 0 <= width <= most:
        raise InputError(f"A Gaussian's width must be from 0 to {most:g} pixels, not {width:g}.")
    reach = int(np.ceil(GAUSSIAN_REACH * width))
    return np.asarray(np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 1e-3)) ** 2))


def _trimmed(weights: Array) -> Array:
    for _ in range(2):
        mass = np.abs(weights).sum(axis=1)
        margin = int(np.sum(np.cumsum(mass + mass[::-1]) < NEGLIGIBLE))
        weights = weights[margin : len(weights) - margin].T
    return weights
