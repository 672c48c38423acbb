"""Pores: the darkest ground, out to half the contrast of whatever fibre lies beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

DARKEST, BRIGHTEST = 0.03, 0.95
# As shares of the range: all under the first is pore, and a pore is under the second somewhere near.
SURE, CORE = 0.13, 0.25


@dataclass(frozen=True)
class Pores:
    """The levels of the pores and of the nearest fibres, in an image whose fibres are bright."""

    floor: float
    top: float

    @classmethod
    def fit(cls, images: Sequence[Array], knowns: Sequence[Array]) -> Self:
        """Pixels are chosen for their dark surroundings and not for themselves, so noise does not bias their mean."""
        taps = gaussian(1.5)
        values = np.hstack([image[known] for image, known in zip(images, knowns, strict=True)])
        means = np.hstack([smooth(image, taps)[known] for image, known in zip(images, knowns, strict=True)])
        around = means - taps[0].max() ** 2 * values
        return cls(float(values[around <= np.quantile(around, DARKEST)].mean()), float(np.quantile(means, BRIGHTEST)))

    def __call__(self, image: Array) -> Array:
        sharp, beside, core = (smooth(image, gaussian(width)) - self.floor for width in (0.6, 0.8, 1.0))
        half = ndimage.maximum_filter(beside, footprint=_disc(2)) / 2
        near = ndimage.binary_dilation(core < CORE * (self.top - self.floor), _disc(3))
        return np.asarray(near & (sharp < np.maximum(half, SURE * (self.top - self.floor))))


def _disc(radius: int) -> Array:
    return np.asarray(np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) < radius + 0.5)
