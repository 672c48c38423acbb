"""One tile's phase, filtered and unwrapped."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from fieldwise.core import averages, masks
from fieldwise.core.types import Array
from fieldwise.tasks.insar import flow
from fieldwise.tasks.insar.fringes import HOP, filter_fringes, smooth_wave
from fieldwise.tasks.insar.preconditioner import laplacian_eigenvalues
from fieldwise.tasks.insar.stitching import Ground

# A coherence estimated from a few pixels is not to be believed beyond this.
MAX_COHERENCE = 0.7
# No pixel counts for more than this many times the amplitude around it.
MAX_AMPLITUDE = 2.0
# Ground with the first agreement is trusted. Ground with the second is still used, where it joins trusted ground.
TRUSTED_AGREEMENT, WEAK_AGREEMENT = 0.23, 0.15
# Chance makes patches of noise look trustworthy, of up to this many pixels.
MIN_PATCH = 100
# The levels of `averages.blur` over which a step is like its neighbours, and over which slopes carry into a gap.
SLOPE_LEVELS, TREND_LEVELS = 1, 4
# Where trusted ground thins out to this share, the slope becomes the tile's general one.
GENERAL_SHARE = 0.1
# Narrow gaps take their phase from the first blur, and wide ones from the second.
FILL_LEVELS = 3, 6
# The variance, in radians squared, of a step about the local slope; and that of a pixel that is not trusted.
ROUGHNESS, UNTRUSTED = 0.3, 10.0


@dataclass(frozen=True)
class Unwrapper:
    """Its tiles hold phase, coherence and, if the samples were complex, their power."""

    zeros_missing: bool
    """Whether solid patches of zero phase are what a processor masked, as nothing else says where it did."""
    # The two banks of a river this wide are still unwrapped together.
    halo: int = 64
    alignment: int = 4 * HOP

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array]:
        """Four bands: the unwrapped phase, its variance, the `Ground`, and 1 where there was data."""
        phase, coherence, *power = tile.astype(np.float32)
        if self.zeros_missing:
            phase[masks.solid(phase == 0)] = np.nan
        found = unwrap_tile(weighted_wave(phase, coherence, *power), origin)
        return (np.array([*found, np.isfinite(phase) & np.isfinite(coherence)], np.float32),)


def weighted_wave(phase: Array, coherence: Array, power: Array | None = None) -> Array:
    """Under the likelihood, a sample counts by its amplitude times coherence / (1 - coherence^2)."""
    known = np.isfinite(phase) & np.isfinite(coherence)
    phase, coherence = np.where(known, phase, 0), np.clip(np.where(known, coherence, 0), 0, MAX_COHERENCE)
    weight = coherence / (1 - np.square(coherence))
    if power is not None:
        amplitude = np.sqrt(np.where(known & np.isfinite(power), power, 0))
        amplitude /= amplitude.max() or 1
        weight *= np.minimum(amplitude / np.maximum(averages.local_mean(amplitude, known, 2), 1e-20), MAX_AMPLITUDE)
    return np.asarray(weight * phasor(phase), np.complex64)


def unwrap_tile(wave: Array, origin: tuple[int, int]) -> tuple[Array, Array, Array]:
    """The unwrapped phase, its variance, and each pixel's `Ground`. In a gap the phase only carries the cycles."""
    fringes = filter_fringes(wave, origin)
    trusted = _patches(fringes.agreement > TRUSTED_AGREEMENT, None, min(MIN_PATCH, np.count_nonzero(wave) / 4))
    used = _patches(fringes.agreement > WEAK_AGREEMENT, trusted, 1)
    variance = np.where(used, fringes.variance, UNTRUSTED)
    filtered = fringes.wave * (used / (variance + ROUGHNESS))
    # Relative to the general slope, a faint, wide average carries the phase over the gaps.
    trend = phasor(_trend(filtered))
    level = filtered * trend.conj()
    level = _blur(level, FILL_LEVELS[0]) + 1e-2 * _blur(level, FILL_LEVELS[1]) + 1e-4 * level.mean() + 1e-20
    filtered = np.where(used, filtered, 1e-2 * trend * level)
    slopes = [np.angle(_blur(_steps(filtered, axis), SLOPE_LEVELS)) for axis in (0, 1)]
    spread = variance + ROUGHNESS
    weights = 1 / (spread[1:] + spread[:-1]), 1 / (spread[:, 1:] + spread[:, :-1])
    phase = flow.integrate(np.angle(filtered), (slopes[0], slopes[1]), weights)
    return phase, variance, np.select([trusted, used], [Ground.TRUSTED, Ground.WEAK], Ground.GAP)


def _patches(mask: Array, counted: Array | None, least: float) -> Array:
    """The connected parts of a mask that hold so many pixels, or so many of those that are `counted`."""
    patches, count = ndimage.label(mask)
    sizes = np.bincount(patches.ravel() if counted is None else patches[counted], minlength=count + 1)
    return np.asarray(mask & (sizes >= least)[patches])


def _trend(wave: Array) -> Array:
    """The surface whose slopes are nearest, in least squares, to the local frequency of the fringes."""
    steps = _steps(wave, 0), _steps(wave, 1)
    down, across = (np.angle(_blur(each, TREND_LEVELS) + GENERAL_SHARE * each.sum() / wave.size) for each in steps)
    divergence = np.zeros(wave.shape, np.float32)
    for sums, slopes in ((divergence, down), (divergence.T, across.T)):
        sums[1:] += slopes
        sums[:-1] -= slopes
    laplacian = np.add(*laplacian_eigenvalues(wave.shape))
    laplacian[0, 0] = np.inf
    return np.asarray(fft.idctn(fft.dctn(divergence) / laplacian))


def _steps(wave: Array, axis: int) -> Array:
    return np.asarray(wave[:, 1:] * wave[:, :-1].conj() if axis else wave[1:] * wave[:-1].conj())


def _blur(wave: Array, levels: int) -> Array:
    return smooth_wave(wave, lambda part: averages.blur(part, levels)) if wave.size else wave


def phasor(phase: Array) -> Array:
    return np.asarray(np.cos(phase) + 1j * np.sin(phase))
