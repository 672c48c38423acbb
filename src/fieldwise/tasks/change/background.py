"""The distribution of what did not change, measured among what did."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fieldwise.core import averages, masks
from fieldwise.core.errors import InputError
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array

Picked: TypeAlias = Callable[[Array], Array]
"""Takes the same pixels from any `(..., window, row, col)` image of a sample."""

# The width of the average on which the dates are matched, and on which a change of several bands has its direction.
WIDTH = 2.0
# Populations are sought in averages of these widths, since narrow ones hide faint change and wide ones thin change.
WIDTHS = (1.3, 2.6, 5.2, 10.4)
# Pixels enough to fix a gain or a covariance to a few percent.
MAX_PIXELS = 2**14
# Values beyond this many standard deviations are left out, which leaves a Gaussian this share of its spread.
# Any wider, and a faint change of a third of the scene is swallowed.
TRIM, TRIMMED_SPREAD = 1.5, 0.7426
# The search starts from the narrowest range that holds this share of the values.
CORE = 0.3
# The standard deviation of a Gaussian over the width of that range.
SPREAD_PER_CORE = 1.3
ROUNDS = 12
# The spread of noise falls as about this power of the width. The average that keeps up with it best is the purest.
PURITY = 0.75
# Two populations are distinct this many standard deviations apart, if the smaller has this share of the values.
APART, MIN_SHARE = 3.0, 0.02


def averaged(image: Array, width: float) -> Array:
    """A Gaussian average over the last two axes that leaves out NaN, and keeps it."""
    known = np.isfinite(image)
    average = averages.smooth_known(image, known, gaussian(width))
    return average if known.all() else np.where(known, average, np.nan)


def usable(pair: Array) -> Array:
    """The pixels that say how unchanged ground varies. Those saturated or filled on both dates do not."""
    known = np.asarray(np.isfinite(pair).all(axis=(0, 1)))
    flat = np.all(pair == np.roll(pair, 1, -1), axis=(0, 1)) & np.all(pair == np.roll(pair, 1, -2), axis=(0, 1))
    varied = known & ~masks.dilated(flat & np.roll(flat, (1, 1), (-2, -1)), 3)
    # A drawing is flat nearly everywhere, and its edges alone would mislead.
    return np.asarray(varied if varied.sum() > 0.2 * known.sum() else known)


def picker(mask: Array) -> Picked:
    if not (chosen := np.flatnonzero(mask)).size:
        raise InputError("The two dates have no pixel in common: check their nodata values and their extents.")
    # An even stride would keep to the same columns of every window.
    chosen = chosen[:: len(chosen) // MAX_PIXELS | 1]
    return lambda image: image.reshape(*image.shape[:-3], -1).take(chosen, axis=-1)


def level_ground(means: Array) -> Array:
    """Values from the flatter half of `(window, row, col)` averages, since blurred edges would join populations."""
    values = means[:, ::2, ::2]
    slopes = sum(np.square(np.roll(values, 1, axis) - np.roll(values, -1, axis)) for axis in (1, 2))
    known = np.flatnonzero(np.isfinite(values))
    known = known[:: len(known) // (4 * MAX_PIXELS) | 1]
    return np.asarray(values.ravel()[known[np.argsort(np.ravel(slopes)[known])[: 1 + len(known) // 2]]])


def unchanged(image: Array) -> tuple[float, Array]:
    """The centre of unchanged ground in a `(window, row, col)` difference, and its spread at each of `WIDTHS`.

    It is the densest population in the average that shows it purest, unless there is one near zero: a flood may cover
    most of a scene.
    """
    grounds = [level_ground(averaged(image, width)) for width in WIDTHS]
    if not grounds[0].size:
        return 0.0, np.zeros(len(WIDTHS))
    centres, spreads = np.transpose([centre_and_spread(values) for values in grounds])
    centre = centres[np.argmin(spreads * np.power(WIDTHS, PURITY))]
    for values, spread in zip(grounds[::-1], spreads[::-1], strict=True):
        near = values[np.abs(values) < abs(centre) / 2]
        if abs(centre) > APART * spread and len(near) > MIN_SHARE * len(values):
            other, its_spread = centre_and_spread(near)
            centre = other if abs(other) < abs(centre) / APART and its_spread <= APART * spread else centre
    # A wide average has few independent values, and its spread cannot fall faster than that of white noise.
    return float(centre), np.maximum(spreads, spreads[0] * WIDTHS[0] / np.array(WIDTHS))


def centre_and_spread(values: Array) -> tuple[float, float]:
    """The mean and standard deviation of the densest population among some finite values."""
    values = np.sort(values).astype(float)
    count = int(CORE * len(values))
    first = int(np.argmin(values[count:] - values[: len(values) - count]))
    centre, spread = values[first + count // 2], SPREAD_PER_CORE * (values[first + count] - values[first])
    for _ in range(ROUNDS):
        low, high = values.searchsorted(centre - TRIM * spread), values.searchsorted(centre + TRIM * spread, "right")
        if len(near := values[low:high]) < 2:
            break
        offsets = near - (centre := near.sum() / len(near))
        spread = (offsets @ offsets / len(near)) ** 0.5 / TRIMMED_SPREAD
    return float(centre), float(spread)
