"""Gaussian fields in which a pixel is a weighted sum of its neighbours on all sides, plus noise."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from fieldwise.core.checks import centred
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.neighbour_fields.neighbourhoods import NeighbourField, Offset, grid, shifted, transform
from fieldwise.models.scoring import minimise


class NonCausalField(NeighbourField):
    """Each weight belongs to an offset and to its opposite. The spectrum is a power of 1 - 2 sum w cos(f . offset)."""

    @classmethod
    def fit(cls, image: Any, neighbours: int | Iterable[Offset] = 1) -> Self:
        """By Whittle's likelihood, for an order of neighbourhood or for one of each opposite pair of offsets.

        The mean is taken out, and missing pixels are left out of the covariances.
        """
        values = centred(image)
        offsets = cls._offsets(neighbours, values.ndim)
        moments = _moments(values, offsets, cls.EXPONENT)
        cosines = np.array([2 * transform({offset: 1}, grid(values.ndim)).real.ravel() for offset in offsets])

        def variance(weights: Array) -> tuple[float, Array]:
            """The innovation variance that suits these weights, and its gradient."""
            taps = np.concatenate([[1], -weights])
            row = moments @ taps if cls.EXPONENT == 2 else moments[0]
            return float(row @ taps), -cls.EXPONENT * row[1:]

        def cost(weights: Array) -> float:
            symbol, (level, _) = 1 - weights @ cosines, variance(weights)
            valid = symbol.min() > 1e-9 and level > 0
            return float(np.log(level) - cls.EXPONENT * np.log(symbol).mean()) if valid else np.inf

        def slopes(weights: Array) -> tuple[Array, Array]:
            (level, gradient), logs = variance(weights), cls.EXPONENT * cosines / (1 - weights @ cosines)
            return gradient / level + logs.mean(axis=1), np.atleast_2d(np.cov(logs))

        weights = cls.shrunk(offsets, minimise(cost, slopes, np.zeros(len(offsets))))
        return cls(dict(zip(offsets, weights.tolist(), strict=True)), variance(weights)[0])

    @staticmethod
    def _gain(response: Array) -> Array:
        return np.asarray(1 - 2 * response.real)

    @staticmethod
    def _is_stable(gain: Array) -> bool:
        return bool(gain.min() > 1e-12)

    @staticmethod
    def _check_offsets(offsets: list[Offset]) -> None:
        if len({max(offset, tuple(-n for n in offset)) for offset in offsets}) < len(offsets):
            raise InputError("An offset and its opposite share one weight: give only one of them.")


class GaussMarkovField(NonCausalField):
    """Given all other pixels, a pixel has the mean sum w (x[s + r] + x[s - r]) and the variance `innovation_variance`.

    >>> model = GaussMarkovField({(0, 1): 0.3, (1, 0): 0.15})
    >>> round(GaussMarkovField.fit(model.sample((256, 256), rng=0)).weights[0, 1], 1)
    0.3
    """

    EXPONENT = 1


class SimultaneousField(NonCausalField):
    """x[s] = sum w (x[s + r] + x[s - r]) + white noise of variance `innovation_variance`, for all pixels at once.

    >>> model = SimultaneousField({(0, 1): 0.3, (1, 0): 0.15})
    >>> round(SimultaneousField.fit(model.sample((256, 256), rng=0)).weights[0, 1], 1)
    0.3
    """

    EXPONENT = 2


def _moments(values: Array, offsets: list[Offset], rows: int) -> Array:
    """Covariances among a pixel and its sums of opposite neighbours: the first row, or for a `rows` of 2 all.

    They come from squared differences, which the image's edges bias far less than products.
    """
    variance, origin, known = np.nanmean(np.square(values)), (0,) * values.ndim, {}

    def covariance(lag: Array) -> float:
        if (key := max(tuple(lag.tolist()), tuple((-lag).tolist()))) not in known:
            steps = np.subtract(*shifted(values, [origin, key]))
            if np.isnan(steps).all():
                raise InputError(f"No two valid pixels lie {key} apart: give an image with fewer gaps.")
            known[key] = float(variance - np.nanmean(np.square(steps)) / 2)
        return known[key]

    groups = [[np.array(origin)], *([np.array(offset), -np.array(offset)] for offset in offsets)]
    firsts = groups if rows == 2 else groups[:1]
    return np.array([[sum(covariance(a - b) for a in one for b in other) for other in groups] for one in firsts])
