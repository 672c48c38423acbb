"""Images that were resampled to a finer grid, whose noise is too smooth to be told from the scene on that grid.

Interpolation leaves a trace that no scene has: curvature that repeats with the original pixels (Gallagher 2005).
"""

from dataclasses import replace

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.description import RANGES, Noise

# The enlargements that are sought. The noise of smaller ones is identified as it is.
MIN_FACTOR, MAX_FACTOR = 2.5, 12.5
# The spectrum of a scene that is merely smooth peaks at the lowest of these.
FREQUENCIES = np.arange(0.5 / MAX_FACTOR, 1 / MIN_FACTOR, 1 / 512)
# The period's line must be this many times the median of the spectrum, and those of the two axes this alike.
PROMINENCE, MAX_ANISOTROPY = 4, 2.1
# The blocks of a JPEG repeat too, but their steps are sharp. Under interpolation by a factor z, the mean squared
# difference between neighbours is at most this over z^2 of that between original pixels.
MAX_DETAIL = 2.2


def native_step(sample: Array) -> int:
    """A step that is a little over one pixel of the original grid, or 1. `sample` is `(band, window, row, col)`."""
    windows = sample[np.isfinite(sample[:, :, ::8, ::8]).sum(axis=(1, 2, 3)).argmax()]
    # Any enlargement makes a step of two pixels at least about twice as large in the mean square as one.
    if _step_share(windows[:, ::8], 1, 2) > 2 / 3:
        return 1
    periods = [_period(each) for each in (windows, windows.swapaxes(1, 2))]
    if not all(periods) or max(periods) > MAX_ANISOTROPY * min(periods):
        return 1
    # A step of just one period would meet the original pixels at one phase only, where the variance is not the usual.
    step = round(max(periods)) + 1
    # Bands of several resolutions may share one grid, and those that were not enlarged must be identified on it.
    shares = [_step_share(band[:, ::8], 1, step) for band in sample if np.nansum(np.abs(np.diff(band)))]
    return step if max(shares) < 2 * min(shares) else 1


def on_fine_grid(native: Noise, sample: Array, step: int) -> Noise:
    """The noise that was identified on every `step`-th pixel, with the correlation that it has between all."""
    shares = [
        [[_step_share(band, lag, step) for band in (windows.swapaxes(1, 2), windows)] for lag in (1, 2)]
        for windows in sample
    ]
    lags = 1 - (1 - np.asarray(native.correlation)[:, None]) * shares
    correlation = lags[:, 0].clip(1e-3, RANGES["correlation"][1])
    falloff = np.log2(np.log(lags[:, 1].clip(1e-12, correlation**2)) / np.log(correlation)).clip(max=2)
    return replace(native, correlation=correlation, falloff=falloff, components=None)


def _step_share(windows: Array, lag: int, step: int) -> float:
    """The mean squared difference along the rows at `lag`, over that at `step`. Each row counts alike."""
    differences = (np.square(windows[..., k:] - windows[..., :-k]) for k in (lag, step))
    near, far = (np.nansum(each, axis=-1) / np.maximum(np.isfinite(each).sum(axis=-1), 1) for each in differences)
    return float(np.mean(np.minimum(near[far > 0] / far[far > 0], 1))) if far.any() else 1.0


def _period(windows: Array) -> float:
    """Along the rows, or 0 if there is none."""
    steps = np.diff(windows)
    differs, seen = np.asarray((np.abs(steps) > 0).any(axis=1)), np.isfinite(steps).any(axis=1)
    if not differs.any():
        return 0
    # Nearest-neighbour resampling repeats every column.
    if not np.any(differs[:, 1:] & differs[:, :-1]):
        return float(repeats) if MIN_FACTOR <= (repeats := seen.sum() / differs.sum()) <= MAX_FACTOR else 0
    curvature = np.abs(np.diff(steps))
    known = np.isfinite(curvature) & (curvature > 0).any(axis=-1, keepdims=True)
    curvature = np.where(known, curvature, 0)
    curvature *= known.sum(axis=-1, keepdims=True) / (curvature.sum(axis=-1, keepdims=True) + 1e-300)
    waves = np.exp(2j * np.pi * np.outer(np.arange(curvature.shape[-1]), FREQUENCIES))
    # The phase differs from window to window, but not between the rows of one.
    spectrum = np.abs((curvature - known).sum(axis=1) @ waves).sum(axis=0)
    period = float(1 / FREQUENCIES[spectrum.argmax()])
    smooth = period <= MAX_FACTOR and period**2 * _step_share(windows, 1, round(period)) < MAX_DETAIL
    return period if smooth and spectrum.max() > PROMINENCE * np.median(spectrum) else 0
