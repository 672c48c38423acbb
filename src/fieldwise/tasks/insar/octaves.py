"""What measurements leave unknown of a surface, octave by octave.

Each frequency is treated as in a stationary field, with the information averaged over about its wavelength.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldwise.core import averages
from fieldwise.core.types import Array

OCTAVES = 8
# Each is summed over in two rings, at a few directions.
DIRECTIONS = (np.arange(3) + 0.5) * np.pi / 6

Roughness = Callable[[float], Array]


@dataclass(frozen=True, eq=False)
class Octave:
    """The frequencies from `top` down to half of it, on a grid that is halved for each octave."""

    top: float
    information: Array
    error: Array
    """What they add to each pixel's error variance."""
    freedom: Array
    """The share of all frequencies that are in this octave and that the measurements decide."""


def split(roughness: Roughness, precision: Array, heights: Array, slopes: Array) -> list[Octave]:
    """For a prior, and this information on heights and on slopes."""
    octaves: list[Octave] = []
    for number in range(OCTAVES):
        top = np.pi / 2**number
        octaves.append(_octave(top, roughness, precision, heights, slopes))
        # Past the first halving, information that matters is averaged geometrically. Otherwise the banks of a
        # lake would seem to measure its middle.
        least = roughness(top**2 / 8) * float(precision.mean())
        heights, slopes = (
            np.maximum(np.exp(averages.halve(np.log(field + least))) - least, 0) if number else averages.halve(field)
            for field in (heights, slopes)
        )
        precision = averages.halve(precision)
    return octaves


def total_error(octaves: list[Octave]) -> Array:
    error = octaves[-1].error
    for octave in octaves[-2::-1]:
        # The uncertainty in a lake does not spread to its banks: no frequency is known worse than it is measured.
        most = octave.top**2 / np.pi / (octave.information + 1e-12)
        error = octave.error + np.minimum(averages.double(error, most.shape), most)
    return error


def total_freedom(octaves: list[Octave]) -> Array:
    freedom = octaves[-1].freedom
    for octave in octaves[-2::-1]:
        freedom = octave.freedom + averages.double(freedom, octave.freedom.shape)
    return freedom


def _octave(top: float, roughness: Roughness, precision: Array, heights: Array, slopes: Array) -> Octave:
    error, freedom = np.zeros((2, *heights.shape), np.float32)
    # Without slopes, every direction is alike.
    directions = DIRECTIONS if slopes.any() else DIRECTIONS[:1]
    for outer in (top, top * 0.5**0.5):
        # The corners of the spectrum go to its outermost ring.
        share = (1 if outer == np.pi else outer**2 / (4 * np.pi)) - outer**2 / (8 * np.pi)
        prior = roughness(4 - 4 * np.cos(0.6 * outer)) * precision
        for across in 0.85 * outer * np.cos(directions):
            measured = heights + float(np.sin(across) ** 2) * slopes
            part = share / len(directions) / (measured + prior)
            error += part
            freedom += part * measured
    return Octave(top, heights, error, freedom)
