"""The thermal noise steps from one subswath to the next. A filter would blur that step, which is subtracted sharp."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldwise.core import averages
from fieldwise.core.protocols import Operator
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.geocoding.calibration import ThermalNoise

# The step becomes a ramp as wide as an `averages.blur` of this many levels, which the filter follows.
RAMP_LEVELS = 4


@dataclass(frozen=True, eq=False)
class AcrossSubswaths:
    """Despeckles powers that are scaled as if the noise had no step, which keeps the speckle's distribution."""

    denoiser: Operator
    noises: Sequence[ThermalNoise]

    @property
    def halo(self) -> int:
        return self.denoiser.halo

    @property
    def alignment(self) -> int:
        return self.denoiser.alignment

    def apply(self, tile: Array, origin: tuple[int, int]) -> Sequence[Array]:
        window = Window(*origin, origin[0] + tile.shape[1], origin[1] + tile.shape[2])
        if not any(noise.steps_in(window) for noise in self.noises):
            return self.denoiser.apply(tile, origin)
        thermal, known = np.array([noise.at(window) for noise in self.noises], np.float32), np.isfinite(tile)
        echo = np.maximum(averages.local_mean(np.nan_to_num(tile - thermal), known, RAMP_LEVELS - 1), 0)
        gain = (echo + thermal + 1) / (echo + averages.blur(thermal, RAMP_LEVELS) + 1)
        return [gain * layer for layer in self.denoiser.apply(tile / gain, origin)]
