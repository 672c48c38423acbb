"""Noise identification, which every task begins with."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwise.core.bands import typical
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.reduced import Decimated
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.engine.sample import MAX_WINDOWS, SIDE, draw_windows
from fieldwise.io.readers.opening import Scene, may_hold_fill, without_untagged_fill
from fieldwise.io.readers.zero_border import without_zero_border
from fieldwise.noise.description import Noise
from fieldwise.noise.estimation.enlargement import native_step, on_fine_grid
from fieldwise.noise.estimation.noise import VOTING_BANDS, identify
from fieldwise.noise.estimation.swath import Swath
from fieldwise.noise.speckle import MAX_DB

# No radar has fewer looks than this, so a label that leads to it does not describe the pixels as they now are.
MIN_DECLARED_LOOKS = 0.5
# Negative backscatter in this range is dB. What thermal-noise removal leaves is far nearer zero, and fill far lower.
DB_NEGATIVES = (-100, -0.3)
# From this many bands on, identifying the noise of each takes longer than a search of their mean.
MIN_CUBE_BANDS = 32


@dataclass(frozen=True)
class Survey:
    """What a task is fitted on, and the source that it then runs over."""

    source: Source
    sample: Array
    noise: Noise
    header: Header

    @property
    def reported(self) -> Noise:
        """The noise as users get it: in plain floats, if there is one band."""
        return self.noise.band(0) if self.noise.noisy.size == 1 else self.noise


def survey(
    scene: Scene, given: Noise | None, windows: int = MAX_WINDOWS, series: Array | None = None, of_mean: bool = False
) -> Survey:
    """For a series, `series` says which band of the sensor each layer is.

    With `of_mean`, the noise of a hyperspectral cube is identified in its bands' mean alone, as one band.
    """
    if not isinstance(given, Noise | None):
        raise InputError(f"noise must be a Noise, such as Noise(looks=4) or Noise(sigma=10), not {given!r}.")
    sample, corners = draw_windows(scene, windows)
    source = without_untagged_fill(scene, sample)
    if may_hold_fill(sample):
        sample, corners = draw_windows(source, windows)
    asked = given or Noise()
    if scene.header.complex and asked.units not in (None, "intensity"):
        raise InputError("Complex samples are read as intensity: leave out the units, and convert the result.")
    given = _with_declared(asked, scene.declared, sample)
    if scene.header.complex and given.floor is None and given.kind == "speckle":
        given = replace(given, floor=0)

    def identified(given: Noise) -> Noise:
        with serial_blas():
            if of_mean and len(sample) >= MIN_CUBE_BANDS and not (given.kind or given.numbers):
                # Averaging would hide speckle, so the kind is read from single bands.
                kind = identify(sample[:: len(sample) // VOTING_BANDS | 1], given).kind
                if kind != "speckle" and np.isfinite(mean := sample.mean(axis=0, keepdims=True)).any():
                    return identify(mean, Noise(kind=kind), Swath(corners + SIDE / 2, scene.shape[1:]))
            if given.correlation is None and (step := native_step(sample)) > 1:
                native, places = draw_windows(Decimated(source, step), windows)
                found = identify(native, given, Swath(step * (places + SIDE / 2), scene.shape[1:]), series)
                if found.noisy.any():
                    return on_fine_grid(found, sample, step)
            return identify(sample, given, Swath(corners + SIDE / 2, scene.shape[1:]), series)

    noise = identified(given)
    if not asked.kind and noise.looks is not None and np.median(noise.looks) < MIN_DECLARED_LOOKS:
        given, noise = asked, identified(asked)
    if noise.kind == "speckle" and (inner := without_zero_border(source)) is not source:
        source, whole, (sample, corners) = inner, sample, draw_windows(inner, windows)
        if not np.array_equal(sample, whole, equal_nan=True):
            noise = identified(replace(given, kind="speckle"))
    return Survey(source, sample, noise, replace(scene.header, needs_double=_needs_double(sample, noise)))


def _with_declared(given: Noise, declared: Noise, sample: Array) -> Noise:
    """The user's word comes first, then the metadata's, unless the pixels show that they were converted to dB since."""
    if not declared.kind or given.kind not in (None, declared.kind) or typical(sample).max() < -MAX_DB:
        return given
    negative = sample[(sample < 0) & (sample > DB_NEGATIVES[0])]
    in_db = negative.size > 0.01 * np.isfinite(sample).sum() and np.median(negative) < DB_NEGATIVES[1]
    units = "db" if declared.units and in_db else declared.units
    looks = declared.looks if given.looks is None else given.looks
    return replace(given, kind=declared.kind, units=given.units or units, looks=looks)


def _needs_double(sample: Array, noise: Noise) -> bool:
    if noise.sigma is None:
        return False
    rounding = np.finfo(np.float32).eps * np.abs(typical(sample)).ravel()
    return bool(np.any(noise.noisy & (rounding > 0.1 * noise.sigma)))
