"""From a sensor's bands to a few components whose noise is stabilised to unit variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.types import Array
from fieldwise.transforms.mnf import mnf

# Further components of a hyperspectral cube hold more noise than a few training areas can learn to ignore.
MAX_COMPONENTS = 20
# Directions across the bands with less than this share of a band's variance as noise are copies.
MIN_VARIANCE = 1e-6
# An image with no noise is taken to have this share of its own variance.
MIN_NOISE = 1e-4
# The sample is clipped to these percentiles, so that a few wild pixels do not choose the components.
CLIP_PERCENTILES = (0.1, 99.9)
# Components are held within this, so that an untagged fill value cannot overflow.
MAX_CONTRAST = 1e4
# A band may take logs if no more than this share is negative, as it is after thermal noise is removed.
MAX_NEGATIVE = 0.1
# More pairs of neighbours than the first number change nothing, and the second is enough to go by.
MAX_PIXELS, MIN_PAIRS = 20_000, 1000
# Another scene is in other units if its spread differs by this factor and its median is outside the first one's range.
OTHER_UNITS_SPREAD = 20
# Or if its percentiles are this many times nearer to the roots or the squares of the first one's, in the log.
OTHER_POWER = 3


@dataclass(frozen=True, eq=False)
class Bands:
    """Logs where they stabilise the variance, then the minimum noise fraction (MNF) transform, clearest first."""

    log_offsets: Array
    """What is added to each band before its log is taken, or 0 for a band that is used as it is."""
    centres: Array
    projection: Array
    percentiles: Array
    """Each band's 1st, 50th and 99th, as given."""

    @classmethod
    def fit(cls, sample: Array) -> Self:
        """`sample` is `(band, window, row, col)`."""
        pairs = _neighbours(sample)
        pairs = np.clip(pairs, *np.percentile(pairs[:, 0], CLIP_PERCENTILES, axis=1)[..., None, None])
        percentiles = np.percentile(pairs[:, 0], [1, 50, 99], axis=1)
        log_offsets = np.array([_log_offset(band) for band in pairs])
        pairs = _logged(pairs, log_offsets)
        centres, spreads = pairs.mean(axis=(1, 2)), pairs.std(axis=(1, 2))
        spreads[np.ptp(pairs, axis=(1, 2)) == 0] = np.inf
        pairs = (pairs - centres[:, None, None]) / spreads[:, None, None]
        values, steps = pairs.reshape(len(pairs), -1), pairs[:, 0] - pairs[:, 1]
        total = values @ values.T / values.shape[1]
        noise = steps @ steps.T / (2 * steps.shape[1]) + MIN_NOISE * total
        projection = mnf(total, noise, MIN_VARIANCE)[:MAX_COMPONENTS]
        if not len(projection):
            return cls(log_offsets, centres, np.eye(1, len(sample)), percentiles)
        # Each component grows with brightness, whichever sign the eigenvectors came with.
        projection *= np.where(projection @ values @ values.sum(axis=0) < 0, -1, 1)[:, None]
        return cls(log_offsets, centres, projection / spreads, percentiles)

    def __len__(self) -> int:
        return len(self.log_offsets)

    def __call__(self, values: Array) -> Array:
        """The components of `(band, ...)` values in single precision, NaN where any band is missing."""
        flat = values.reshape(len(values), -1)
        missing = ~measured(flat)
        with np.errstate(over="ignore", invalid="ignore"):
            centred = _logged(flat, self.log_offsets)
            centred -= self.centres.astype(flat.dtype)[:, None]
            components = np.dot(self.projection.astype(flat.dtype), centred)
        components = np.clip(components, -MAX_CONTRAST, MAX_CONTRAST, out=components).astype(np.float32, copy=False)
        components[:, missing | np.isnan(components).any(axis=0)] = np.nan
        return np.asarray(components).reshape(-1, *values.shape[1:])

    def in_other_units(self, sample: Array) -> Array:
        """Which bands of another scene's sample cannot be in the units that these were."""
        low, middle, high = np.percentile(_neighbours(sample)[:, 0], [1, 50, 99], axis=1)
        own_low, own_middle, own_high = self.percentiles
        spread, own_spread = high - low, own_high - own_low
        wider = (spread > OTHER_UNITS_SPREAD * own_spread) & ((own_middle < low) | (own_middle > high))
        narrower = (own_spread > OTHER_UNITS_SPREAD * spread) & ((middle < own_low) | (middle > own_high))
        other_sign = (own_middle < 0) & (own_high < low) & (low >= 0)
        other_sign |= (middle < 0) & (high < own_low) & (own_low >= 0)
        with np.errstate(all="ignore"):
            # Amplitude for intensity halves the log of every percentile, and the reverse doubles it.
            logs, own_logs = np.log([low, middle, high]), np.log(self.percentiles)
            kept, halved, doubled = (np.abs(logs - k * own_logs).max(axis=0) / min(k, 1) for k in (1, 0.5, 2))
            power = np.minimum(halved, doubled / 2) < np.minimum(kept / OTHER_POWER, 1)
        return np.asarray((spread > 0) & (own_spread > 0) & (wider | narrower | other_sign | power))


def measured(values: Array) -> Array:
    """Where every band of `(band, ...)` values holds a measurement."""
    return np.asarray(np.isfinite(values).all(axis=0))


def _neighbours(sample: Array) -> Array:
    """`(band, 2, pair)`: valid pixels beside each other or, if there are none, each valid pixel twice."""
    valid = measured(sample)
    if not valid.any():
        raise checks.no_valid_pixel()
    places = np.where(valid, np.arange(valid.size).reshape(valid.shape), -1)
    below, beside = (places[:, :-1], places[:, 1:]), (places[..., :-1], places[..., 1:])
    pairs = np.hstack([np.stack(pair).reshape(2, -1) for pair in (below, beside)])
    pairs = pairs[:, :: 1 + 2 * (int(valid.sum()) // MAX_PIXELS)]
    pairs = pairs[:, pairs.min(axis=0) >= 0]
    values = np.asarray(sample.reshape(len(sample), -1).take(pairs if pairs.size else [places[valid]] * 2, 1), float)
    # A pixel at the very bottom or top in every band is likely a fill value, which would set the scale of the rest.
    extreme = (values == values.min()).all(axis=0) | (values == values.max()).all(axis=0)
    inner = values.compress(~extreme.any(axis=0), axis=-1)
    return inner if np.count_nonzero((inner[:, 0] != inner[:, 1]).any(axis=0)) > MIN_PAIRS else values


def _log_offset(pairs: Array) -> float:
    """Logs are taken if the steps between neighbours are then likelier, counting the Jacobian (Box and Cox)."""
    positive = pairs[0, pairs[0] > 0]
    if not positive.size or np.mean(pairs < 0) > MAX_NEGATIVE:
        return 0.0
    # Zeros, and what is negative, come out a little below the darkest pixels.
    offset = float(np.percentile(positive, 1) / 10)
    logs = np.log(np.maximum(pairs, 0) + offset)
    stabilises = np.abs(logs[0] - logs[1]).mean() * np.exp(logs.mean()) < np.abs(pairs[0] - pairs[1]).mean()
    return offset if stabilises else 0.0


def _logged(values: Array, log_offsets: Array) -> Array:
    result = values.copy()
    for band in np.flatnonzero(log_offsets):
        result[band] = np.log(np.maximum(values[band], 0) + float(log_offsets[band]))
    return result
