"""Which law the noise follows: its kind and, for speckle, its units.

Two things tell the laws apart. The noise floor is level across the scene once block energies are divided
by the right power of the mean: 0 for Gaussian noise and decibels, 1 for Poisson noise, 2 for speckle.
And each law has its own skew.
"""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array, Kind, Units
from fieldwise.noise.estimation.blocks import AMPLE_BLOCKS, EVIDENT, FREQUENCY, Blocks, floor_share
from fieldwise.noise.speckle import DB_PER_NEPER

# A law is plain from this many blocks, which is fewer than a level needs.
MAX_BLOCKS = 512
# Floor shares that differ by less than this are a tie, which the skew decides.
TIE = 0.08
# Texture shows least in the highest third of a block's frequencies, and most in the middle ones.
FINEST, MIDDLE = FREQUENCY >= 14, (FREQUENCY >= 3) & (FREQUENCY < 10)
# Under noise alone, the floor share of the first seldom exceeds that of the second by this much.
FINEST_ALONE = 0.35
# Speckle weaker than this, as a standard deviation of the log, passes for additive noise.
MIN_SPECKLE = 0.09
# The texture of optical scenes reaches this, so speckle under it needs more proof.
WEAK_SPECKLE = 0.2
# Noise of about one step in integer data is rounding, whatever its skew.
ROUNDING = 1.5
# Standard deviations in dB, from 50 looks to one look on textured ground.
DB_SPREAD = (0.6, 7.0)
# The median of a calibrated radar scene, in dB.
DB_BACKSCATTER = (-35.0, -4.0)
# -skew / std of the log is near 0.9 for intensity and 1.8 for amplitude. Texture lowers it, the more so the weaker
# the speckle, and no amplitude spreads wider than one look's 0.64. The bound between them, by the std of the log:
AMPLITUDE_BOUND = {0.2: 1.0, 0.45: 1.25, 0.58: 1.4, 0.65: 1.45, 0.7: 2.5}
# Between these floor shares the ground becomes even enough for the bound to lie halfway, however weak the speckle.
EVEN_GROUND, PLAIN_AMPLITUDE_BOUND = (0.5, 0.7), 1.35
# Speckle that neighbours share by more than this was sampled more finely than the radar resolves.
OVERSAMPLED = 0.45
# Amplitude of two looks or more spreads less than this.
INTEGER_AMPLITUDE = 0.4
# Photon counts are independent from pixel to pixel. Over this correlation speckle is likelier, and over a
# multiple of it even a textured scene cannot explain it.
CORRELATED = 0.15
# A few odd blocks or bands must not veto what this share of them shows.
NEARLY_ALL = 0.9
# The variance of counts equals their mean. A sample measures that ratio to within these bounds.
COUNT_DISPERSION = (0.8, 1.25)
# Gaussian noise about zero has no skew, so blocks with this much that dip under zero are radar.
RADAR_SKEW = 0.5
# The log of even weak speckle is skewed to the dark side by more than this.
DARK_TAIL = 0.08
# Calibrated or not, no product in dB has a median further from zero.
MAX_MEDIAN_DB = 120
# Single precision has no fractions from here on, whatever was measured.
ALWAYS_WHOLE = 2**23


