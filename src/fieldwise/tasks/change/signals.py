"""The difference between two dates, as one number a pixel."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.bands import broadcasting
from fieldwise.core.types import Array
from fieldwise.tasks.change.background import APART, CORE, WIDTH, WIDTHS, Picked, averaged, unchanged
from fieldwise.tasks.change.registration import Registration

# Bands that repeat others leave directions without variance, which are given this much.
MIN_EIGENVALUE = 0.02


@dataclass(frozen=True, eq=False)
class Difference:
    """It is zero on average where nothing changed, and white between bands."""

    centre: Array
    whitening: Array
    registration: Registration | None = None
    """Not where speckle hides the slopes that it needs."""

    @classmethod
    def fit(cls, levels: Array, picked: Picked, radar: bool) -> Self:
        fitted = cls(np.zeros(levels.shape[1]), np.eye(levels.shape[1]))
        if not radar:
            fitted = fitted._centred(levels, picked)
            fitted = replace(fitted, registration=Registration.fit(fitted._of_bands(levels), levels, picked))
        return fitted._centred(levels, picked) if levels.shape[1] > 1 else fitted

    def signals(self, levels: Array) -> tuple[Array, Array]:
        """How far each pixel changed, and how much it brightened. For one band the two are the same.

        Of several bands, the first is the difference along the direction that it has nearby. Unlike its length,
        that has noise which averages away.
        """
        difference = self._of_bands(levels)
        if len(difference) == 1:
            return difference[0], difference[0]
        white = np.tensordot(self.whitening.astype(np.float32), difference, 1)
        nearby = averaged(white, WIDTH)
        return np.sum(white * nearby, axis=0) / (np.linalg.norm(nearby, axis=0) + 1e-20), difference.mean(axis=0)

    def _of_bands(self, levels: Array) -> Array:
        difference = levels[1] - levels[0] - broadcasting(self.centre, levels.ndim - 1).astype(np.float32)
        return self.registration.corrected(difference, levels) if self.registration else difference

    def _centred(self, levels: Array, picked: Picked) -> Self:
        whole = self._of_bands(levels)
        centre, spreads = np.transpose([(middle, spreads[-2]) for middle, spreads in map(unchanged, whole)])
        spreads = np.maximum(spreads, 1e-2 * spreads.max() + 1e-4)
        # A faint change of much of the scene shows only in the wide average, and would pass for the covariance.
        apart = np.linalg.norm((picked(averaged(whole, WIDTHS[-2])) - centre[:, None]) / spreads[:, None], axis=0)
        differences = picked(averaged(whole, WIDTH))[
            :, apart <= max(np.quantile(apart, CORE), APART * len(whole) ** 0.5)
        ]
        spreads = np.maximum(np.std(differences, axis=1), spreads)
        standard = (differences - centre[:, None]) / spreads[:, None]
        values, vectors = np.linalg.eigh(standard @ standard.T / standard.shape[1])
        whitening = vectors.T / np.sqrt(np.maximum(values, MIN_EIGENVALUE))[:, None]
        return replace(self, centre=self.centre + centre, whitening=whitening / spreads)
