"""One brightness for a series whose contents change."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array

# Of the histograms of log brightness. They reach a factor of 55 each way from the median.
BIN, REACH, SMOOTHING = 0.004, 4, 4
# At one half, matching the largest class of one image to another class of the next would fit as well as the truth.
FLATTENING = 0.3


def exposures(logs: Sequence[Array]) -> Array:
    """The log exposure of each of several samples of log brightness, with a mean of zero.

    Means or medians would take the growth of a dark class for a dimmer lamp. So the histograms are flattened, and each
    is slid until its modes meet those of the earlier ones.
    """
    found, reference = np.full(len(logs), np.nan), np.zeros(bins := round(2 * REACH / BIN))
    for n, sample in enumerate(logs):
        if not len(values := sample[np.isfinite(sample)]):
            continue
        found[n] = np.median(values)
        if reference.any():
            fits = np.correlate(_flattened(values - found[n], bins), reference, "full")
            found[n] += BIN * (np.argmax(fits) - bins + 1)
        reference += _flattened(values - found[n], bins)
    return np.nan_to_num(found - np.nanmean(found)) if reference.any() else np.zeros(len(logs))


def _flattened(values: Array, bins: int) -> Array:
    counts = np.histogram(values, bins, (-REACH, REACH))[0] / len(values)
    return np.asarray(ndimage.gaussian_filter1d(counts, SMOOTHING) ** FLATTENING)
