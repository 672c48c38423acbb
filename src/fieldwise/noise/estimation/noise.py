"""Identify an image's noise from a sample of its pixels: first its variance curve, then its spectrum."""

from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.types import Array, Kind, Units
from fieldwise.noise import speckle
from fieldwise.noise.description import RANGES, Components, Noise
from fieldwise.noise.estimation import between_bands, curve
from fieldwise.noise.estimation.blocks import Blocks
from fieldwise.noise.estimation.swath import Swath

# Bands that vote on the kind, and the blocks that each is read on. More change no verdict.
VOTING_BANDS, VOTING_BLOCKS = 7, 384
# The layers of a series repeat one sensor, so fewer will do.
VOTING_LAYERS = 3
# A date with fewer pixels in the sample shows its noise less well than its difference from the next does.
MIN_DATE_PIXELS = 4096
# Estimates within this of white noise's correlation, or of plain counts' gain, are taken to be exactly that.
PRECISION = 0.07


def identify(sample: Array, given: Noise, swath: Swath | None = None, series: Array | None = None) -> Noise:
    """Fill in the unset fields of `given` from a `(band, window, row, col)` sample, NaN where missing.

    If the bands are the layers of a series, `series` says which band of the sensor each one is. The numbers of the
    result are arrays over the bands, even for one band.
    """
    given = given.for_bands(len(sample))
    dates = 1 if series is None else int(np.bincount(series).min())
    if series is not None and dates > 2 and np.isfinite(sample).sum(axis=(1, 2, 3)).max() <= MIN_DATE_PIXELS:
        pooled = np.array([np.concatenate(sample[series == band][:dates]) for band in range(series.max() + 1)])
        found = _measured(pooled, Noise(kind=given.kind, units=given.units), None, dates).bands(series)
        found = replace(found, band_correlation=np.eye(len(sample)), components=None)
    else:
        found = _measured(sample, given, swath, voters=VOTING_BANDS if series is None else VOTING_LAYERS)
    if given.correlation is not None or given.band_correlation is not None:
        found = replace(found, components=given.components)
    kept: dict[str, Any] = given.numbers
    if given.band_correlation is not None:
        kept["band_correlation"] = given.band_correlation
    return replace(found, **kept)