@dataclass(frozen=True)
class Evidence:
    """What one band, or several pooled, says about the law."""

    gaussian: float
    """The floor share under this law, as are the next two."""
    poisson: float
    speckle: float
    finest_lead: float
    """How far the floor share of the finest detail is greater under the first of these laws than under the others."""
    logarithmic: float
    """The floor share of the log, the steadier sign of speckle."""
    median: float
    std: float
    skew: float
    skew_error: float
    log_std: float
    log_skew: float
    integers: float
    """The share of the votes that come from bands of whole numbers."""
    dispersion: float
    """Variance of the finest detail over mean, or zero if the two are far from proportional."""
    correlation: float
    """Between neighbours on flat ground, along the axis where it is greater."""

    @classmethod
    def of(cls, blocks: Blocks) -> Self:
        integers = holds_integers(blocks)
        blocks = Blocks(blocks.pixels[:: -(-len(blocks) // MAX_BLOCKS)]).unclipped()
        # In a small image, the outline of one object can cross most blocks, and outvote the floor.
        blocks = blocks.without_edges() if len(blocks) < 2 * AMPLE_BLOCKS else blocks
        # Radar at its noise floor dips under zero, with speckle's skew; only the ground above the floor shows the law.
        dipping = np.any(blocks.pixels <= 0, axis=(1, 2))
        if dipping.any() and not integers and np.median(blocks.skews[dipping]) > RADAR_SKEW:
            blocks = blocks.preferring(~dipping)
        std, skew, skew_error = _moments(blocks)
        gaussian, median = floor_share(blocks.roughness), float(np.median(blocks.means))
        offset, poisson = poisson_offset(blocks)
        speckle = logarithmic = log_std = log_skew = dispersion = 0.0
        if np.mean(blocks.means > 0) > NEARLY_ALL:
            logs = blocks.logarithm()
            speckle = floor_share(blocks.roughness / np.maximum(blocks.means, 1e-6 * median) ** 2)
            logarithmic = floor_share(logs.roughness)
            log_std, log_skew, _ = _moments(logs)
            flat = blocks.flattest
            dispersion = float(
                np.median(flat.power[:, FREQUENCY >= 8].mean(axis=1) / np.maximum(flat.means, 1e-6 * median))
            )
        if offset and poisson > _poisson_share(blocks, 0) + 1.5 * TIE:
            dispersion = 0
        shares = gaussian, poisson, speckle, _finest_lead(blocks, offset), logarithmic
        return cls(
            *shares, median, std, skew, skew_error, log_std, log_skew, integers, dispersion, _correlation(blocks)
        )

    @classmethod
    def pooled(cls, bands: list["Evidence"]) -> Self:
        """The bands of one product share a law, so each votes by how plainly it shows noise."""
        votes = np.array([max(band.gaussian, band.poisson, band.logarithmic, 0.01) ** 2 for band in bands])
        return cls(*(votes @ np.array([astuple(band) for band in bands]) / votes.sum()).tolist())

    @property
    def integer_valued(self) -> bool:
        return self.integers > NEARLY_ALL

    @property
    def counts(self) -> bool:
        """Whether the pixels look like plain photon counts."""
        unlike_speckle = self.correlation < CORRELATED or self.poisson > self.speckle + TIE / 2
        return (
            self.integer_valued
            and COUNT_DISPERSION[0] < self.dispersion < COUNT_DISPERSION[1]
            and unlike_speckle
            and self.correlation < 3 * CORRELATED
        )

    def kind(self, textured: bool) -> Kind:
        """The likeliest kind. `textured` says that the bands share their fine detail, as optical ones do."""
        if textured and self.log_std < WEAK_SPECKLE and self.median > 0 and not self.counts:
            return "gaussian"
        if self._in_decibels():
            return "speckle"
        if self._texture_follows_brightness():
            return "gaussian"
        speckle = self.speckle if self._may_be_speckle() else -np.inf
        independent = self.correlation < (CORRELATED if speckle > -np.inf else 2 * CORRELATED)
        poisson = self.poisson if self.counts or (independent and self.poisson > EVIDENT) else -np.inf
        # Stretching a radar picture to 8 bits flattens its floor and its skew, but leaves its correlation.
        if (
            not independent
            and speckle > self.gaussian - 2 * TIE
            and self.skew > (0 if self.integer_valued else 2 * self.skew_error)
            and not self.counts
        ):
            return "speckle"
        rival = max(self.gaussian, poisson, speckle) - TIE
        # Poisson noise and amplitude have a skew of std / mean, and intensity has twice that.
        skewed = self.skew > max(3 * self.skew_error, self.log_std / 2)
        if self.gaussian > rival and not (skewed or (self.counts and self.skew > self.skew_error)):
            return "gaussian"
        if speckle > rival and not (poisson > rival and self.counts):
            return "speckle"
        return "poisson" if poisson > rival and (self.counts or self.gaussian < rival) else "gaussian"

    def units(self) -> Units:
        """The units, given that the noise is speckle."""
        if self._in_decibels() or not self.log_std or (self.skew < 0 and self.gaussian > self.speckle + TIE):
            return "db"
        bound = float(np.interp(self.log_std, list(AMPLITUDE_BOUND), list(AMPLITUDE_BOUND.values())))
        textured, oversampled = self.logarithmic < EVEN_GROUND[0], self.correlation > OVERSAMPLED
        # Texture hides the skew. Products of a few looks are oversampled and stored as integer amplitude, so weak
        # speckle with any two of these signs is amplitude.
        signs = (
            textured
            + (self.integer_valued)
            + (oversampled and (self.integer_valued or WEAK_SPECKLE < self.log_std < 0.33))
        )
        if signs >= 2 and self.log_std < INTEGER_AMPLITUDE:
            return "amplitude"
        if not oversampled:
            bound = float(np.interp(self.logarithmic, EVEN_GROUND, (bound, max(bound, PLAIN_AMPLITUDE_BOUND))))
        return "amplitude" if -self.log_skew / self.log_std > bound else "intensity"

    def _texture_follows_brightness(self) -> bool:
        """Bright ground often has more texture, which mimics noise that grows, except at the finest detail."""
        near = max(self.poisson, self.speckle) < self.gaussian + TIE + self.finest_lead / 4
        return near and self.finest_lead > TIE and self.correlation < 2 * CORRELATED and not self.counts

    def _may_be_speckle(self) -> bool:
        if self.log_std < MIN_SPECKLE or (self.integer_valued and self.std < ROUNDING):
            return False
        # Even texture in an optical scene has a floor too, but its log lacks speckle's dark tail.
        dark_tail = self.log_std > WEAK_SPECKLE or -self.log_skew > DARK_TAIL
        return dark_tail and max(self.speckle, self.logarithmic) > EVIDENT

    def _in_decibels(self) -> bool:
        if not DB_SPREAD[0] < self.std < DB_SPREAD[1] or abs(self.median) > MAX_MEDIAN_DB:
            return False
        expected_skew = -self.std / DB_PER_NEPER
        if DB_BACKSCATTER[0] < self.median < DB_BACKSCATTER[1]:
            # Texture can hide the skew of real decibels, but not their correlation.
            return self.skew < 0.4 * expected_skew or (
                self.correlation > 2 * CORRELATED and self.std > 2 * DB_SPREAD[0]
            )
        skewed = self.skew < min(0.5 * expected_skew, -3 * self.skew_error)
        return skewed and self.gaussian > EVIDENT and not self.integer_valued


def holds_integers(blocks: Blocks) -> bool:
    some = blocks.pixels[:: max(1, len(blocks) // 16)]
    return not np.any((np.abs(some - np.round(some)) > 0) | (np.abs(some) >= ALWAYS_WHOLE))


def has_gaussian_floor(blocks: Blocks) -> bool:
    """Whether flat blocks hold Gaussian noise and not an even texture, whose steps have heavier tails."""
    share = floor_share(blocks.roughness)
    steps = Blocks(np.diff(blocks.flattest.pixels, axis=2, append=np.nan))
    kurtosis = np.median(
        np.square(np.square(steps.residuals)).sum(axis=(1, 2)) / steps.counts / (steps.variances**2 + 1e-300)
    )
    return share > 0.8 * EVIDENT and bool(kurtosis < 3 + 0.9 * share)


def has_floor_under_texture(blocks: Blocks) -> bool:
    """Whether only the finest detail is level. Correlated noise would lay a floor under the middle frequencies too."""
    middle = _energies(blocks, MIDDLE)
    return floor_share(_energies(blocks, FINEST)) > floor_share(middle) + FINEST_ALONE


def _energies(blocks: Blocks, frequencies: Array) -> Array:
    return np.asarray(np.maximum(blocks.power[:, frequencies].mean(axis=1), 1e-9 * blocks.variances))


def poisson_offset(blocks: Blocks) -> tuple[float, float]:
    """The value of no counts that levels the noise floor best, and the floor share that it gives."""
    darkest, bright = np.quantile(blocks.means, [0.005, 0.95])
    offsets: Array = darkest - (bright - darkest) * np.geomspace(0.003, 0.5, 16)
    # A free offset fits a little better than zero even where zero is right, so it must win by more than a tie.
    candidates = [(float(offset), _poisson_share(blocks, offset) - TIE) for offset in offsets]
    return max([(0.0, _poisson_share(blocks, 0) if darkest > 0 else -np.inf), *candidates], key=lambda pair: pair[1])


def _poisson_share(blocks: Blocks, offset: float) -> float:
    counts = blocks.means - offset
    return floor_share(blocks.roughness / np.maximum(counts, 1e-6 * np.abs(counts).max() + 1e-150))


def _finest_lead(blocks: Blocks, offset: float) -> float:
    finest = _energies(blocks, FINEST)
    counts, level = (
        np.maximum(means, 1e-3 * np.sqrt(blocks.variances)) for means in (blocks.means - offset, blocks.means)
    )
    return floor_share(finest) - max(floor_share(finest / counts), floor_share(finest / level**2))


def _moments(blocks: Blocks) -> tuple[float, float, float]:
    """The standard deviation, the skew and the skew's standard error, on flat ground."""
    flat = blocks.flattest.detrended
    # Trimmed, because one bright target would outweigh all the speckle.
    skews = np.clip(flat.skews, *np.quantile(flat.skews, [0.1, 0.95]))
    # The few blocks of a small image overlap, and so agree more than their error warrants.
    error = max(skews.std(), 0.2) / np.sqrt(len(flat) - 2)
    return float(np.sqrt(np.median(flat.variances))), float(skews.mean()), float(error)


def _correlation(blocks: Blocks) -> float:
    flat = blocks.flattest.detrended
    unit = flat.residuals / np.sqrt(flat.variances)[:, None, None]
    return float(max(np.mean(unit[:, 1:] * unit[:, :-1]), np.mean(unit[:, :, 1:] * unit[:, :, :-1])))
