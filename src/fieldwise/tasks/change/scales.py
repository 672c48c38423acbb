"""The variance-stabilised scale on which two dates are subtracted. Pairs are `(date, band, ..., row, col)`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.bands import are_whole, broadcasting
from fieldwise.core.quantiles import median, quantile
from fieldwise.core.types import Array, Units
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.fringe import without_fringe
from fieldwise.noise.models import DARKEST, NoiseModel, SpeckleModel, speckle_model
from fieldwise.tasks.change.background import MIN_SHARE, WIDTH, Picked, averaged, centre_and_spread

# Amplitudes are averaged this much before their ratio, which tames the log of a dark speckle and blurs no edge.
PRESMOOTHING = 0.6
# Ground 30 dB under the upper quartile is a product's fringe. Water is brighter.
FRINGE = 1e-3
# Calm water is at least this far under bright ground, in nepers of amplitude (13 dB). Pictures have less range.
DARK, DARK_IN_PICTURES = 1.5, 1.0
# Floors that are tried, over the bright ground's intensity, until water differs at most this many times as much.
FLOORS, MAX_UNEVENNESS = [0.0, *np.geomspace(0.002, 0.25, 15).tolist()], 1.5


@dataclass(frozen=True, eq=False)
class Logarithmic:
    """For radar: the log of the amplitude, with a noise floor. The arrays are `(date, band)`."""

    models: tuple[SpeckleModel, ...]
    offsets: Array
    """They undo each model's scaling, so that calibrated ground that did not change differs by zero."""
    whole_numbers: bool
    floors: Array

    @classmethod
    def fit(cls, pair: Array, picked: Picked, noises: tuple[Noise, Noise], units: list[Units]) -> Self:
        """Two `units` may differ by a mistake, so they are both believed only if that fits better."""
        pixels, zeros = picked(pair), np.zeros(pair.shape[:2])
        floor = np.max([zeros[0] + (0 if noise.floor is None else noise.floor) for noise in noises], axis=0)
        half, tried = pixels.shape[-1] // 2, []
        bright = np.partition(pixels, half)[..., half:]
        for both in dict.fromkeys([(units[0], units[0]), (units[0], units[-1])]):
            models = tuple(speckle_model(Noise(units=both[n], floor=floor), bright[n]) for n in (0, 1))
            usual = [speckle.bounded_intensity(model.typical, model.units) for model in models]
            whole_numbers = "db" not in both and are_whole(pixels)
            scale = cls(models, np.log(np.divide(usual[0], usual)) / 2, whole_numbers, zeros)
            levels = np.nan_to_num(picked(averaged(scale.levels(pair), WIDTH)))
            misfit = centre_and_spread(levels[1, 0] - levels[0, 0])[1] / (levels.std(axis=-1).sum() + 1e-9)
            tried.append((misfit, scale, levels))
        _, scale, levels = min(tried, key=lambda each: each[0])
        floors = [_floor(band, DARK_IN_PICTURES if scale.whole_numbers else DARK) for band in levels.swapaxes(0, 1)]
        return replace(scale, floors=floors * np.exp(2 * scale.offsets))

    def above_floor(self, levels: Array) -> Array:
        """Where either date has more echo than floor. Other ground varies too little to show what no change is."""
        limits = np.log(2 * (self.floors[0] + self.models[0].floor) + 1e-30) / 2
        return np.asarray(np.any(averaged(levels, WIDTH).max(axis=0) > _like(limits, levels[0]), axis=0))

    def levels(self, pair: Array) -> Array:
        amplitudes = []
        for model, floor, date in zip(self.models, self.floors, pair, strict=True):
            intensity = model.intensity(date)
            # Whole grey levels cannot tell apart what is darker than one.
            least = model.intensity(np.ones(len(date))) if self.whole_numbers else np.full(len(date), DARKEST)
            if not self.whole_numbers:
                intensity = without_fringe(intensity, FRINGE + _like(model.floor, date))
            amplitudes.append(np.sqrt(np.clip(intensity + _like(floor, date), 0, 1e30)) + _like(least**0.5, date))
        return np.asarray(np.log(_presmoothed(np.stack(amplitudes), pair)) - _like(self.offsets, pair), np.float32)


@dataclass(frozen=True, eq=False)
class Linear:
    """For other images: an offset and a gain for each date and band."""

    model: NoiseModel
    offsets: Array
    gains: Array

    @classmethod
    def fit(cls, pair: Array, picked: Picked, model: NoiseModel) -> Self:
        values = np.stack([model.stabilise(date) for date in picked(pair)])
        medians = np.median(values, axis=-1)
        # Until they are fitted, the gains only bring any scale within reach of single precision.
        sizes = [median(band[band > 0]) if band.any() else 1 for band in np.hstack(abs(values - medians[..., None]))]
        plain = cls(model, medians, np.ones((2, 1)) / sizes)
        return replace(plain, gains=plain.gains * _gains(picked(averaged(plain.levels(pair), WIDTH))))

    def levels(self, pair: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.stack([self.model.stabilise(date) for date in pair]) - _like(self.offsets, pair)
            return _presmoothed(np.clip(values * _like(self.gains, pair), -1e9, 1e9), pair)


def _like(values: Array, image: Array) -> Array:
    return broadcasting(values, image.ndim).astype(image.dtype)


def _presmoothed(values: Array, pair: Array) -> Array:
    """NaN where any band of either date is missing."""
    known = (np.isfinite(values) & np.isfinite(pair)).all(axis=(0, 1))
    return averaged(values if known.all() else np.where(known, values, np.nan), PRESMOOTHING)


def _floor(levels: Array, depth: float) -> float:
    """The intensity to add, so that ground which is dark on both dates differs hardly more than bright ground.

    Thermal noise, and wind on water, add to the echo and do not multiply it.
    """
    (before, after), highest, lowest = levels, levels.max(axis=0), levels.min(axis=0)
    top = quantile(lowest, 0.9)
    if (dark := highest <= min(quantile(highest, 0.1), top - depth)).mean() < MIN_SHARE:
        return 0.0
    centre, spread = centre_and_spread((after - before)[lowest >= quantile(lowest, 0.75)])
    one, other = (np.exp(2 * (level[dark] - top)) for level in (before, after - centre))
    spreads = (1.48 * median(np.abs(np.log((other + floor) / (one + floor)))) / 2 for floor in FLOORS)
    even = (floor for floor, its_spread in zip(FLOORS, spreads, strict=True) if its_spread <= MAX_UNEVENNESS * spread)
    return float(np.exp(2 * top) * next(even, FLOORS[-1]))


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
            weights = np.cumsum(np.minimum(before / median(before), after / median(after)).clip(max=2))
            drawn = weights.searchsorted(np.linspace(0, weights[-1], len(weights)))
            gains[1, band] *= np.exp(centre_and_spread(np.log(before / after)[drawn])[0])
    return gains
