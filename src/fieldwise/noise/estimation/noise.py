"""Identify an image's noise from a sample of its pixels."""

import math
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.noise.description import RANGES, Noise
from fieldwise.noise.estimation.between_bands import COPIES, FineDetail
from fieldwise.noise.estimation.blocks import EVIDENT, Blocks, floor_share
from fieldwise.noise.estimation.law import Evidence, has_floor_under_texture, has_gaussian_floor, poisson_offset
from fieldwise.noise.estimation.level import Level, measure

# Bands that vote on the law, and on whether the noise of many is white. More change no verdict.
VOTING_BANDS = 8
# An image with no more distinct values than this is a mask, a dither or a map, unless it holds photon counts.
FEW_VALUES = 12
# The scene alone correlates the fine detail of speckled bands by less than this.
MIN_BAND_CORRELATION = 0.2
# Fine detail is scene, not noise, where other bands leave less than this share of it unexplained.
OWN_SHARE = 0.6
# Where this many bands leave less than this share, as in a hyperspectral cube, what they leave is the noise.
MANY_BANDS, TIGHT_SHARE = 16, 0.2
# Anything additive that is smoother than this, such as gentle terrain, is scene.
MAX_ADDITIVE_CORRELATION = 0.8
# Where a noise floor shows, at least this share of what other bands leave is noise, however the scene's term fits.
NOISE_SHARE = 0.8
# A fitted gain this close to 1 means that integer pixels are plain counts.
UNIT_GAIN = 0.15
LOG_INTENSITY_PER_UNIT = {"intensity": 1.0, "amplitude": 2.0, "db": 1 / speckle.DB_PER_NEPER}


def identify(sample: Array, given: Noise) -> Noise:
    """Fill in the unset fields of `given` from a `(band, window, row, col)` sample, NaN where missing.

    The numbers of the result are arrays over the bands, even for one band.
    """
    given = given.for_bands(len(sample))
    bands = [Blocks.measurable(windows) for windows in sample]
    detail = FineDetail.of(sample)
    own_shares = detail.own_shares()
    textured = bool(np.median(own_shares) < OWN_SHARE)
    given, counts = _law(sample, bands, given, textured)
    if given.kind == "gaussian" and _few_values(sample):
        bands = [None] * len(bands)

    if given.kind == "speckle":
        found = [_speckle(blocks, given.band(n)) for n, blocks in enumerate(bands)]
        if given.units != "db" and len(sample) > 1:
            detail = FineDetail.of(np.log(np.where(sample > 0, sample, np.nan)))
    elif given.kind == "poisson":
        found = [_poisson(blocks, given.band(n), counts) for n, blocks in enumerate(bands)]
    else:
        shared = textured | (own_shares < OWN_SHARE)
        found = _gaussian_bands(bands, given, own_shares * detail.covariance.diagonal(), shared, own_shares)

    fields: dict[str, Any] = {
        name: np.array([getattr(band, name) for band in found])
        for name in RANGES
        if getattr(found[0], name) is not None
    }
    # Additive noise is taken to be each band's own, for what optical bands share is scene.
    fields["band_correlation"] = detail.correlation(MIN_BAND_CORRELATION if given.kind == "speckle" else COPIES)
    return replace(given, **{name: value for name, value in fields.items() if getattr(given, name) is None})


