"""Chords: the distances from a fibre's edge to the parallel edge across it.

No threshold separates fibres from each other, so they may lie over one another at any brightness.
"""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array
from fieldwise.tasks.lines.crests import bilinear

MAX_LENGTH = 72
PARALLEL = np.cos(np.radians(6))
# Steps within a fibre, as shares of its weaker edge. A rim may make a large one; one in the middle means a bundle.
MAX_RIM_STEP, MAX_MIDDLE_STEP, RIM = 0.8, 0.35, 0.22
# In deviations of the noise: the least edge, and the least step within a fibre.
MIN_EDGE, MIN_STEP = 3, 2
# As shares of the mat's strong edges: the least edge, and the least for a fibre so thin that it could be a rim.
MIN_CONTRAST, MIN_THIN_CONTRAST = 0.15, 0.35
# A rim falls much less than it rises.
MIN_THIN_BALANCE = 0.6
# Neighbouring chords are alike within this share and this many pixels.
SHARE, MARGIN = 0.04, 0.5


@kernel
def edge_points(size: Array, angle: Array, least: Array) -> Array:
    """Where the gradient peaks along the axis nearer to it: one pixel to each row or column that an edge crosses."""
    found = np.zeros(size.shape, np.bool_)
    for row in range(1, size.shape[0] - 1):
        for col in range(1, size.shape[1] - 1):
            value = size[row, col]
            if value > least[row, col]:
                down = int(abs(np.sin(angle[row, col])) > 0.5**0.5)
                found[row, col] = value > size[row - down, col - 1 + down] and value >= size[row + down, col + 1 - down]
    return found


@kernel
def chord_lengths(
    slopes: Array, angle: Array, edges: Array, noise: Array, sign: int, strong: float, thin: float
) -> Array:
    """From each edge point into its brighter side or, if `sign` is negative, its darker. Zero if no edge answers."""
    lengths = np.zeros(edges.shape, np.float32)
    profile, peaks = np.empty((2, MAX_LENGTH + 3), np.float32)
    for row in range(edges.shape[0]):
        for col in range(edges.shape[1]):
            if edges[row, col]:
                lengths[row, col] = _chord(slopes, angle, noise, row, col, sign, strong, thin, profile, peaks)
    return lengths


@subroutine
def _chord(
    slopes: Array,
    angle: Array,
    noise: Array,
    row: int,
    col: int,
    sign: int,
    strong: float,
    thin: float,
    profile: Array,
    peaks: Array,
) -> float:
    """It ends at the deepest parallel fall with no great step before it. `profile[n]` is the slope n - 1 pixels on."""
    normal = angle[row, col]
    down, right = sign * np.sin(normal), sign * np.cos(normal)
    for n in range(3):
        profile[n] = _slope(slopes, normal, row + (n - 1) * down, col + (n - 1) * right)
    rise, start = profile[1], _vertex(profile, 1)
    inner, deepest, length = 0.0, MIN_CONTRAST * strong, 0.0
    for n in range(2, MAX_LENGTH + 2):
        there, across = round(row + (n - 1) * down), round(col + (n - 1) * right)
        if inner >= MAX_RIM_STEP * rise or not (0 <= there < angle.shape[0] and 0 <= across < angle.shape[1]):
            break
        profile[n + 1] = _slope(slopes, normal, row + n * down, col + n * right)
        fall = -profile[n]
        peaks[n] = abs(fall) if (profile[n] - profile[n - 1]) * (profile[n + 1] - profile[n]) < 0 else 0
        if peaks[n] and fall > max(MIN_EDGE * noise[there, across], deepest):
            span, weaker, middle = _vertex(profile, n) - start, min(rise, fall), 0.0
            for m in range(2, n):
                middle = max(middle, peaks[m] if RIM * span < m - start < (1 - RIM) * span else 0)
            if (
                -np.cos(angle[there, across] - normal) > PARALLEL
                and inner < MAX_RIM_STEP * weaker
                and middle <= max(MAX_MIDDLE_STEP * weaker, MIN_STEP * noise[row, col])
                and (span > thin or weaker > max(MIN_THIN_BALANCE * max(rise, fall), MIN_THIN_CONTRAST * strong))
            ):
                deepest, length = fall, span
        inner = max(inner, peaks[n])
    return length


@subroutine
def _slope(slopes: Array, normal: float, row: float, col: float) -> float:
    nearest = round(normal * len(slopes) / np.pi) % (2 * len(slopes))
    return bilinear(slopes[nearest % len(slopes)], row, col) * (1 if nearest < len(slopes) else -1)


@kernel
def slopes_at(slopes: Array, normals: Array, rows: Array, cols: Array) -> Array:
    """The slope along each normal, at its place."""
    found = np.empty(len(normals))
    for n in range(len(normals)):
        found[n] = _slope(slopes, normals[n], rows[n], cols[n])
    return found


@subroutine
def _vertex(profile: Array, n: int) -> float:
    bend = 2 * profile[n] - profile[n - 1] - profile[n + 1]
    return float(n + (min(max((profile[n + 1] - profile[n - 1]) / (2 * bend), -0.7), 0.7) if bend else 0))


@kernel
def confirmed(lengths: Array, angle: Array, reach: int) -> Array:
    """Which chords have like ones at most places within reach along their edge. Chance pairs of edges soon part."""
    kept = np.zeros(lengths.shape, np.bool_)
    for row in range(reach + 1, lengths.shape[0] - reach - 1):
        for col in range(reach + 1, lengths.shape[1] - reach - 1):
            length = lengths[row, col]
            if length:
                down, right = -np.cos(angle[row, col]), np.sin(angle[row, col])
                longer, rise, alike = max(abs(down), abs(right)), int(abs(down) < abs(right)), 0
                for step in range(-reach, reach + 1):
                    there, across = row + round(step * down / longer), col + round(step * right / longer)
                    for aside in range(-1, 2):
                        other = lengths[there + aside * rise, across + aside * (1 - rise)]
                        alike += abs(other - length) < SHARE * length + MARGIN
                kept[row, col] = alike > reach + 1
    return kept
