"""The profile across a ridge, and the blurred box that matches it best."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.tasks.lines.crests import bilinear

WIDTHS = np.geomspace(1, 24, 24)
SHIFTS = (-0.5, 0, 0.5)
REACH = 20
# The profile is averaged over these places along the ridge.
ALONG = np.arange(-4.0, 5, 2)
# What the optics and the interpolation add to a box's sides, in pixels.
BLUR = 0.7
# The ground is measured this far beyond each side.
FLANK = 4.0
# The variance of the ground over that of the profile's noise.
WANDER = 60


def measure(image: Array, angle: Array, places: Array, blur: float) -> tuple[Array, Array]:
    """At each place of a mask: the width of the bright ridge, and the step between its sides over its height."""
    rows, cols = np.nonzero(places)
    profiles = _profiles(image, rows, cols, angle[places])
    boxes, heights, steps = _templates(blur)
    best = np.argmax(profiles @ boxes.T, axis=1)
    height, step = (np.einsum("ij,ij->i", profiles, each[best]) for each in (heights, steps))
    return WIDTHS[best // len(SHIFTS)], abs(step) / np.maximum(height, 1e-3 * abs(step) + 1e-30)


@cache
def _templates(blur: float) -> tuple[Array, Array, Array]:
    """For each width and shift: the matched filter, and those that give the height and the step."""
    spread = np.hypot(BLUR, blur)
    half, shift = (each.reshape(-1, 1) for each in np.meshgrid(WIDTHS / 2, SHIFTS, indexing="ij"))
    places = np.arange(-REACH, REACH + 1)
    x = places - shift
    box = ndtr((half - x) / spread) - ndtr((-half - x) / spread)
    # Generalised least squares, on ground that has any level and wanders far more than the noise does.
    ground = np.eye(len(places)) + WANDER * np.exp(-abs(places - places[:, None]) / (REACH / 2)) + 1e4
    matched = np.linalg.solve(ground, box.T).T
    matched /= np.sqrt(np.sum(matched * box, axis=1, keepdims=True))
    inside, flanks = (
        np.clip(half / 2 + 1 - abs(x), 0, 1),
        np.clip(FLANK / 2 + 0.5 - abs(abs(x) - half - FLANK / 2), 0, 1),
    )
    inside, flanks = (each / each.sum(axis=1, keepdims=True) for each in (inside, flanks))
    sides = [flanks * (side * x > 0) for side in (-1, 1)]
    left, right = (each / each.sum(axis=1, keepdims=True) for each in sides)
    return matched.astype(np.float32), (inside - flanks).astype(np.float32), (right - left).astype(np.float32)


@kernel
def _profiles(image: Array, rows: Array, cols: Array, angles: Array) -> Array:
    profiles = np.zeros((len(rows), 2 * REACH + 1), np.float32)
    for n in range(len(rows)):
        down, right = np.sin(angles[n]), np.cos(angles[n])
        for along in ALONG:
            row, col = rows[n] - along * right, cols[n] + along * down
            for step in range(-REACH, REACH + 1):
                profiles[n, step + REACH] += bilinear(image, row + step * down, col + step * right)
    return profiles