def _law(sample: Array, bands: list[Blocks | None], given: Noise, textured: bool) -> tuple[Noise, bool]:
    """`given` with its kind and units filled in, and whether the pixels are plain counts."""
    if given.kind == "gaussian" or given.units:
        return given, False
    measurable = [blocks for blocks in bands if blocks]
    if not measurable:
        if given.kind == "speckle":
            return replace(given, units="db" if np.nanmedian(sample) < 0 else "intensity"), False
        return replace(given, kind=given.kind or "gaussian"), False
    evidence = Evidence.pooled([Evidence.of(blocks) for blocks in measurable[:: -(-len(measurable) // VOTING_BANDS)]])
    kind = given.kind or evidence.kind(textured)
    if not given.kind and not evidence.counts and _few_values(sample):
        kind = "gaussian"
    return replace(given, kind=kind, units=evidence.units() if kind == "speckle" else None), evidence.counts


def _few_values(sample: Array) -> bool:
    some = sample[0, 0]
    return len(np.unique(some)) <= FEW_VALUES and all(len(np.unique(band)) <= FEW_VALUES for band in sample)


def _gaussian_bands(
    bands: list[Blocks | None], given: Noise, bounds: Array, shared: Array, own_shares: Array
) -> list[Noise]:
    """Correlation comes from how a product was made, so in only a few of its bands it is texture."""
    tight = (len(bands) >= MANY_BANDS) & (own_shares < TIGHT_SHARE)

    def measured(n: int, *, white: bool = False, textured: bool = False) -> Noise:
        return _gaussian(bands[n], given.band(n), bounds[n], shared[n] or textured, tight[n], white)

    every = range(len(bands))
    if len(bands) > MANY_BANDS and not any(_is_correlated(measured(n)) for n in _voters(len(bands))):
        return [measured(n, white=True) for n in every]
    found = [measured(n) for n in every]
    if sum(map(_is_correlated, found)) >= len(bands) / 3:
        return found
    return [measured(n, textured=True) if _is_correlated(noise) else noise for n, noise in enumerate(found)]


def _is_correlated(noise: Noise) -> bool:
    return bool(np.any(np.asarray(noise.correlation)))


def _voters(bands: int) -> list[int]:
    """Bands spread over a stack. The step is prime to their number, or it could meet one band on every date."""
    step = next(step for step in count(bands // VOTING_BANDS) if math.gcd(step, bands) == 1)
    return [n * step % bands for n in range(VOTING_BANDS)]


def _gaussian(blocks: Blocks | None, given: Noise, bound: float, shared: bool, tight: bool, white: bool) -> Noise:
    """Other bands predict all of this one's fine detail but `bound`: much of it if `shared`, nearly all if `tight`."""
    level = Level(0)
    if blocks and tight and bound > 0 and given.correlation is None:
        level = Level(bound)
    elif blocks:
        blocks = blocks.unclipped()
        may_be_correlated = not (shared or white) and has_gaussian_floor(blocks)
        wary = may_be_correlated and has_floor_under_texture(blocks)
        level = measure(blocks, given.correlation, may_be_correlated=may_be_correlated, wary=wary)
        if given.correlation is None and max(level.correlation) > MAX_ADDITIVE_CORRELATION:
            level = measure(blocks, None, may_be_correlated=False)
        if bound > 0 and not any(level.correlation) and (tight or bound < level.variance):
            level = Level(bound)
        elif not shared and not any(level.correlation) and floor_share(blocks.roughness) > EVIDENT:
            level = Level(max(level.variance, NOISE_SHARE * bound))
    return Noise(sigma=np.sqrt(level.variance), correlation=level.correlation, falloff=level.falloff)


def _poisson(blocks: Blocks | None, given: Noise, counts: bool) -> Noise:
    level, offset = Level(0), float(given.offset or 0)
    if blocks:
        if not counts:
            blocks = blocks.unclipped()
            offset = poisson_offset(blocks)[0] if given.offset is None else offset
        level = measure(blocks.standardised(offset), given.correlation, may_be_correlated=False)
    gain = 1 if counts and abs(level.variance - 1) < UNIT_GAIN else level.variance
    return Noise(gain=gain, offset=offset, correlation=level.correlation, falloff=level.falloff)


def _speckle(blocks: Blocks | None, given: Noise) -> Noise:
    """Measure the log of the speckle, and carry its variance and correlation over to intensity."""
    assert given.units
    level = Level(0)
    if blocks and (given.units == "db" or np.any(blocks.means > 0)):
        logs = blocks if given.units == "db" else blocks.logarithm()
        level = measure(logs, given.correlation, may_be_correlated=floor_share(logs.roughness) > 0.6 * EVIDENT)
    variance = level.variance * LOG_INTENSITY_PER_UNIT[given.units] ** 2
    if variance < 1e-10:
        return Noise(looks=np.inf, correlation=level.correlation, falloff=level.falloff)
    looks = max(speckle.looks_from_log_variance(variance), RANGES["looks"][0])
    log_near = np.array(level.correlation)
    near, far = (
        speckle.intensity_correlation(looks, rho) for rho in (log_near, log_near**2 ** np.array(level.falloff))
    )
    inside = (far > 1e-12) & (near > 0)
    falloff = np.log2(np.log(np.where(inside, far, 1 / 16)) / np.log(np.where(inside, near, 1 / 2)))
    correlation = np.minimum(near, RANGES["correlation"][1])
    return Noise(looks=looks, correlation=correlation, falloff=np.clip(falloff, *RANGES["falloff"]))
