"""A GRD image's tables of gain and of thermal noise, at any window of its pixels."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fieldwise.core.interpolation import linear_weights
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.geocoding.geometry import numbers

# The table that each starts from. gamma0 is beta0 times the tangent of the local incidence.
TABLES = {"sigma0": "sigmaNought", "gamma0": "betaNought"}
# A block of the azimuth noise may leave out its limits, and then reaches the image's border.
BLOCK_LIMITS = {"firstAzimuthLine": 0, "firstRangeSample": 0, "lastAzimuthLine": 2**30, "lastRangeSample": 2**30}


class Table:
    """Vectors along the range, each at one line and with its own pixels."""

    def __init__(self, vectors: list[Element], name: str) -> None:
        self._lines, order = np.unique([numbers(vector, "line").item() for vector in vectors], return_index=True)
        self._vectors = [(numbers(vectors[n], "pixel"), numbers(vectors[n], name)) for n in order]
        if not vectors or any(len(pixels) != len(values) or not len(values) for pixels, values in self._vectors):
            raise ValueError(f"its {name} table is incomplete")

    def at(self, window: Window) -> Array:
        lines, pixels = (np.arange(*span) for span in window.span)
        weights = linear_weights(lines, self._lines).astype(np.float32)
        used = np.flatnonzero(weights.any(axis=0))
        return np.asarray(weights[:, used] @ np.array([np.interp(pixels, *self._vectors[n]) for n in used], np.float32))


def gain_table(calibration: Element, radiometry: str) -> Table:
    """The digital number of a unit of backscatter."""
    return Table(calibration.findall(".//calibrationVector"), TABLES[radiometry])


class AzimuthNoise(NamedTuple):
    """The scalloping of the noise within one block of a subswath."""

    block: Window
    lines: Array
    factors: Array


class ThermalNoise:
    """In squared digital numbers. Products from before March 2018 have a range table alone, under other names."""

    def __init__(self, root: Element) -> None:
        old = root.findall(".//noiseVector")
        self._range = Table(old, "noiseLut") if old else Table(root.findall(".//noiseRangeVector"), "noiseRangeLut")
        self._azimuth = []
        for vector in root.iter("noiseAzimuthVector"):
            top, left, bottom, right = (int(vector.findtext(name) or limit) for name, limit in BLOCK_LIMITS.items())
            lines, factors = numbers(vector, "line"), numbers(vector, "noiseAzimuthLut")
            if len(lines) != len(factors):
                raise ValueError("its azimuth noise table is incomplete")
            self._azimuth += [AzimuthNoise(Window(top, left, bottom + 1, right + 1), lines, factors)] * bool(len(lines))

    def at(self, window: Window) -> Array:
        noise = self._range.at(window)
        for block, lines, factors in self._azimuth:
            if part := block.overlap(window):
                along = np.interp(np.arange(part.top, part.bottom), lines, factors).astype(np.float32)
                noise[part.within(window).index] *= along[:, None]
        return noise
