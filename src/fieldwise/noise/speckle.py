"""Fully developed speckle: unit-mean gamma noise on intensity, and the distributions of its logarithm and powers."""

import numpy as np
from scipy import special

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array, Seed, Units

DB_PER_NEPER = 10 / float(np.log(10))
# Single precision holds the intensity of this many decibels either way, with room to spare.
MAX_DB = 300
# The log of nearly the largest number in single precision.
MAX_LOG = 85
# Terms of the covariance series. At any correlation the last is under a thousandth of the first.
ORDERS = np.arange(1, 65)


def to_intensity(values: Array, units: Units) -> Array:
    """Intensity from values in `units`. A negative amplitude stays negative."""
    if units == "db":
        return np.asarray(np.exp(values / DB_PER_NEPER))
    return values * np.abs(values) if units == "amplitude" else values


def bounded_intensity(values: Array, units: Units) -> Array:
    """`to_intensity`, where an untagged fill value in decibels must neither overflow nor vanish."""
    return to_intensity(np.clip(values, -MAX_DB, MAX_DB) if units == "db" else values, units)


def in_units(intensity: Array, units: Units) -> Array:
    """The inverse of `to_intensity`."""
    return from_intensity(intensity, np.zeros(1), units)[0]


def from_intensity(intensity: Array, std: Array, units: Units) -> tuple[Array, Array]:
    """A mean intensity and its standard deviation, in `units`."""
    if units == "intensity":
        return intensity, std
    # An estimate at or under zero has no logarithm, and says only that the truth is within its error of zero.
    positive = np.maximum(intensity, std / 10 + np.finfo(np.float32).tiny)
    if units == "db":
        return DB_PER_NEPER * np.log(positive), DB_PER_NEPER * std / positive
    return np.sqrt(np.maximum(intensity, 0)), std / (2 * np.sqrt(positive))


def power_mean(looks: float, power: float) -> float:
    """The mean of speckle raised to `power`."""
    return float(np.exp(special.gammaln(looks + power) - special.gammaln(looks)) / looks**power)


def log_mean(looks: float) -> float:
    return float(special.digamma(looks) - np.log(looks))


def log_variance(looks: float) -> float:
    return float(special.zeta(2, looks))


def looks_from_log_variance(variance: float) -> float:
    """The inverse of `log_variance`, by Newton's method on its nearly linear reciprocal."""
    looks = 0.5 + 1 / variance
    for _ in range(8):
        value = log_variance(looks)
        looks -= value * (1 - value / variance) / (2 * special.zeta(3, looks))
    return float(looks)


def exceeded(looks: float, probability: float) -> float:
    """The value that speckle exceeds with this probability."""
    return float(special.gammainccinv(looks, probability) / looks)


def power_covariance(looks: float, power: float, correlation: Array) -> Array:
    """The covariance of s^p / (p E s^p) for speckle s of this intensity correlation; of log s, for p = 0.

    For the bivariate gamma distribution it is (2F1(-p, -p; L; correlation) - 1) / p^2, summed here as a series
    so that it holds at p = 0 too.
    """
    ratios = (ORDERS[:-1] - power) ** 2 / ((ORDERS[:-1] + looks) * ORDERS[1:])
    series = np.power.outer(correlation, ORDERS) @ np.cumprod([1 / looks, *ratios])
    variance = (power_mean(looks, 2 * power) / power_mean(looks, power) ** 2 - 1) / power**2 if power else None
    return np.where(correlation < 1, series, variance or log_variance(looks))


def intensity_correlation(looks: float, log_correlation: Array) -> Array:
    """The correlation of intensity, from that of its logarithm."""
    table = np.linspace(0, 1, 65)
    return np.asarray(np.interp(log_correlation, power_covariance(looks, 0, table) / log_variance(looks), table))


def simulate(shape: tuple[int, int], looks: int, correlation: float = 0.0, *, rng: Seed = None) -> Array:
    """Unit-mean speckle with this lag-1 intensity correlation: the mean power of smoothed complex Gaussian looks."""
    rng = np.random.default_rng(rng)
    if not correlation:
        return rng.gamma(looks, 1 / looks, shape)
    widths = np.linspace(0.2, 4, 200)
    reached = [(t[1:] @ t[:-1] / (t @ t)) ** 2 for t, _ in map(gaussian, widths)]
    taps = gaussian(float(np.interp(correlation, reached, widths)))[0]
    taps, margin = taps / np.linalg.norm(taps), len(taps) // 2
    total = np.zeros(shape)
    for _ in range(2 * looks):
        part = smooth(rng.standard_normal(np.add(shape, 2 * margin), np.float32), (taps, taps))
        total += part[margin:-margin, margin:-margin] ** 2
    return total / (2 * looks)
