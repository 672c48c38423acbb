"""The log ratios of radar bands to their mean, denoised together after one step of Fisher scoring."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from fieldwise.core import averages
from fieldwise.core.bands import per_band, stack
from fieldwise.core.compiled import kernel
from fieldwise.core.threads import spread
from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.tasks.denoising.filters.network_filter import Networks
from fieldwise.tasks.denoising.filters.unit_filter import Design, UnitFilter

# The step filters (intensity / pilot)^POWER. The gamma likelihood's own power of 1 has too heavy a tail for a
# Gaussian filter, and the log's power of 0 wastes up to 2 dB; near this one the noise has no skew.
POWER = 0.45
# A pixel this improbable under the pilot is detail that the pilot missed, and the step would overshoot it.
OUTLIER_PROBABILITY = 1e-3
# The pilot is an `averages.blur` of this many levels. Its width matters little.
PILOT_LEVELS = 2
# Bands whose noise is the same have ratios with none, which must not be divided by.
MIN_VARIANCE = 1e-8
MAX_RATIO = 1e12
# So many dates show only coarse change in common, and are filtered together at half the resolution.
MAX_HALVED_BANDS = 16
# Where the two estimates differ by more than their variances allow, the joint one has missed something of one band's
# own. This share of the squared difference, times its ratio to those variances, is added to its variance.
DISAGREEMENT = 0.05
# Among three bands or more, a pixel this improbable beside the others is left out of their mean. Otherwise a ship on
# one date would be shared among all.
EVENT_PROBABILITY = 3e-3


@dataclass(frozen=True, eq=False)
class RatioFilter:
    weights: Array
    """Each band's share of the mean."""
    log_mean: Array
    power_mean: Array
    outlier: Array
    """The score that speckle exceeds with `OUTLIER_PROBABILITY`."""
    sigma: CoarseMap
    unit: UnitFilter
    alone: tuple[UnitFilter, ...]
    """If any, a filter for each ratio as the speckled image that it is."""
    log_std: CoarseMap
    event: Array
    """Each band's ratio to the mean of the others that speckle exceeds with `EVENT_PROBABILITY`."""

    @classmethod
    def fit(cls, logs: Array, weights: Array, noise: Noise, design: Design) -> Self:
        """`logs` is a `(band, window, row, col)` sample of the log intensity."""
        moments = np.array([_moments(looks) for looks in np.asarray(noise.looks)], np.float32)
        log_mean, log_std, power_mean, outlier, std = moments.T[..., None, None]
        centring = np.eye(len(weights)) - weights
        covariance = centring @ (np.outer(std, std) * np.asarray(noise.band_correlation)) @ centring.T
        sigma = np.sqrt(np.maximum(covariance.diagonal(), MIN_VARIANCE))
        correlation = np.clip(covariance / np.outer(sigma, sigma), -1, 1)
        np.fill_diagonal(correlation, 1)
        shape = Noise(sigma=sigma, correlation=noise.correlation, falloff=noise.falloff, band_correlation=correlation)
        shares = np.isfinite(logs) * per_band(weights)[..., None].astype(np.float32)
        mean = np.nansum(shares * logs, axis=0) / np.maximum(shares.sum(axis=0), 1e-30)
        standard = (logs - mean) / per_band(sigma)[..., None].astype(np.float32)
        if isinstance(design, Networks) and len(logs) > 2:
            unit: UnitFilter = (design.fit_halved if len(logs) <= MAX_HALVED_BANDS else design.fit)(standard, shape)
            alone = tuple(design.fit(standard[n], noise.bands(n)) for n in np.arange(len(logs))[:, None])
        else:
            unit, alone = design.fit(standard, shape), ()
        level = noise.level or CoarseMap(np.ones((1, 1, 1)))
        sigmas, log_stds = (
            CoarseMap((per_band(each) * level.values).astype(np.float32), level.shape) for each in (sigma, log_std)
        )
        looks = np.asarray(noise.looks)
        event = special.fdtri(2 * looks, 2 * (looks.sum() - looks), 1 - EVENT_PROBABILITY)
        weights, event = np.array([weights, event if alone else np.full(len(logs), MAX_RATIO)], np.float32)
        return cls(weights, log_mean, power_mean, outlier, sigmas, unit, alone, log_stds, event)

    def smooth(self, logs: Array) -> Array:
        """The pilot: a plain local average of each band's log ratio."""
        return stack([averages.blur(band, PILOT_LEVELS) for band in self._centred(logs - self.log_mean)])

    def pooled(self, logs: Array, pilot: Array, known: Array) -> Array:
        """The log of the known bands' mean, normalised first so that none outweighs the others where it is bright."""
        relative, mean = logs - pilot, np.empty((1, *logs.shape[1:]), np.float32)
        _mean_without_events(
            np.exp(relative, out=relative), np.ascontiguousarray(known), self.weights, self.event, mean[0]
        )
        return np.log(mean, out=mean)

    def __call__(
        self, logs: Array, pilot: Array, known: Array, origin: tuple[int, int], guide: Array
    ) -> tuple[Array, Array]:
        """From the log of each band over the despeckled mean: its estimate, up to a common term, and the variance."""
        residual = logs - pilot
        score = (np.exp(POWER * residual) / self.power_mean - 1) / POWER
        ratios = self._centred(pilot + known * np.minimum(score, np.maximum(residual, self.outlier)))
        del residual, score
        sigma = self.sigma.at(origin, logs.shape[1:])
        noise, variance = self.unit(ratios / sigma, known, origin, guide)
        ratios -= sigma * noise
        variance *= np.square(sigma)
        del noise
        if self.alone:
            single, single_variance = self._alone(logs, known, origin)
            difference = self._centred(single) - ratios
            variance += DISAGREEMENT * np.square(np.square(difference)) / (variance + single_variance)
            weight = variance / (variance + single_variance)
            ratios += weight * difference
            # The two err much alike, so the blend is no surer than they are on average.
            variance = 2 * weight * single_variance
        return ratios, variance

    def _alone(self, logs: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """Each ratio by itself. What happens on one date only is plain there, and spread thin over the components."""
        std = self.log_std.at(origin, logs.shape[1:])
        standard, variance = (logs - self.log_mean) / std, np.empty_like(logs)

        def denoise(n: int) -> None:
            noise, variance[n] = self.alone[n](standard[n, None], known[n, None], origin)
            standard[n] -= noise[0]

        spread(denoise, range(len(logs)))
        others = 1 - per_band(self.weights).astype(np.float32)
        return mean_intensity(standard, variance, std, logs), variance * np.square(std) * others

    def _centred(self, bands: Array) -> Array:
        return np.asarray(bands - np.tensordot(self.weights, bands, 1))


@kernel
def _mean_without_events(bands: Array, known: Array, weights: Array, event: Array, mean: Array) -> None:
    """A redescending M-estimate: the further a band exceeds its `event` ratio, the more it counts as the others do."""
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-20)
    total, share, kept = np.empty((3, bands.shape[2]), np.float32)
    for row in range(bands.shape[1]):
        for col in range(len(total)):
            total[col] = share[col] = kept[col] = 0
        for band in range(len(bands)):
            values, seen, usual = bands[band, row], known[band, row], weights[band]
            for col in range(len(total)):
                weight = usual if seen[col] else zero
                total[col] += weight * values[col]
                share[col] += weight
        for band in range(len(bands)):
            values, seen, usual, limit = bands[band, row], known[band, row], weights[band], event[band]
            for col in range(len(total)):
                weight, value = usual if seen[col] else zero, values[col]
                rest = share[col] - weight
                # The mean of fewer others is less sure.
                ratio = limit * (one - usual) / max(rest, np.float32(1e-3))
                others = max(total[col] - weight * value, np.float32(1e-6) * total[col]) / max(rest, tiny)
                under = min(ratio * others / max(value, tiny), one)
                kept[col] += weight * (max(value * under**3, others) if under < one else value)
        for col in range(len(total)):
            mean[row, col] = max(kept[col] / share[col], tiny) if share[col] else one


def mean_intensity(estimate: Array, variance: Array, std: Array, observed: Array) -> Array:
    """Its log, from a filter's estimate and variance, both in units of `std`, and from the log that was observed."""
    # The networks estimate the mean amplitude, whose square is under the mean intensity by this much.
    logs = (estimate + std / 4 * variance) * std
    # An estimate that rests on one pixel, such as a point target's, needs no correction for the bias of a mean of logs.
    lone = np.unravel_index(np.flatnonzero(variance == 1), logs.shape)
    logs[lone] = np.minimum(logs[lone], observed[lone])
    return np.asarray(logs)


def _moments(looks: float) -> tuple[float, ...]:
    mean = speckle.power_mean(looks, POWER)
    outlier = (speckle.exceeded(looks, OUTLIER_PROBABILITY) ** POWER / mean - 1) / POWER
    std = speckle.power_covariance(looks, POWER, np.ones(1))[0] ** 0.5
    return speckle.log_mean(looks), speckle.log_variance(looks) ** 0.5, mean, outlier, std
