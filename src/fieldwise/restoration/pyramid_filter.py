"""The patch filter applied through a wavelet pyramid, each level given the estimate of the coarser one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.models import wavelet
from fieldwise.models.separable import smooth
from fieldwise.models.spectrum import Spectrum, response
from fieldwise.restoration.patch_filter import Effort, PatchFilter
from fieldwise.results import Array

# Only the lower frequencies of a coarse estimate are passed on, since its upper ones ring at edges.
HANDOVER = np.array([0.25, 0.5, 0.25])
# The share of the noise power that is left, as error, in the frequencies passed on.
COARSE_ERROR = 0.1
# Filtering a level smooths those frequencies a second time, so they are drawn this far back to the coarse estimate.
COARSE_TRUST = 0.8


@dataclass(frozen=True, eq=False)
class PyramidFilter:
    level: PatchFilter
    coarser: "PyramidFilter | None"

    @classmethod
    def design(cls, noise: Spectrum, efforts: tuple[Effort, ...]) -> Self:
        """`efforts` has one entry for each level, the finest first."""
        if len(efforts) == 1:
            return cls(PatchFilter.design(noise, efforts[0]), None)
        handed_over = response(wavelet.ANALYSIS_LOW) * response(wavelet.SYNTHESIS_LOW / 2)
        handed_over *= response(np.insert(HANDOVER, [1, 2], 0))
        kept = (1 - handed_over) ** 2
        remaining = noise.scaled(kept + COARSE_ERROR * (1 - kept))
        coarser = cls.design(noise.decimated(wavelet.ANALYSIS_LOW), efforts[1:])
        return cls(PatchFilter.design(remaining, efforts[0]), coarser)

    def __call__(self, image: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The estimate and its variance. `origin` must be a whole pixel of the coarsest level."""
        if self.coarser is None:
            return self.level(image, origin)
        approximation = wavelet.reduce(image)
        coarse, _ = self.coarser(approximation, (origin[0] // 2, origin[1] // 2))
        estimate, variance = self.level(image + _hand_over(coarse - approximation, image.shape), origin)
        estimate += _hand_over(COARSE_TRUST * (coarse - wavelet.reduce(estimate)), image.shape)
        return estimate, variance


def _hand_over(correction: Array, shape: tuple[int, ...]) -> Array:
    return wavelet.expand(smooth(correction, (HANDOVER, HANDOVER)), shape)
