"""Two dates, as a difference that is zero on average where nothing changed, and white between bands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.bands import broadcasting
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.models import DARKEST
from fieldwise.tasks.change.background import averaged, centre_and_spread, unchanged
from fieldwise.tasks.change.registration import Registration

# Amplitudes are averaged this much before their ratio, which tames the log of a dark speckle and blurs no edge.
PRESMOOTHING = 0.6
# The width of the average on which the dates are matched, and on which a change of several bands has its direction.
WIDTH = 2.0
# Pixels enough to fix a gain or a covariance to a few percent.
MAX_PIXELS, MAX_WINDOWS = 2**14, 64
# Gains and shifts need fewer, so beyond this many bands they are fitted on fewer, down to this share.
FULL_BANDS, MIN_EFFORT = 16, 1 / 8
# Their covariance is fitted in rounds, to the pixels within this squared distance a band, and between these shares.
FARTHEST, KEPT, ROUNDS = 4.0, (0.1, 0.7), 4
# Bands that repeat others leave directions without variance, which are given this much.
MIN_EIGENVALUE = 0.02
# One way to compare the dates is clearly better than another if it leaves this share of the disagreement.
BETTER = 0.7
# A ratio magnifies additive noise on dark ground. Up to this many times, it does no harm.
MAX_UNEVENNESS = 1.6
MAX_POLARISATIONS = 2


@dataclass(frozen=True, eq=False)
class Comparison:
    """Radar is compared by the log of the ratio of amplitudes, and anything else by the difference after a gain."""

    units: tuple[Units, Units] | None
    floors: Array
    """Radar: added to each date's amplitudes. Otherwise: taken from its values. `(date, band, 1, 1)`."""
    gains: Array
    centre: Array
    whitening: Array
    registration: Registration | None = None
    """Not where speckle hides the slopes that it needs."""
    shot: Array | None = None
    """Where photons are counted: by what share of the usual variance each unit of each band's level raises it."""

    @classmethod
    def fit(cls, sample: Array, usable: Array, noises: tuple[Noise, Noise], stated: bool = False) -> Self:
        """`sample` is `(date, band, window, row, col)`. Unless the kind of noise was `stated`, the pair has a say."""
        whole, (sample, picked) = sample, _thinned(sample, usable, max(FULL_BANDS / sample.shape[1], MIN_EFFORT))

        def misfit(comparison: Comparison) -> float:
            """How much the dates disagree, relative to how much they vary."""
            levels = picked(averaged(comparison._stabilised(sample), WIDTH))
            disagreement = sum(centre_and_spread(band)[1] for band in levels[1] - levels[0])
            return float(disagreement / (np.sum(np.std(levels, axis=-1)) + 1e-20))

        bands, pixels, found = sample.shape[1], picked(sample), [noise.units for noise in noises if noise.units]
        medians = np.median(pixels, axis=-1)
        # Until they are fitted, the gains only bring any scale within reach of single precision.
        sizes = [np.median(band[band > 0]) if band.any() else 1 for band in np.hstack(abs(pixels - medians[..., None]))]
        plain = cls(None, medians, np.ones((2, 1)) / sizes, np.zeros(bands), np.eye(bands))
        if found:
            fitted, mixed = (plain._for_radar(pixels, (found[0], second)) for second in (found[0], found[-1]))
            if found[0] != found[-1] and misfit(mixed) < BETTER * misfit(fitted):
                fitted = mixed
        else:
            fitted = replace(plain, gains=plain.gains * _gains(picked(averaged(plain._stabilised(sample), WIDTH))))
            # Texture or a filter can hide speckle, so what may be radar is compared as radar unless that fits worse.
            if not stated and bands <= MAX_POLARISATIONS and pixels.min() >= 0:
                ratio = plain._for_radar(pixels, ("amplitude", "amplitude"))
                uneven, otherwise = (
                    _unevenness(each.difference(sample), sample[0], picked) for each in (ratio, fitted)
                )
                if uneven < MAX_UNEVENNESS and (otherwise > MAX_UNEVENNESS or BETTER * misfit(ratio) < misfit(fitted)):
                    fitted = ratio
            if not fitted.units and all(noise.kind == "poisson" for noise in noises):
                counted = np.maximum(fitted.floors[0] - np.asarray(noises[0].offset), np.asarray(noises[0].gain))
                fitted = replace(fitted, shot=1 / (fitted.gains[0] * counted + 1e-20))
            levels = fitted._stabilised(sample)
            centre = np.array([centre_and_spread(band)[0] for band in picked(levels[1] - levels[0])])
            fitted = replace(fitted, centre=centre)
            fitted = replace(fitted, registration=Registration.fit(fitted.difference(sample), levels, picked))
        return fitted.centred(whole, usable)

    def centred(self, sample: Array, usable: Array) -> Self:
        """With the centre and the whitening of the unchanged among the `usable` pixels."""
        sample, picked = _thinned(sample, usable)
        centre, whitening = _unchanged_distribution(picked(averaged(self.difference(sample), WIDTH)))
        return replace(self, centre=self.centre + centre, whitening=whitening)

    @property
    def same_level(self) -> float | None:
        """The brightening of ground whose level is the same on both dates, if they are calibrated alike."""
        return -float(self.centre.mean()) if self.units else None

    def _for_radar(self, pixels: Array, units: tuple[Units, Units]) -> Self:
        floors = [DARKEST**0.5 * np.mean(_amplitude(*date), axis=-1) for date in zip(pixels, units, strict=True)]
        # Whole grey levels cannot tell apart what is darker than one.
        step = [float(np.all(date % 1 == 0) and unit != "db") for date, unit in zip(pixels, units, strict=True)]
        return replace(self, units=units, floors=np.maximum(floors, np.array(step)[:, None] + 1e-37))

    def _stabilised(self, pair: Array) -> Array:
        """Both dates on the scale on which they are subtracted."""
        floors, gains = (broadcasting(values, pair.ndim).astype(pair.dtype) for values in (self.floors, self.gains))
        if not self.units:
            with np.errstate(over="ignore"):
                return averaged(np.clip((pair - floors) * gains, -1e9, 1e9), PRESMOOTHING)
        amplitudes = np.stack([_amplitude(*date) for date in zip(pair, self.units, strict=True)])
        return np.asarray(np.log(averaged(amplitudes + floors, PRESMOOTHING)))

    def difference(self, pair: Array) -> Array:
        """`(band, ...)` from `(date, band, ...)`, NaN where any band of either date is missing."""
        known = np.isfinite(pair).all(axis=(0, 1))
        levels = self._stabilised(pair if known.all() else np.where(known, pair, np.nan))
        difference = levels[1] - levels[0] - broadcasting(self.centre, pair.ndim - 1).astype(np.float32)
        if self.shot is not None:
            # By the darker date, so that a change does not discount itself.
            excess = broadcasting(self.shot, difference.ndim) * averaged(levels.min(axis=0), WIDTH)
            difference /= np.sqrt(1 + np.maximum(excess, 0))
        return self.registration.corrected(difference, levels) if self.registration else difference

    def signals(self, pair: Array) -> tuple[Array, Array]:
        """How far each pixel changed, and how much it brightened. For one band the two are the same.

        Of several bands, the first is the difference along the direction that it has nearby. Unlike its length,
        that has noise which averages away.
        """
        difference = self.difference(pair)
        if len(difference) == 1:
            return difference[0], difference[0]
        white = np.tensordot(self.whitening.astype(np.float32), difference, 1)
        nearby = averaged(white, WIDTH)
        return np.sum(white * nearby, axis=0) / (np.linalg.norm(nearby, axis=0) + 1e-20), difference.mean(axis=0)


