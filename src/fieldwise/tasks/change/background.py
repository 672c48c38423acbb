"""The distribution of what did not change, measured among what did."""

import numpy as np

from fieldwise.core import averages
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array

# Values beyond this many standard deviations are left out, which leaves a Gaussian this share of its spread.
# Any wider, and a faint change of a third of the scene is swallowed.
TRIM, TRIMMED_SPREAD = 1.5, 0.7426
# The search starts from the narrowest range that holds this share of the values.
CORE = 0.3
# The standard deviation of a Gaussian over the width of that range.
SPREAD_PER_CORE = 1.3
ROUNDS = 12
# Two populations are distinct this many standard deviations apart, if the smaller has this share of the values.
APART, MIN_SHARE = 3.0, 0.1


def averaged(image: Array, width: float) -> Array:
    """A Gaussian average over the last two axes that leaves out NaN, and keeps it."""
    known = np.isfinite(image)
    average = averages.smooth_known(image, known, gaussian(width))
    return average if known.all() else np.where(known, average, np.nan)


def unchanged(values: Array) -> tuple[float, float]:
    """`centre_and_spread` of a population at zero, if there is one: a flood may cover most of a scene."""
    centre, spread = centre_and_spread(values)
    near = values[np.abs(values) < abs(centre) / 2]
    if abs(centre) > APART * spread and len(near) > MIN_SHARE * len(values):
        other = centre_and_spread(near)
        if abs(other[0]) < abs(centre) / 4:
            return other
    return centre, spread


def centre_and_spread(values: Array) -> tuple[float, float]:
    """The mean and standard deviation of the densest population among some finite values."""
    values = np.sort(values).astype(float)
    count = int(CORE * len(values))
    first = int(np.argmin(values[count:] - values[: len(values) - count]))
    centre, spread = values[first + count // 2], SPREAD_PER_CORE * (values[first + count] - values[first])
    for _ in range(ROUNDS):
        low, high = values.searchsorted(centre - TRIM * spread), values.searchsorted(centre + TRIM * spread, "right")
        if high - low < 2:
            break
        centre, spread = values[low:high].mean(), values[low:high].std() / TRIMMED_SPREAD
    return float(centre), float(spread)
