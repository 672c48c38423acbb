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
        """Fit by Whittle's likelihood, after taking out the mean.

        Parameters
        ----------
        image : array
            NaN or a mask marks missing pixels.
        neighbours : int or iterable of offsets
            An order of neighbourhood, or one of each opposite pair of offsets.

        Returns
        -------
        GaussMarkovField or SimultaneousField
            Of the class that it is called on.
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
    """The conditional autoregression (CAR): given the others, a pixel has the mean sum w (x[s + r] + x[s - r]).

    Parameters
    ----------
    weights : mapping from offset to float
        The w at each offset r, such as ``{(0, 1): 0.3}``. Each also stands for the opposite offset.
    innovation_variance : float
        That of a pixel given the others.

    References
    ----------
    .. [1] Besag (1974), "Spatial interaction and the statistical analysis of lattice systems", Journal of the Royal
       Statistical Society B 36(2). doi:10.1111/j.2517-6161.1974.tb00999.x

    Examples
    --------
    >>> model = GaussMarkovField({(0, 1): 0.3, (1, 0): 0.15})
    >>> round(GaussMarkovField.fit(model.sample((256, 256), rng=0)).weights[0, 1], 1)
    0.3
    """

    EXPONENT = 1


class SimultaneousField(NonCausalField):
    """The simultaneous autoregression (SAR model) x[s] = sum w (x[s + r] + x[s - r]) + white noise.

    Parameters
    ----------
    weights : mapping from offset to float
        The w at each offset r, such as ``{(0, 1): 0.3}``. Each also stands for the opposite offset.
    innovation_variance : float
        That of the white noise.

    References
    ----------
    .. [1] Whittle (1954), "On stationary processes in the plane", Biometrika 41(3-4), 434-449.
       doi:10.1093/biomet/41.3-4.434

    Examples
    --------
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
