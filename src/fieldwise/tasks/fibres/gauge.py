"""The chords, edges and pores of one tile, at the resolution and the scale that suit the mat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fieldwise.core.masks import dilated
from fieldwise.core.types import Array
from fieldwise.tasks.fibres import chords
from fieldwise.tasks.fibres.brightness import Brightness
from fieldwise.tasks.lines.crests import best_direction
from fieldwise.transforms.oriented import DIRECTIONS, Atom

# The blur of a sharp image, with that of the interpolation, in pixels.
BLUR = 0.95
# Shading within a fibre draws its edges' gradients inward or outward, by this many deviations for each unit of slope.
SHIFT, MAX_SHADING = 3.5, 0.4
# Edges give directions if they pass these: deviations of the noise, and a share of the strong contrast.
SURE_EDGE, SURE_CONTRAST = 5.5, 0.28
# Filters see a mirror or a fill within this many pixels of the border or a gap.
BORDER = 5
# As a share of the range: so that the rounding of a blank image makes no edges.
MIN_STRONG = 1e-4


class Gradient(NamedTuple):
    slopes: Array
    size: Array
    normal: Array
    noise: Array
    usable: Array


class Chords(NamedTuple):
    """Each has a place, a normal and a length."""

    rows: Array
    cols: Array
    normals: Array
    lengths: Array
    shifts: Array
    """What was added to each length for the fibre's shading."""


@dataclass(frozen=True, eq=False)
class Gauge:
    brightness: Brightness
    step: int
    """It works on block means of this side, and every length is in those."""
    sign: int = 1
    diameter: float = 0
    """Roughly, once it is known."""
    strong: float = 0
    """The slope of the mat's strong edges."""

    @property
    def atom(self) -> Atom:
        """It grows with the fibres, so that no result depends on the magnification."""
        across = max(self.diameter / 13, min(self.diameter / 5, 1.1), 0.8) if self.diameter else 1
        return _atom(round(across, 1), round(max(4.5 * min(across, 1.1), 0.4 * self.diameter)))

    def gradient(self, grey: Array, known: Array) -> Gradient:
        atom, slopes = self.atom, np.zeros((DIRECTIONS, *grey.shape), np.float32)
        gains = np.sqrt(np.mean(abs(atom.transfer) ** 2, axis=(1, 2)))
        atom.add_responses(grey, gains.mean() / gains, slopes)
        size, normal, _ = best_direction(slopes, True)
        noise = self.brightness.noise(grey, self.step, atom.across) * np.float32(gains.mean())
        return Gradient(
            slopes, size, normal, noise, ~dilated(np.pad(~known, 1, constant_values=True), 2 * BORDER - 1)[1:-1, 1:-1]
        )

    def calibrated(self, gradients: Sequence[Gradient]) -> Self:
        sizes = np.hstack([each.size[self._edges(each, 3.5, 0)] for each in gradients])
        return replace(self, strong=max(float(np.quantile(sizes, 0.9)), MIN_STRONG) if len(sizes) else 1)

    def edges(self, gradient: Gradient) -> Array:
        """Those sure enough to give a direction."""
        return self._edges(gradient, SURE_EDGE, SURE_CONTRAST)

    def chords(self, gradient: Gradient, within: Array) -> Chords:
        """Those that lie within a mask."""
        slopes, _, normal, noise, _ = gradient
        starts = self._edges(gradient, chords.MIN_EDGE, chords.MIN_CONTRAST)
        lengths = chords.chord_lengths(slopes, normal, starts, noise, self.sign, self.strong, self.diameter / 2)
        rows, cols = np.nonzero(chords.confirmed(lengths, normal, round(max(5, 0.4 * self.diameter))))
        normals, lengths = normal[rows, cols], lengths[rows, cols].astype(float)

        def place(distance: Array) -> Array:
            return np.array(
                [rows + self.sign * distance * np.sin(normals), cols + self.sign * distance * np.cos(normals)]
            )

        def slope(distance: Array) -> Array:
            return chords.slopes_at(slopes, normals, *place(distance))

        blur = np.hypot(self.atom.across, BLUR)
        inset = np.minimum(2.2 * blur, 0.35 * lengths)
        near, far, opposite = (np.exp(-0.5 * (each / blur) ** 2) for each in (inset, lengths - inset, lengths))
        shading = (slope(inset) - slope(lengths - inset)) / np.maximum(slope(0 * inset) - slope(lengths), 1e-9)
        shifts = SHIFT * blur * np.clip(shading - (near - far) / (1 - opposite + 1e-9), -MAX_SHADING, MAX_SHADING)
        inside = [np.rint(place(share * lengths)).astype(int) for share in (0.25, 0.5, 0.75)]
        kept = np.all([within.take(np.ravel_multi_index(at, within.shape, "clip")) for at in inside], axis=0)
        return Chords(*(each[kept] for each in (rows, cols, normals, _deblurred(lengths + shifts, blur), shifts)))

    def _edges(self, gradient: Gradient, deviations: float, contrast: float) -> Array:
        least = np.maximum(deviations * gradient.noise, np.float32(contrast * self.strong))
        return np.asarray(chords.edge_points(gradient.size, gradient.normal, least) & gradient.usable)


def edge_lengths(normals: Array) -> Array:
    """The length of edge for which each point stands."""
    return np.asarray(1 / np.maximum(abs(np.sin(normals)), abs(np.cos(normals))))


@cache
def _atom(across: float, along: float) -> Atom:
    return Atom(1, across, along)


def _deblurred(distances: Array, blur: float) -> Array:
    """The width w of the box whose steepest points, once blurred, are d apart: d tanh(d w / 4 blur^2) = w."""
    widths = np.geomspace(1, 2 * chords.MAX_LENGTH, 200)
    apart = widths + 2 * blur
    for _ in range(30):
        apart = (apart + widths / np.tanh(apart * widths / (4 * blur**2))) / 2
    return np.interp(distances, apart, widths)
