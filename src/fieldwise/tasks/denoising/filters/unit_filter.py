"""What every method provides: a filter for bands whose noise adds, and has unit variance."""

from typing import Protocol

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.description import Noise
from fieldwise.transforms.mnf import BandRotation


class UnitFilter(Protocol):
    @property
    def halo(self) -> int: ...

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        """The noise in each band, and the variance of its error.

        Pixels that are not `known` hold fill values. `guide` is a denoised image with the same edges, in units of the
        noise that it had, which a filter may use or not.
        """


class Design(Protocol):
    def fit(self, sample: Array, noise: Noise) -> UnitFilter:
        """`sample` is `(band, window, row, col)`, in units of the noise. For speckle it is the log."""


def component_shares(rotation: BandRotation) -> Array:
    """`(component, band)` weights with which the bands' spatial correlations mix in each component's noise."""
    shares = np.square(rotation.forward, dtype=float)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
