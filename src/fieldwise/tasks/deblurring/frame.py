"""An image on a periodic grid, where all beyond its edges is as unknown as its gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from fieldwise.core import averages, gaps
from fieldwise.core.types import Array
from fieldwise.inverse import conjugate_gradients
from fieldwise.tasks.deblurring.blur import Frequencies
from fieldwise.tasks.denoising.additive import MAX_CONTRAST

# Conjugate gradients stop when a step gains less than this chi-square for each unknown pixel.
SETTLED = 0.001
MAX_STEPS = 40
# Opposite edges of the image lie this much further apart than the blur reaches, for the denoiser's sake.
MARGIN = 8


@dataclass(frozen=True, eq=False)
class Frame:
    grid: Frequencies
    inside: tuple[slice, slice]
    values: Array
    """With rough fill values for the unknown pixels."""
    known: Array
    smooth: Array
    """A wide average of the values, from which to start."""

    @classmethod
    def around(cls, image: Array, known: Array, reach: tuple[int, int]) -> Self:
        """The image is in units of its noise. The border is so wide that a blur of this reach does not wrap round."""
        rows, cols = (fft.next_fast_len(n + 2 * r + MARGIN, real=True) for n, r in zip(image.shape, reach, strict=True))
        top, left = (rows - image.shape[0]) // 2, (cols - image.shape[1]) // 2
        margins = (top, rows - top - image.shape[0]), (left, cols - left - image.shape[1])
        bounded = np.clip(image, -MAX_CONTRAST, MAX_CONTRAST).astype(np.float32, copy=False)
        values = np.pad(gaps.fill(bounded[None], known[None])[0], margins, "edge")
        inside = slice(top, top + image.shape[0]), slice(left, left + image.shape[1])
        return cls(Frequencies((rows, cols)), inside, values, np.pad(known, margins), averages.blur(values, 3))

    @property
    def margins(self) -> list[tuple[int, int]]:
        return [(part.start, side - part.stop) for part, side in zip(self.inside, self.grid.shape, strict=True)]

    def completed(self, field: Array, power: Array, settled: float = SETTLED) -> Array:
        """A stationary field with this spectrum, its unknown pixels moved to their means given the known ones.

        They minimise field' C^-1 field. Conjugate gradients find them, with the covariance C as the preconditioner.
        """
        unknown, precision, field = ~self.known, 1 / power, field.copy()
        conjugate_gradients.descend(
            field,
            -self.grid.filtered(field, precision) * unknown,
            lambda step: self.grid.filtered(step, precision) * unknown,
            lambda residual: self.grid.filtered(residual, power) * unknown,
            steps=MAX_STEPS,
            min_residual=1e-12,
            min_gain=settled * np.count_nonzero(unknown),
        )
        return field
