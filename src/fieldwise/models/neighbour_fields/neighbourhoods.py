"""What the Gaussian fields that predict a pixel from its neighbours share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed

Offset: TypeAlias = tuple[int, ...]

# Points in a grid of frequencies on which a model is checked and fitted.
GRID_POINTS = 2**16
# Covariances and samples are made on a torus, which grows up to this many points until the correlation is under this
# at three eighths of the way round. What wraps all the way round is then under a thousandth.
MAX_TORUS_POINTS, NEGLIGIBLE_CORRELATION = 2**22, 0.05
# Fitted weights that give no field are shrunk to the edge of those that do, and then by the first of these that serves.
MARGINS = (1e-4, 1e-3, 1e-2, 0.1, 0.5)


@dataclass(frozen=True, eq=False)
class NeighbourField(ABC):
    weights: Mapping[Offset, float]
    """The weight of the neighbour at each offset."""
    innovation_variance: float = 1.0
    _torus: tuple[int, ...] = field(init=False, repr=False)

    EXPONENT: ClassVar[int]
    """The spectrum is the innovations' variance over this power of the gain."""

    def __post_init__(self) -> None:
        weights = checked_weights(self.weights)
        self._check_offsets(list(weights))
        checks.positive("innovation_variance", self.innovation_variance)
        if not (torus := self._torus_for(weights)):
            raise InputError(
                "These weights give no stationary field, or one whose correlation reaches too far to compute: make "
                "them smaller, or use an AutoregressiveField."
            )
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "_torus", torus)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._torus)

    def spectrum(self, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """The power spectrum, whose mean is the variance.

        Parameters
        ----------
        shape : tuple of int
            The length of each axis.

        Returns
        -------
        array of that shape
            At the frequencies of `numpy.fft.fftn`.
        """
        gain = self._gain(transform(self.weights, checks.checked_shape(shape, self.ndim)))
        return np.asarray(self.innovation_variance / gain**self.EXPONENT)

    def covariance(self, *lags: Any) -> NDArray[np.float64]:
        """The stationary covariance.

        Parameters
        ----------
        *lags : int or array of int
            One for each axis. They broadcast together.

        Returns
        -------
        array
        """
        places = checks.places(lags, self.ndim)
        if any(np.any(lag % 1) for lag in places):
            raise InputError("Lags must be whole numbers.")
        held = [np.clip(lag, -side, side).astype(int) for lag, side in zip(places, self._torus, strict=True)]
        shape = tuple(side + int(np.abs(lag).max(initial=0)) for lag, side in zip(held, self._torus, strict=True))
        return np.asarray(fft.ifftn(self.spectrum(shape)).real[*held] * math.prod(map(np.equal, held, places)))

    def sample(self, shape: tuple[int, ...], *, rng: Seed = None) -> NDArray[np.float64]:
        """Draw a zero-mean sample that is stationary from the first pixel.

        Parameters
        ----------
        shape : tuple of int
            The length of each axis.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of that shape
        """
        shape = checks.checked_shape(shape, self.ndim)
        # It is cut from a larger torus, so that its ends are not neighbours.
        torus = tuple(fft.next_fast_len(int(side), real=True) for side in np.add(shape, self._torus))
        gain = np.sqrt(self.spectrum(torus)[..., : torus[-1] // 2 + 1])
        whole = fft.irfftn(gain * fft.rfftn(np.random.default_rng(rng).standard_normal(torus)), torus)
        return np.array(whole[tuple(map(slice, shape))])

    @classmethod
    def shrunk(cls, offsets: list[Offset], weights: Array) -> NDArray[np.float64]:
        """Scale weights down, if need be, until they give a stationary field.

        Parameters
        ----------
        offsets : list of tuple of int
            Those of the neighbours.
        weights : array
            One for each offset.

        Returns
        -------
        array
            These weights, or about the greatest share of them that gives a field.
        """
        named = dict(zip(offsets, weights, strict=True))
        if cls._torus_for(named):
            return weights
        response, inside, outside = transform(named, grid(len(offsets[0]))), 0.0, 1.0
        while outside - inside > MARGINS[0] * outside / 10:
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if cls._is_stable(cls._gain(middle * response)) else (inside, middle)
        trials = (outside * (1 - margin) * weights for margin in MARGINS)
        return next((trial for trial in trials if cls._torus_for(dict(zip(offsets, trial, strict=True)))), 0 * weights)

    @classmethod
    def _offsets(cls, neighbours: int | Iterable[Offset], ndim: int) -> list[Offset]:
        """Those of an order of neighbourhood, or those that are listed."""
        if isinstance(neighbours, Iterable):
            offsets = checked_offsets(neighbours)
        else:
            offsets = half_neighbourhood(neighbours, ndim)
        cls._check_offsets(offsets)
        return offsets

    @classmethod
    def _torus_for(cls, weights: Mapping[Offset, float]) -> tuple[int, ...] | None:
        """One on which the correlation dies out, or None if there is no such field."""
        reaches = np.abs(list(weights)).max(axis=0).tolist()
        torus = tuple(max(side, 8 * reach) for side, reach in zip(grid(len(reaches)), reaches, strict=True))
        while math.prod(torus) <= MAX_TORUS_POINTS and cls._is_stable(gain := cls._gain(transform(weights, torus))):
            sizes = np.abs(fft.rfftn(gain**-cls.EXPONENT))
            far = [sizes.swapaxes(0, n)[3 * side // 8 : 5 * side // 8 + 1].max() for n, side in enumerate(torus)]
            if max(far) < (least := NEGLIGIBLE_CORRELATION * sizes.flat[0]):
                return torus
            torus = tuple(side if size < least else 2 * side for side, size in zip(torus, far, strict=True))
        return None

    @staticmethod
    @abstractmethod
    def _gain(response: Array) -> Array:
        """From the `transform` of the weights."""

    @staticmethod
    @abstractmethod
    def _is_stable(gain: Array) -> bool: ...

    @staticmethod
    @abstractmethod
    def _check_offsets(offsets: list[Offset]) -> None: ...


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
    if len(set(offsets)) < len(offsets):
        raise InputError("An offset is listed twice: give each once.")
    return offsets


def checked_weights(weights: Any) -> dict[Offset, float]:
    if not isinstance(weights, Mapping):
        raise InputError("weights must give a number for each offset, such as {(0, 1): 0.2}.")
    return dict(zip(checked_offsets(weights), checks.coefficients("A weight", weights.values()).tolist(), strict=True))


def half_neighbourhood(order: int, ndim: int = 2) -> list[Offset]:
    """One of each opposite pair of neighbours at the `order` least distances: 2, 4, 6, 10 and 12 in a plane."""
    order = checks.whole("order", order, 1, 10)
    # In a plane or more, the squared distance of each of these orders is under twice the order.
    reach = order if ndim == 1 else math.isqrt(2 * order)
    offsets = [tuple(n - reach for n in place) for place in np.ndindex((2 * reach + 1,) * ndim)]
    squares = {offset: sum(n * n for n in offset) for offset in offsets if offset > (0,) * ndim}
    farthest = sorted(set(squares.values()))[order - 1]
    return sorted((offset for offset in squares if squares[offset] <= farthest), key=squares.__getitem__)


def shifted(image: Array, offsets: list[Offset]) -> list[Array]:
    """Views of the image at each offset from the pixels that have them all."""
    before, after = np.maximum(-np.min(offsets, axis=0), 0), np.maximum(np.max(offsets, axis=0), 0)
    if len(before) != image.ndim or np.any(before + after >= image.shape):
        raise InputError(f"An image of shape {image.shape} does not hold these offsets: give a larger one.")
    return [image[tuple(map(slice, before + offset, image.shape - after + offset))] for offset in offsets]
