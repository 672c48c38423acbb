"""An interferogram's phase without its noise, and the ground on which it can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from fieldwise.core import averages, masks
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# Windows are twice this wide: enough to lift fringes out of a coherence of 0.2, and still follow their bends.
HOP = 16
TAPER = np.outer(*[np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP))] * 2).astype(np.float32)
# A frequency passes by half at this many times the noise's power, which noise alone reaches once in 8000.
PASSING_POWER = 9.0
# Of the Gaussian averages, in pixels: about the plain phase, and about the fringes that the windows found.
PLAIN_WIDTHS, FRINGE_WIDTHS = (0.6, 1.2, 2.4), (0.5, 1.0, 2.0, 4.0)
# Scores are compared over an `averages.blur` of this many levels.
SCORE_LEVELS = 3
# A difference of scores, over what the best leaves unexplained, counts as the log likelihood of this many pixels.
SHARPNESS = 45.0
# An average loses this much log likelihood for the noise that it lets through, over the signal.
NOISE_COST = 3.0
# Agreement and noise are measured under this Gaussian, where chance gives a mean cosine of 0.05.
LOCAL = gaussian(4.0)
# Missing pixels part no ground unless a square of this side fits among them.
MAX_HOLE = 5
# Ground with a smaller share of residues than this is signal, however rough. Pure noise has a third.
MAX_RESIDUES = 0.15
# The random halves repeat after this many pixels.
PATTERN_SIDE = 128
# At the best width, smoothing adds about as much error as it lets noise through.
ERROR_OVER_NOISE = 2.0


@dataclass(frozen=True, eq=False)
class Fringes:
    wave: Array
    """Of unit modulus."""
    variance: Array
    """Of its phase, where there is agreement."""
    agreement: Array
    """The mean cosine with which a random half of the pixels predicts the other half. Pure noise has none."""


def filter_fringes(wave: Array, origin: tuple[int, int]) -> Fringes:
    """Blend several averages by how well each predicts a pixel from its neighbours (leave-one-out).

    The modulus of `wave` is each pixel's weight. The origin is a multiple of `HOP`.
    """
    weight, half = np.abs(wave), _random_half(origin, wave.shape)
    unit, measured = _unit(wave), (weight > 0).astype(np.float32)
    spectra = [_spectra(wave * part) for part in (half, ~half)]
    crossed = np.where(half, _shrunk(spectra[1], wave.shape)[0], _shrunk(spectra[0], wave.shape)[0])
    # Where pixels are few, the root of their share keeps chance as small as elsewhere.
    agreement = _local((unit * _unit(crossed).conj()).real, measured) * np.sqrt(smooth(measured, LOCAL))
    agreement = np.maximum(agreement, _few_residues(unit)) * masks.closed(weight > 0, MAX_HOLE)

    carrier, own_share = _shrunk(spectra[0] + spectra[1], wave.shape)
    carrier, without_own = _unit(carrier), _unit(carrier - own_share * wave)
    candidates = [_average(wave, 1, 1, width) for width in PLAIN_WIDTHS]
    candidates += [_average(wave * carrier.conj(), carrier, without_own, width) for width in FRINGE_WIDTHS]
    estimates, predictions, shares = zip(*candidates, strict=True)
    scores = np.array([averages.local_mean((wave * each.conj()).real, measured, SCORE_LEVELS) for each in predictions])
    scores /= np.maximum(averages.local_mean(weight, measured, SCORE_LEVELS), 1e-20)
    best, passed = np.clip(scores.max(axis=0), 0.1, 1 - 1e-4), np.reshape(shares, (-1, 1, 1)).astype(np.float32)
    # In weak ground the scores hardly differ, and noise that neighbours share would favour the narrowest average.
    odds = SHARPNESS * scores * best / (1 - best) - NOISE_COST * passed * (1 / np.square(best) - 1)
    blend = np.exp(odds - odds.max(axis=0))
    blend /= blend.sum(axis=0)
    estimate = _unit(np.sum(blend * estimates, axis=0))
    prediction = _unit(np.sum(blend * predictions, axis=0))

    residual = wave * prediction.conj()
    noise = _local(np.square(residual.imag), measured) / np.square(np.maximum(_local(residual.real, measured), 1e-10))
    gain = np.square(np.sum(np.sqrt(passed) * blend, axis=0))
    variance = ERROR_OVER_NOISE * noise * gain / np.maximum(averages.blur(measured, 1), 0.1)
    return Fringes(estimate, np.clip(variance, 1e-8, np.pi**2 / 3), agreement)


def _average(wave: Array, carrier: Array | int, without_own: Array | int, width: float) -> tuple[Array, Array, float]:
    """A Gaussian average, the same without the pixel itself, and the share of white noise that it lets through."""
    taps = gaussian(width)
    mean = smooth_wave(wave, lambda part: smooth(part, taps))
    others = mean - np.float32(taps[0].max() ** 2) * wave
    return _unit(mean) * carrier, _unit(others) * without_own, float(np.sum(taps[0] ** 2) ** 2)


def smooth_wave(wave: Array, function: Callable[[Array], Array]) -> Array:
    out = np.empty(wave.shape, np.complex64)
    out.real, out.imag = function(wave.real), function(wave.imag)
    return out


def _unit(wave: Array) -> Array:
    return np.asarray(wave * (1 / (np.abs(wave) + 1e-20)))


def _local(values: Array, measured: Array) -> Array:
    return averages.smooth_known(values, measured > 0, LOCAL)


def _random_half(origin: tuple[int, int], shape: tuple[int, ...]) -> Array:
    rows, cols = ((start + np.arange(length)) % PATTERN_SIDE for start, length in zip(origin, shape, strict=True))
    return np.asarray(_pattern()[rows][:, cols])


@cache
def _pattern() -> Array:
    return np.random.default_rng(0).random((PATTERN_SIDE, PATTERN_SIDE)) < 0.5


def _spectra(wave: Array) -> Array:
    padded = np.pad(wave, [(HOP, HOP + -length % HOP) for length in wave.shape])
    return np.asarray(fft.fft2(sliding_window_view(padded, TAPER.shape)[::HOP, ::HOP] * TAPER, overwrite_x=True))


def _shrunk(spectra: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The frequencies that stand out of each window's noise, and how much of each pixel's own value that keeps."""
    power = np.square(spectra.real) + np.square(spectra.imag)
    # Most frequencies hold noise alone, and the median of its power is log 2 of the mean.
    noise = np.median(power[..., ::2, ::2], axis=(2, 3), keepdims=True) / np.float32(np.log(2))
    ratio = np.square(np.square(power / (PASSING_POWER * noise + 1e-6 * power.max(axis=(2, 3), keepdims=True) + 1e-20)))
    gain = ratio / (1 + ratio)
    # A pixel also raises the gain of the frequencies that it adds to.
    own = np.mean(gain * (1 + 4 * (1 - gain)), axis=(2, 3), keepdims=True) * np.square(TAPER)
    return _overlapped(fft.ifft2(spectra * gain, overwrite_x=True) * TAPER, shape), _overlapped(own, shape)


