"""Quantiles of a line of finite values. On thousands of them, numpy's own take several times as long."""

import numpy as np

from fieldwise.core.types import Array


def quantile(values: Array, share: float) -> float:
    """As `np.quantile` interpolates it."""
    place = share * (len(values) - 1)
    ordered = np.partition(values, above := int(np.ceil(place)))
    below = float(ordered[:above].max() if above > place else ordered[above])
    return below + (float(ordered[above]) - below) * (place % 1)


def median(values: Array) -> float:
    return quantile(values, 0.5)
