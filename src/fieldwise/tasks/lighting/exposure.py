"""One brightness and contrast for a series whose contents change."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fieldwise.core.types import Array

# Of the histograms of log brightness. They reach a factor of 55 each way from the median.
BIN, REACH, SMOOTHING = 0.004, 4, 4
# At one half, matching the largest class of one image to another class of the next would fit as well as the truth.
FLATTENING = 0.3
# The powers by which a stain's depth or a detector's contrast may differ, and the bins of the joint histogram.
CONTRASTS, JOINT_BINS = np.geomspace(0.5, 2, 21), 32
# Another contrast must improve the fit by this times its logarithm. In grey, where one class stretched can pass for
# another that is yet to grow, it needs far more.
COLOUR_COST, GREY_COST = 0.03, 0.3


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


def contrast(logs: Array, reference: Array) -> float:
    """The power that makes a `(band, ...)` sample of log brightness most like another. Its bands share it."""
    logs, reference = (each[:3, np.isfinite(each[:3]).all(axis=0)] for each in (logs, reference))
    if not (logs.size and reference.size):
        return 1.0
    low, high = np.percentile(reference, (0.1, 99.9), axis=1)
    ranges = np.transpose([low - (margin := (high - low) / 2 + BIN), high + margin])

    def joint(sample: Array) -> Array:
        counts = np.histogramdd(sample.T.clip(*ranges.T), JOINT_BINS, ranges.tolist())[0]
        flat = ndimage.gaussian_filter(counts, 0.7).ravel() ** FLATTENING
        return np.asarray(flat / np.linalg.norm(flat))

    wanted, fits = joint(reference), []
    for trial in CONTRASTS[:, None, None] * logs:
        shifts = np.diff([exposures(pair) for pair in zip(reference, trial, strict=True)])
        fits.append(np.log(joint(trial - shifts) @ wanted + 1e-9))
    return float(CONTRASTS[np.argmax(fits - (GREY_COST if len(logs) == 1 else COLOUR_COST) * abs(np.log(CONTRASTS)))])


def _flattened(values: Array, bins: int) -> Array:
    counts = np.histogram(values, bins, (-REACH, REACH))[0] / len(values)
    return np.asarray(ndimage.gaussian_filter1d(counts, SMOOTHING) ** FLATTENING)