def comparable(pair: Array) -> Array:
    """The pixels that say how unchanged ground varies. Those saturated or filled on both dates do not."""
    known = np.asarray(np.isfinite(pair).all(axis=(0, 1)))
    same = np.ones(known.shape, bool)
    same[..., 1:, 1:] = np.all(
        (pair[..., 1:, 1:] == pair[..., 1:, :-1]) & (pair[..., 1:, 1:] == pair[..., :-1, 1:]), axis=(0, 1)
    )
    squares, varied = same[:, 1:, 1:] & same[:, 1:, :-1] & same[:, :-1, 1:] & same[:, :-1, :-1], known.copy()
    for down, right in np.ndindex(2, 2):
        varied[:, down:, right:][:, : squares.shape[1], : squares.shape[2]] &= ~squares
    # A drawing is flat nearly everywhere, and its edges alone would mislead.
    return np.asarray(varied if varied.sum() > 0.2 * known.sum() else known)


def _thinned(sample: Array, usable: Array, effort: float = 1) -> tuple[Array, Callable[[Array], Array]]:
    """The first windows that have usable pixels, and a function that picks enough of those from any image of them."""
    windows = np.flatnonzero(usable.any(axis=(1, 2)))[:MAX_WINDOWS]
    if not len(windows):
        raise InputError("The two dates have no pixel in common: check their nodata values and their extents.")
    chosen = np.flatnonzero(usable[windows])
    # An even stride would keep to the same columns of every window.
    chosen = chosen[:: len(chosen) // round(min(effort, 1) * MAX_PIXELS) | 1]
    return sample[:, :, windows], lambda image: image.reshape(*image.shape[:-3], -1)[..., chosen]


def _amplitude(values: Array, units: Units) -> Array:
    if units == "amplitude":
        return np.maximum(values, 0)
    return np.asarray(np.sqrt(np.maximum(speckle.bounded_intensity(values, units), 0)))


def _unevenness(difference: Array, image: Array, picked: Callable[[Array], Array]) -> float:
    """How many times noisier the first band's difference is on dark ground than on bright, or the other way."""
    level = picked(averaged(image[0], WIDTH))
    detail = np.abs(picked(difference[0] - averaged(difference[0], WIDTH)))
    dark, bright = level <= np.quantile(level, 0.25), level >= np.quantile(level, 0.75)
    least, most = sorted(float(np.median(detail[ground])) for ground in (dark, bright))
    return most / least if least else np.inf


def _gains(levels: Array) -> Array:
    """Gains that give the first date unit spread, and the second the same contrast between pairs of pixels.

    The ratio of contrasts is the commonest one. A pair counts only as far as both dates show its contrast.
    """
    steps = levels - levels[..., np.random.default_rng(0).permutation(levels.shape[-1])]
    gains = np.ones(levels.shape[:2])
    for band, (before, after) in enumerate(steps.swapaxes(0, 1).astype(float)):
        gains[:, band] = 1 / (before.std() or after.std() or 1)
        if (alike := before * after > 0).any():
            before, after = np.abs(before[alike]), np.abs(after[alike])
            weights = np.cumsum(np.minimum(before / np.median(before), after / np.median(after)).clip(max=2))
            drawn = weights.searchsorted(np.linspace(0, weights[-1], len(weights)))
            gains[1, band] *= np.exp(centre_and_spread(np.log(before / after)[drawn])[0])
    return gains


def _unchanged_distribution(differences: Array) -> tuple[Array, Array]:
    """The centre of the unchanged among `(band, pixel)` differences, and a matrix that whitens them."""
    centre, spreads = np.transpose([unchanged(band) for band in differences])
    spreads = np.maximum(spreads, 1e-2 * spreads.max() + 1e-4)
    standard, whitening = (differences - centre[:, None]) / spreads[:, None], np.eye(len(centre))
    for _ in range(ROUNDS * (len(centre) > 1)):
        distances = np.square(whitening @ standard).sum(axis=0)
        kept = standard[:, distances <= np.clip(FARTHEST * len(centre), *np.quantile(distances, KEPT))]
        values, vectors = np.linalg.eigh(kept @ kept.T / kept.shape[1])
        whitening = vectors.T / np.sqrt(np.maximum(values, MIN_EIGENVALUE))[:, None]
    return centre, whitening / spreads
