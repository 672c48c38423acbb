"""The variance curve a + b m + c m^2: how the noise's variance grows with the mean m.

Its hypotheses are a constant (Gaussian noise), a line (Poisson noise), and a parabola in intensity (speckle, in any of
three units). A network gives the log odds of each, and every block's noise variance, to which the curve is fitted.
"""

from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.types import Array, Kind, Units
from fieldwise.noise.estimation import network
from fieldwise.noise.estimation.blocks import RINGS, Blocks, low, squashed
from fieldwise.noise.speckle import DB_PER_NEPER

HYPOTHESES: tuple[tuple[Kind, Units | None], ...] = (
    ("gaussian", None),
    ("poisson", None),
    ("speckle", "intensity"),
    ("speckle", "amplitude"),
    ("speckle", "db"),
)
# Even where a block is all noise, the log of its variance scatters by this much.
SCATTER = 0.15
# The network errs alike on alike blocks, so together they count as no more than this many.
INDEPENDENT_BLOCKS = 30
# How far the darkest ground may lie above the curve's root, in standard deviations of flat ground.
HEIGHTS = np.geomspace(1e-3, 1e3, 280)
# Skewness shows that height too, but rests on the noise's exact distribution, from which real products depart.
MODEL_ERROR = 0.2
# A floor that is too low gives the log a heavy tail, and one that is a little too high does no harm.
FLOOR_MARGIN = 1.1


class Evidence(NamedTuple):
    """What one band says about its curve."""

    probabilities: Array
    """Of each of the `HYPOTHESES`."""
    noise_share: float
    """How much of the blocks' variance is noise."""
    shifted: bool
    """Whether the curve has its root elsewhere than at zero: at a camera's offset, or under a radar's noise floor."""
    dark: float
    heights: Array
    prior: Array
    """How far the `dark` ground may lie above that root, and the negative log probability of each height."""
    means: Array
    log_variances: Array
    weights: Array

    def shift(self, kind: Kind) -> float:
        """The likeliest s, given that the blocks' noise variances follow m + s or, for speckle, its square."""
        if not self.shifted:
            return 0.0
        heights, power = self.heights[:, None], 2 if kind == "speckle" else 1
        misses = self.log_variances - power * np.log(np.maximum(self.means - self.dark + heights, heights / 5))
        misses -= (misses @ self.weights / self.weights.sum())[:, None]
        misfits = np.square(misses) @ self.weights / max(len(self.means) / INDEPENDENT_BLOCKS, 1) / 2
        height = float(self.heights[np.argmin(misfits + self.prior)])
        return max(FLOOR_MARGIN * height - self.dark, 0) if kind == "speckle" else height - self.dark


def evidence(blocks: Blocks, own_share: float = np.nan) -> Evidence:
    """`own_share` is that of the band's detail which other bands cannot predict, if there are any."""
    outputs, usable = network.run("curve", inputs(blocks, own_share)), blocks.usable
    *logits, shifted, height, log_error = outputs.band
    log_variances = outputs.blocks[:, 0] + blocks.log_detail[usable]
    return Evidence(
        np.exp(logits - np.logaddexp.reduce(logits)),
        float(np.exp(np.minimum(log_variances - np.log(blocks.variances[usable]), 0)).mean()),
        shifted > 0,
        darkest(blocks),
        HEIGHTS * np.exp(blocks.reference / 2),
        np.abs(np.log(HEIGHTS) - height) / (np.exp(log_error) + MODEL_ERROR),
        blocks.means[usable],
        log_variances,
        1 / (SCATTER**2 + 2 * np.exp(2 * outputs.blocks[:, 1])),
    )


def darkest(blocks: Blocks) -> float:
    """The mean of nearly the darkest of the flatter blocks, so not of one that a fill value runs into."""
    detail = blocks.log_detail[blocks.usable]
    means = np.sort(blocks.means[blocks.usable][np.argsort(detail)[: len(detail) // 2 + 1]])
    return float(means[len(means) // 25])


def inputs(blocks: Blocks, own_share: float) -> network.Inputs:
    """Each block's power against its mean, and its skewness against the one that each hypothesis predicts."""
    usable = blocks.usable
    logs = blocks.logarithm()
    means, detail, std = blocks.means[usable], blocks.log_detail[usable], np.sqrt(blocks.variances[usable])
    skews, log_skews = np.sinh(blocks.moments[usable, ::2].T), np.sinh(logs.moments[usable, ::2].T)
    log_std = np.sqrt(logs.variances[usable]) + 1e-9
    dark, (median, bright) = darkest(blocks), np.sort(means)[[len(means) // 2, -1 - len(means) // 50]]
    above = np.maximum(means - dark, 0) / (abs(bright - dark) + std.min())
    log_means = np.log(np.maximum(means, std / 20))
    # Texture shows least at the finest frequencies.
    finest = blocks.log_power[usable, -1]
    standardised = [values - power * log_means for values in (detail, finest) for power in (0, 1, 2)]
    per_block: list[Any] = [
        squashed((blocks.log_power[usable] @ RINGS).T - blocks.reference),
        blocks.shape[usable].T,
        2 * logs.moments[usable].T,
        [squashed(2 * (values - low(values))) for values in standardised],
        np.arcsinh([*(skews * means / std), *(log_skews / log_std), *(skews * DB_PER_NEPER / std)]).clip(-3, 3),
        squashed(np.array([2 * (log_means - np.median(log_means)), 2 * np.log(2 * log_std), np.log(above + 0.03)])),
        [2 * np.minimum(above, 2) - 1, np.arcsinh(means / std).clip(-6, 6) / 2],
        [2 * np.sqrt(1 - logs.counts[usable] / blocks.counts[usable])],
        # The variance of counts is their mean times the step, and only decibels have a scale of their own.
        [(detail - log_means - np.log(blocks.step + 1e-300)).clip(-2, 2), np.log(std / 2).clip(-2, 2)],
    ]
    contrast = np.clip(np.log(abs(bright - dark) + 1e-300) - blocks.reference / 2, -2, 8) / 3
    band = [
        *blocks.summary,
        contrast,
        np.arcsinh(dark / np.exp(blocks.reference / 2)).clip(-6, 6) / 2,
        np.clip(median / 30, -2, 2) * (median < 0),
        blocks.step == 1,
    ]
    band += [0, 0] if np.isnan(own_share) else [1, min(-np.log(own_share), 5)]
    return network.Inputs(np.vstack(per_block).T, np.array(band, float))
