"""Gaussian fields in which a pixel is a weighted sum of earlier ones, plus white noise."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from fieldwise.core.checks import centred
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.neighbour_fields.neighbourhoods import NeighbourField, Offset, shifted

# A larger image is thinned to this many, which fix a weight to three decimals.
MAX_EQUATIONS = 2**20


class CausalField(NeighbourField):
    """The causal autoregression x[s] = sum w x[s - r] + white noise, with each s - r earlier in reading order.

    Parameters
    ----------
    weights : mapping from offset to float
        The w at each offset r, such as ``{(0, 1): 0.3}``. ``(0, 1)`` is the pixel to the left, and ``(1, -1)`` the one
        above and to the right.
    innovation_variance : float
        That of the white noise.

    References
    ----------
    .. [1] Whittle (1954), "On stationary processes in the plane", Biometrika 41(3-4), 434-449.
       doi:10.1093/biomet/41.3-4.434

    Examples
    --------
    >>> model = CausalField({(0, 1): 0.5, (1, -1): 0.3})
    >>> round(CausalField.fit(model.sample((256, 256), rng=0), model.weights).weights[1, -1], 1)
    0.3
    """

    EXPONENT = 2

    @classmethod
    def fit(cls, image: Any, neighbours: int | Iterable[Offset] = 2) -> Self:
        """Fit by least squares, after taking out the mean.

        Parameters
        ----------
        image : array
            NaN or a mask marks missing pixels.
        neighbours : int or iterable of offsets
            An order of neighbourhood, or the offsets themselves.

        Returns
        -------
        CausalField
        """
        values = centred(image)
        offsets = cls._offsets(neighbours, values.ndim)
        views = shifted(values, [(0,) * values.ndim, *(tuple(-n for n in offset) for offset in offsets)])
        table = np.column_stack([view.flat[:: 1 + view.size // MAX_EQUATIONS] for view in views])
        table = table[np.isfinite(table).all(axis=1)]
        if len(table) <= 2 * len(offsets):
            raise InputError("Too few pixels have all their neighbours: give a larger image, or fewer offsets.")
        weights = cls.shrunk(offsets, np.linalg.lstsq(table[:, 1:], table[:, 0])[0])
        variance = np.square(table[:, 0] - table[:, 1:] @ weights).sum() / (len(table) - len(offsets))
        return cls(dict(zip(offsets, weights.tolist(), strict=True)), float(variance))

    @staticmethod
    def _gain(response: Array) -> Array:
        return np.asarray(np.abs(1 - response))

    @staticmethod
    def _is_stable(gain: Array) -> bool:
        """By Jensen's formula, if the mean log of the gain is zero. A grid shows that to one over its side."""
        return bool(gain.min() > 1e-14 and np.log(gain).mean() < 1 / max(gain.shape))

    @staticmethod
    def _check_offsets(offsets: list[Offset]) -> None:
        if later := [offset for offset in offsets if offset < (0,) * len(offset)]:
            raise InputError(
                f"The offset {later[0]} points to a later pixel: its first number that is not 0 must be positive."
            )
