"""What every method provides: a filter for bands whose noise adds, and has unit variance."""

from typing import Protocol

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.spectrum import axis_correlation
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


def shares(weights: Array) -> Array:
    """For sums of independent fields of unit variance, one a row: each field's share of the variance."""
    squares = np.square(weights, dtype=float)
    return np.asarray(squares / squares.sum(axis=1, keepdims=True))


def component_correlations(rotation: BandRotation, noise: Noise, lags: Array) -> Array:
    """The spatial correlation of each component's noise, as `(component, axis, lag)`."""
    fields = noise.components or noise
    weights = rotation.forward @ noise.components.mixing if noise.components else rotation.forward
    rho, falloff = (np.asarray(values)[..., None] for values in (fields.correlation, fields.falloff))
    return np.tensordot(shares(weights), axis_correlation(rho, falloff, lags), 1)