def _measured(sample: Array, given: Noise, swath: Swath | None, dates: int = 1, voters: int = VOTING_BANDS) -> Noise:
    """With several `dates`, the windows are those of one date after another."""
    bands = Blocks.cut(sample)
    kind, units, margin, shifted = _hypothesis(bands, given, voters)
    linear = [b.holding(speckle.bounded_intensity(b.pixels, units)) for b in bands] if units else bands
    if units in ("amplitude", "db") and given.floor is None:
        # The floor is sought in intensity, so that it does not depend on the units.
        shifted = _hypothesis(linear, Noise(units="intensity"), voters)[-1]
    shifts = _shifts(linear, kind, given, shifted)
    additive = [_additive(blocks, kind, shift) for blocks, shift in zip(linear, shifts, strict=True)]
    if dates > 1:
        additive = [blocks.between(sample.shape[1] // dates) for blocks in additive]
    sources = between_bands.measure(additive, kind, given.correlation)
    # A level that is given holds everywhere, and that of counts follows from their mean.
    steady = kind == "poisson" or given.sigma is not None or given.looks is not None
    level = None if steady or not swath else swath.level(additive, kind, _shape(sources.band_lags)[0])
    if swath and level:
        sources = between_bands.measure(swath.steadied(additive, level), kind, given.correlation)
    variances, lags, fields = sources.variances, sources.band_lags, {}
    if kind == "speckle":
        looks = np.array([speckle.looks_from_log_variance(v) if v > 1e-10 else np.inf for v in variances])
        fields = {"looks": np.maximum(looks, RANGES["looks"][0]), "floor": shifts}
        for n in np.flatnonzero(np.isfinite(looks) & (lags[:, 0].max(axis=1) > PRECISION / 2)):
            lags[n] = speckle.intensity_correlation(fields["looks"][n], lags[n])
    elif kind == "poisson":
        steps = np.array([blocks.step for blocks in bands])
        counted = (shifts == 0) & (np.abs(variances - steps) < 2 * PRECISION * steps)
        fields = {"gain": np.where(counted, steps, variances), "offset": 0 - shifts}
    else:
        fields = {"sigma": np.sqrt(variances)}
    shared = Components(sources.unit_mixing, *_shape(sources.lags)) if sources.shared else None
    correlation, falloff = _shape(lags)
    return Noise(
        units=units,
        correlation=correlation,
        falloff=falloff,
        band_correlation=sources.band_correlation,
        components=shared,
        margin=margin,
        level=level if variances.any() else None,
        **fields,
    )


def _hypothesis(bands: list[Blocks], given: Noise, count: int) -> tuple[Kind, Units | None, float | None, bool]:
    """The likeliest kind and units among those that `given` allows, their margin, and whether the curve is shifted."""
    allowed = [n for n, (kind, units) in enumerate(curve.HYPOTHESES) if given.kind in (None, kind)]
    allowed = [n for n in allowed if given.units in (None, curve.HYPOTHESES[n][1])]
    median = np.median(np.concatenate([blocks.means[blocks.counts > 0] for blocks in bands]))
    possible = {None: True, "intensity": median >= 0, "amplitude": median >= 0, "db": abs(median) < speckle.MAX_DB}
    allowed = [n for n in allowed if possible[curve.HYPOTHESES[n][1]]] or allowed
    measurable = [blocks for blocks in bands if blocks.measurable]
    if not measurable or given.kind == "gaussian":
        kind, units = curve.HYPOTHESES[allowed[0]]
        return kind, units, None, False
    voters = _voters(measurable, count)
    votes = [
        curve.evidence(*pair) for pair in zip(voters, between_bands.SharedDetail.of(voters).own_shares(), strict=True)
    ]
    # A band without noise, such as a height or an angle, has little say.
    scores = np.log(sum(vote.noise_share * vote.probabilities[allowed] for vote in votes) + 1e-30)
    margin = float(np.ptp(np.sort(scores)[-2:])) if len(allowed) > 1 else None
    kind, units = curve.HYPOTHESES[allowed[np.argmax(scores)]]
    return kind, units, margin, any(vote.shifted for vote in votes)


def _voters(bands: list[Blocks], count: int) -> list[Blocks]:
    """Some of the bands, at golden-ratio steps since even ones could meet the same band on every date."""
    spread = dict.fromkeys((np.arange(4 * count) * 0.618034 % 1 * len(bands)).astype(int).tolist())
    voters = [bands[n] for n in list(spread)[:count]]
    if len(usable := np.flatnonzero(np.any([blocks.usable for blocks in voters], axis=0))) <= VOTING_BLOCKS:
        return voters
    # An even stride would keep to the same columns of every window.
    thinned = (blocks.only(usable[:: -(-len(usable) // VOTING_BLOCKS) | 1]) for blocks in voters)
    return [blocks for blocks in thinned if blocks.measurable] or voters


def _shifts(bands: list[Blocks], kind: Kind, given: Noise, shifted: bool) -> Array:
    """For each band, what must be added to it for its variance to be zero at zero."""
    if given.floor is not None or given.offset is not None:
        return np.asarray(given.floor) if given.offset is None else -np.asarray(given.offset)
    if kind == "gaussian" or not shifted:
        return np.zeros(len(bands))
    return np.array([curve.evidence(blocks).shift(kind) if blocks.measurable else 0.0 for blocks in bands])


def _additive(blocks: Blocks, kind: Kind, shift: float) -> Blocks:
    if kind == "speckle":
        return blocks.logarithm(shift)
    return blocks.over_root_of_mean(shift) if kind == "poisson" else blocks


def _shape(lags: Array) -> tuple[Array, Array]:
    """The correlation and falloff that give these `(band, lag, axis)` correlations."""
    near = np.clip(lags[:, 0], 1e-3, RANGES["correlation"][1])
    falloff = np.log2(np.log(np.clip(lags[:, 1], 1e-12, near**1.5)) / np.log(near))
    # A falloff over 2 is a covariance only where the correlation is low.
    falloff = np.minimum(falloff, np.interp(near, (0.5, 0.65), (3.5, 2)))
    white = near < PRECISION
    return np.where(white, 0, near), np.where(white, 2, falloff)
