"""A frame without its noise and uneven light, and with its vessels brought out."""

from typing import NamedTuple

import numpy as np

from fieldwise.apps.endoscopy import pyramid
from fieldwise.core.averages import local_mean
from fieldwise.core.compiled import kernel
from fieldwise.core.masks import dilated
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# The variance that white noise of unit variance has in each band of the pyramid, from the finest.
BAND_VARIANCES = (0.856, 0.0686, 0.0131, 0.0031)
ALIGNMENT = 2 ** len(BAND_VARIANCES)
# Noise has a variance in proportion to the brightness plus this, which stands for read noise.
DARK = 10.0
# The noise of the two colour differences has so many times the variance of the brightness's.
COLOUR_VARIANCES = (2.4, 1.25)
# Noise is measured in blocks of this side. The lower quartile of their variances is this share of the true one.
BLOCK, QUARTILE = 8, 0.745
# A band is kept only as far as its local energy is over this many times the noise's.
SHRINKAGE = 1.2
# Below this level of its brightest band, a place is the border or the lumen, and shows nothing of the lighting.
BLACK = 12
# Lit tissue is raised towards this level: the whole frame by the first power, and its shaded parts by the second.
TARGET, EXPOSURE_POWER, SHADING_POWER = 185.0, 0.92, 0.62
MAX_GAIN, HIGHLIGHT = 5.0, 235.0

# Blood spares red light and shadows do not, so this share of red's relative detail is taken from green's.
SHADOW_SHARE = 0.4
# Darker lines are amplified by this, up to this depth. Lighter ones get a share of both.
LINE_GAIN, MAX_DEPTH, LIGHT_SHARE = 8.0, 0.7, 0.45
LINE_POWERS = np.array([0.05, 1, 0.4], np.float32)
LINE_SHRINKAGE, LINE_SMOOTHING = 1.5, gaussian(3)
# A place counts among the surroundings for no more than so many times their mean.
GLINT = 1.1
# The slope of the tone curve at the median.
STRETCH = 1.15


class Planes(NamedTuple):
    """A denoised frame, as `pyramid.split` gives one."""

    brightness: Array
    red_green: Array
    green_blue: Array


def enhanced(frame: Array) -> Array:
    planes, levels = denoised(frame, SHRINKAGE)
    gain = _enlarged(_lighting_gain(_brightest(levels[-1])), 3)
    return _cropped(pyramid.merge(*planes, gain, gain, np.zeros(3, np.float32)), frame)


def with_vessels(frame: Array) -> Array:
    planes, levels = denoised(frame, LINE_SHRINKAGE)
    y, u, v = levels[2]
    lines = _lines(*levels[0], _surroundings(y + u), _surroundings(y - u / 2 + v))
    return _cropped(pyramid.merge(*planes, _enlarged(_tone_gain(_brightest(levels[-1])), 3), lines, LINE_POWERS), frame)


def denoised(frame: Array, shrinkage: float) -> tuple[Planes, list[Planes]]:
    """Also all three planes at a half of the size, a quarter, and so on. The frame is padded."""
    margins = [(0, 0), *((0, -length % ALIGNMENT) for length in frame.shape[1:])]
    frame = np.pad(frame, margins, "reflect") if np.any(margins) else np.require(frame, requirements=["C", "W"])
    fine = Planes(*pyramid.split(frame))
    slope = shrinkage * noise_slope(fine.brightness)
    levels = [fine._replace(brightness=pyramid.reduced(fine.brightness))]
    while len(levels) < len(BAND_VARIANCES):
        levels.append(Planes(*map(pyramid.reduced, levels[-1])))
    # Each band, as its plane, the next coarser one, the light there, and its noise.
    bands = [(fine.brightness, levels[0].brightness, levels[0].brightness, BAND_VARIANCES[0])]
    for level, coarse, variance in zip(levels, levels[1:], BAND_VARIANCES[1:], strict=False):
        shares = zip(level, coarse, (1, *COLOUR_VARIANCES), strict=True)
        bands += [(plane, below, coarse.brightness, share * variance) for plane, below, share in shares]
    energies = [pyramid.take_detail(plane, below) for plane, below, _, _ in bands]
    for (detail, below, light, variance), energy in zip(bands[::-1], energies[::-1], strict=True):
        pyramid.restore_detail(detail, below, energy, light, DARK, slope * variance)
    return fine, levels