def _overlapped(windows: Array, shape: tuple[int, ...]) -> Array:
    rows, cols = windows.shape[:2]
    total = np.zeros((rows + 1, HOP, cols + 1, HOP), windows.dtype)
    for down, right in np.ndindex(2, 2):
        quarter = windows[..., down * HOP : (down + 1) * HOP, right * HOP : (right + 1) * HOP]
        total[down : down + rows, :, right : right + cols] += quarter.swapaxes(1, 2)
    return total.reshape((rows + 1) * HOP, -1)[HOP : HOP + shape[0], HOP : HOP + shape[1]]


def _few_residues(unit: Array) -> Array:
    """Rough ground without noise is hard to predict, and easy to unwrap."""
    phase, known = np.angle(np.pad(unit, (0, 1))) / np.float32(2 * np.pi), np.pad(unit != 0, (0, 1))
    down, across = (np.rint(np.diff(phase, axis=axis)) for axis in (0, 1))
    whole = known[1:, 1:] & known[1:, :-1] & known[:-1, 1:] & known[:-1, :-1]
    squares, residues = (
        smooth(each, LOCAL) for each in (whole, whole & (np.diff(down, axis=1) != np.diff(across, axis=0)))
    )
    # A few squares without a residue prove nothing.
    return np.asarray(residues < MAX_RESIDUES * (1.5 * squares - 0.5))
