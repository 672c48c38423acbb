"""What the Gaussian fields that predict a pixel from its neighbours share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import fft

from fieldwise.errors import InputError
from fieldwise.models.checks import checked_shape, positive
from fieldwise.results import Array, Seed

Offset: TypeAlias = tuple[int, ...]

# Points in a grid of frequencies on which a model is checked and fitted.
GRID_POINTS = 2**16


@dataclass(frozen=True, eq=False)
class NeighbourField(ABC):
    weights: Mapping[Offset, float]
    """The weight of the neighbour at each offset."""
    innovation_variance: float = 1.0

    def __post_init__(self) -> None:
        checked_offsets(self.weights)
        positive("innovation_variance", self.innovation_variance)
        if not np.isfinite(list(self.weights.values())).all() or not self._is_stationary():
            raise InputError("These weights give no stationary field: make them smaller.")

    @property
    def ndim(self) -> int:
        return len(next(iter(self.weights)))

    @abstractmethod
    def spectrum(self, shape: tuple[int, ...]) -> Array:
        """The power at the frequencies of `numpy.fft.fftn` for this shape. Its mean is the variance."""

    @abstractmethod
    def _is_stationary(self) -> bool: ...

    def covariance(self, *lags: Any) -> Array:
        """At whole lags along each axis, which broadcast together."""
        shape = tuple(side + 2 * int(np.abs(lag).max()) for side, lag in zip(grid(self.ndim), lags, strict=True))
        return np.asarray(fft.ifftn(self.spectrum(shape)).real[tuple(np.asarray(lag) for lag in lags)])

    def sample(self, shape: tuple[int, ...], *, rng: Seed = None) -> Array:
        """A zero-mean sample, stationary from the first pixel."""
        shape = checked_shape(shape, self.ndim)
        # It is cut from a larger torus, so that its ends are not neighbours.
        margin = min(grid(self.ndim)[0], 4096)
        torus = tuple(fft.next_fast_len(side + margin, real=True) for side in shape)
        gain = np.sqrt(self.spectrum(torus)[..., : torus[-1] // 2 + 1])
        field = fft.irfftn(gain * fft.rfftn(np.random.default_rng(rng).standard_normal(torus)), torus)
        return np.array(field[tuple(map(slice, shape))])


def grid(ndim: int) -> tuple[int, ...]:
    return (2 * round(GRID_POINTS ** (1 / ndim) / 2),) * ndim


def transform(weights: Mapping[Offset, float], shape: tuple[int, ...]) -> Array:
    """The sum of weight * exp(-i frequency . offset)."""
    taps = np.zeros(shape)
    for offset, weight in weights.items():
        taps[tuple(np.mod(offset, shape))] += weight
    return np.asarray(fft.fftn(taps))


def checked_offsets(offsets: Iterable[Offset]) -> list[Offset]:
    offsets = list(offsets)
    whole = all(isinstance(offset, tuple) and np.asarray(offset).dtype.kind == "i" for offset in offsets)
    if not (whole and len({len(offset) for offset in offsets}) == 1 and all(map(any, offsets))):
        raise InputError("Offsets must be tuples of whole numbers, such as (0, 1), all of one length and none zero.")
    return offsets


def half_neighbourhood(order: int, ndim: int = 2) -> list[Offset]:
    """One of each opposite pair of neighbours at the `order` least distances: 2, 4, 6, 10 and 12 in a plane."""
    if not (isinstance(order, int) and 1 <= order <= 10):
        raise InputError(f"order must be a whole number from 1 to 10, not {order}.")
    offsets = [tuple(n - order for n in place) for place in np.ndindex((2 * order + 1,) * ndim)]
    squares = {offset: sum(n * n for n in offset) for offset in offsets if offset > (0,) * ndim}
    farthest = sorted(set(squares.values()))[order - 1]
    return sorted((offset for offset in squares if squares[offset] <= farthest), key=squares.__getitem__)


def shifted(image: Array, offsets: list[Offset]) -> list[Array]:
    """Views of the image at each offset from the pixels that have them all."""
    before, after = np.maximum(-np.min(offsets, axis=0), 0), np.maximum(np.max(offsets, axis=0), 0)
    if len(before) != image.ndim or np.any(before + after >= image.shape):
        raise InputError(f"An image of shape {image.shape} does not hold these offsets: give a larger one.")
    return [image[tuple(map(slice, before + offset, image.shape - after + offset))] for offset in offsets]