def noise_slope(brightness: Array) -> float:
    """The noise's variance over the brightness plus `DARK`, from the finest diagonal detail of the flatter blocks."""
    step = BLOCK * max(min(brightness.shape) // 160, 1)
    rows, cols = (length // step for length in brightness.shape)
    blocks = brightness[: rows * step, : cols * step].reshape(rows, step, cols, step)[:, :BLOCK, :, :BLOCK]
    blocks = blocks.transpose(0, 2, 1, 3).reshape(-1, BLOCK, BLOCK)
    diagonal = (blocks[:, ::2, ::2] - blocks[:, 1::2, ::2] - blocks[:, ::2, 1::2] + blocks[:, 1::2, 1::2]) / 2
    light = blocks.mean(axis=(1, 2))
    slopes = np.sort((np.square(diagonal).mean(axis=(1, 2)) / (light + DARK))[(light > BLACK) & (light < 200)])
    return float(slopes[len(slopes) // 4] / QUARTILE) if len(slopes) else 0.0


def _brightest(planes: Planes) -> Array:
    """The highest of the three bands."""
    return np.asarray(planes.brightness + np.maximum(planes.red_green, abs(planes.green_blue) - planes.red_green / 2))


def _lighting_gain(level: Array) -> Array:
    """One for all bands, so that hue is kept."""
    if not (lit := level > BLACK).any():
        return np.ones_like(level)
    # Blocks at the border's edge are partly black.
    weights = lit * np.float32(0.01) + ~dilated(~lit, 3)
    typical = float(np.average(level, weights=weights))
    lighting = local_mean(level - typical, weights, max(round(np.log2(max(level.shape) / 16)), 1)) + typical
    gain = (TARGET / typical) ** EXPOSURE_POWER * (typical / np.maximum(lighting, BLACK)) ** SHADING_POWER
    gain = np.minimum(np.minimum(gain, MAX_GAIN), HIGHLIGHT / np.maximum(level, BLACK))
    return smooth(np.maximum(gain, 1), gaussian(1.5))


def _tone_gain(level: Array) -> Array:
    """An S-curve about the median, which leaves black and white where they are."""
    lit, level = level[level > BLACK], np.clip(level / 255, 0.02, 0.98)
    middle = np.clip(np.median(lit) / 255, 0.02, 0.98) if lit.size else 0.5
    odds = middle / (1 - middle) * (level / (1 - level) * (1 - middle) / middle) ** STRETCH
    return smooth(odds / (1 + odds) / level, gaussian(1))


def _surroundings(band: Array) -> Array:
    """Without its glints, beside which plain tissue would pass for a vessel."""
    wide = smooth(band, LINE_SMOOTHING)
    for _ in range(2):
        wide = smooth(np.minimum(band, np.float32(GLINT) * wide), LINE_SMOOTHING)
    return _enlarged(wide, 2)


@kernel
def _lines(y: Array, u: Array, v: Array, wide_red: Array, wide_green: Array) -> Array:
    """Green's detail relative to its surroundings, less the shadows', amplified with a soft limit."""
    lines, dark, half, one = np.empty_like(y), np.float32(DARK), pyramid.HALF, pyramid.ONE
    factor, limit = np.float32(LINE_GAIN), np.float32(1 / MAX_DEPTH)
    for row in range(y.shape[0]):
        for col in range(y.shape[1]):
            red = (y[row, col] + u[row, col] + dark) / max(wide_red[row, col] + dark, dark)
            green = y[row, col] - half * u[row, col] + v[row, col] + dark
            green /= max(wide_green[row, col] + dark, dark)
            depth = factor * (green - one - np.float32(SHADOW_SHARE) * (red - one))
            depth /= one + limit * abs(depth)
            lines[row, col] = min(depth, np.float32(LIGHT_SHARE) * depth)
    return lines


def _enlarged(plane: Array, times: int) -> Array:
    return _enlarged(pyramid.expanded(plane), times - 1) if times else plane


def _cropped(padded: Array, frame: Array) -> Array:
    return np.ascontiguousarray(padded[:, : frame.shape[1], : frame.shape[2]])
