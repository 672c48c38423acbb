"""An approximate inverse of "roughness plus weights", for weights that fall to nothing in gaps."""

import numpy as np
from scipy import fft

from fieldwise.core import averages
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# Each level mends gaps twice as wide, where a thin plate is held this many times more weakly.
WEAKENING = 16
GAP_LEVELS = 5
# A level works on the coarsest grid whose finest cosine is this many times rougher than the level's weight.
RESOLVED = 100
# Where data is plentiful a level would only repeat the first, so it needs a gap that is this open.
MIN_OPENING = 0.3


def laplacian_eigenvalues(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Those of minus the second difference, down and across, for each cosine of the DCT."""
    down, across = (2 - 2 * np.cos(np.pi * np.arange(length, dtype=np.float32) / length) for length in shape)
    return down[:, None], across


class Preconditioner:
    """The stationary problem's inverse, plus that of ever weaker weights on the coarser grids where they are so weak.

    `response` is the roughness of each cosine of the DCT, and `scale` shortens steps where it is locally larger.
    """

    def __init__(self, response: Array, weight: Array, scale: Array) -> None:
        level = 0.5 * float(weight.mean()) + 1e-6
        self._scale, self._gain = scale, 1 / (response + level)
        self._gaps = []
        for _ in range(GAP_LEVELS):
            level /= WEAKENING
            while min(weight.shape) > 2 and response[len(weight) // 2, 0] > RESOLVED * level:
                weight = averages.halve(weight)
            mask = level / (level + smooth(weight, gaussian(0.7)))
            if mask.max() > MIN_OPENING:
                self._gaps.append((mask, 1 / (response[: len(mask), : mask.shape[1]] + level)))

    def __call__(self, residual: Array) -> Array:
        cosines = fft.dctn(self._scale * residual, norm="ortho")
        result = self._gain * cosines
        for mask, gain in self._gaps:
            low = np.s_[: len(mask), : mask.shape[1]]
            result[low] += _masked(gain * _masked(cosines[low], mask), mask)
        return np.asarray(self._scale * fft.idctn(result, norm="ortho", overwrite_x=True))


def _masked(cosines: Array, mask: Array) -> Array:
    return np.asarray(fft.dctn(mask * fft.idctn(cosines, norm="ortho"), norm="ortho"))
