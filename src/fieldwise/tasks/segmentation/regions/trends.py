"""Smooth trends across a scene, which would otherwise be cut into strips."""

from functools import partial

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.costs import COUNTS, GAMMA
from fieldwise.tasks.segmentation.regions.interiors import Interiors

# A trend fitted within regions is uncertain by this share of its range.
TREND_ERROR = 0.06
# A trend with no regions is charged as a cubic, which has this many terms.
TREND_TERMS = 9


def remove_trends(stacks: list[Array], families: Array, interiors: Interiors) -> float:
    """Take the first stack's trends out of all, in place. Returns the nats a pixel that their error can explain."""
    error = 0.0
    for n, (means, (family, weight)) in enumerate(zip(interiors.means(stacks[0]), families, strict=True)):
        if (trend := _trend(interiors, means, family)) is not None:
            for stack in stacks:
                stack[n] = stack[n] / np.exp(trend) if family == GAMMA else stack[n] - trend
            error += weight * (TREND_ERROR * np.ptp(trend)) ** 2 / 2
    return error


def bare_trend_saving(observed: Array, weights: Array, families: Array, paid: bool) -> float:
    """The nats that a smooth trend saves one region. Regions that follow a faint trend hide it from themselves.

    It is `paid` for if one was taken out already, since this then only corrects that one's coefficients.
    """
    saving, valid = 0.0, weights > 0
    if whole := Interiors.of(valid.astype(np.int32)):
        for image, means, (family, weight) in zip(observed, whole.means(observed), families, strict=True):
            if (trend := _trend(whole, means, family)) is not None:
                mean = partial(np.average, weights=weights[valid])
                values, trend = image[valid], trend[valid].astype(float)
                trend -= mean(trend)
                if family == GAMMA:
                    each = np.log(mean(values.astype(float)) / mean(values / np.exp(trend)))
                else:
                    each = mean(trend * (values - trend / 2))
                saving += weight * each * weights.sum() - (not paid) * TREND_TERMS * np.log(len(values)) / 2
    return max(saving, 0)


def _trend(interiors: Interiors, means: Array, family: float) -> Array | None:
    """Under the gamma distribution a trend multiplies, and is that of the log. Counts of steps have none."""
    return None if family == COUNTS else interiors.trend(np.log(means) if family == GAMMA else means)
