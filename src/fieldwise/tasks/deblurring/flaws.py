"""Pixels that the sensor spoiled after the blur, and that would ring if they were believed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import averages, masks
from fieldwise.core.types import Array
from fieldwise.models.gaussian import MEDIAN_TO_STD
from fieldwise.tasks.deblurring.blur import Blur

# A hot or dead pixel departs from its neighbours by this many deviations of the noise...
MIN_SPIKE = 5.0
# ...and has under this share of the ridges that a blurred point would bring with it.
MAX_ECHO = 0.4
# Those must be this high beside the spike, or the blur is too slight to tell. This many of them are enough.
MIN_ECHO, MAX_PLACES = 0.5, 24
# Clipping piles this many of a sample's pixels on its highest value, and this many times more than on the next.
MIN_PILE, PILE_RATIO = 8, 3
# Saturated pixels are unknown this near to sound ones. Deeper in, the ceiling is the best guess that there is.
RIM = 3
# A lamp saturates under this share of its surroundings, and falls by this share of the span within two pixels. It is
# far brighter than the ceiling, so even the skirt of its blur would ring.
LAMP_SHARE, LAMP_DROP = 0.35, 0.2


@dataclass(frozen=True, eq=False)
class Flaws:
    """Those of one band."""

    least: float = np.inf
    echoes: tuple[tuple[Array, Array, Array], ...] = ()
    ceiling: float = np.inf
    span: float = 0.0
    """From the lowest values to the highest."""

    @classmethod
    def fit(cls, windows: Array, blur: Blur) -> Self:
        values = windows[np.isfinite(windows)]
        bends = np.abs(np.diff(np.diff(windows[:, ::2], axis=1), 2, axis=2))
        if not (bends := bends[bends > 0]).size:
            return cls()
        top = values.max()
        span = top - np.quantile(values[::7], 0.01)
        pile, next_pile = (
            int(np.sum(values == value)) for value in (top, values.max(where=values < top, initial=-np.inf))
        )
        clipped = pile >= max(MIN_PILE, PILE_RATIO * next_pile)
        # The weights of a bend have squares that sum to 12.
        sigma = MEDIAN_TO_STD * np.median(bends) / 12**0.5
        return cls(float(MIN_SPIKE * sigma), _echoes(blur), float(top) if clipped else np.inf, float(span))

    def find(self, image: Array, level: Array) -> tuple[Array, Array]:
        """The spoiled pixels of an image whose noise is `level` times the usual, and which of them are lamps."""
        if self.least == np.inf:
            return np.zeros(image.shape, bool), np.zeros(image.shape, bool)
        spoiled = lamps = saturated = image == self.ceiling
        if saturated.any():
            steep = saturated & masks.dilated(image < self.ceiling - LAMP_DROP * self.span, 5)
            lamps = saturated & masks.dilated(steep & (averages.blur(saturated, 3) < LAMP_SHARE), 2 * RIM + 1)
            spoiled = (saturated & masks.dilated(~saturated, 2 * RIM + 1)) | masks.dilated(lamps, 3)
        hot, (least, most) = np.zeros(image.shape, bool), _rises(np.where(np.isinf(image), np.nan, image))
        for spikes, ridges in ((least, most), (-most, -least)):
            rows, cols = np.nonzero(spikes > self.least * level)
            hot[rows, cols] = self._alone(spikes[rows, cols], rows, cols, ridges)
        return spoiled | hot, lamps & ~hot

    def _alone(self, spikes: Array, rows: Array, cols: Array, ridges: Array) -> Array:
        """Whether each spike lacks the rest of a blurred point, whichever part of that point it may be."""
        alone = np.full(len(spikes), bool(self.echoes))
        for down, right, expected in self.echoes:
            there = rows[:, None] + down, cols[:, None] + right
            within = np.clip(there[0], 0, len(ridges) - 1), np.clip(there[1], 0, ridges.shape[1] - 1)
            seen = np.where((there[0] == within[0]) & (there[1] == within[1]), ridges[within], np.nan)
            power = np.isfinite(seen) @ np.square(expected)
            alone &= np.nan_to_num(seen) @ expected <= MAX_ECHO * power * spikes
        return alone


def _echoes(blur: Blur) -> tuple[tuple[Array, Array, Array], ...]:
    """For each spike of a blurred point: the offsets of the point's other ridges, and their heights over its own."""
    spikes, ridges = _rises(np.pad(blur.weights, 2))
    peaks, others = (np.argsort(-values, axis=None)[:MAX_PLACES] for values in (spikes, ridges))
    echoes = []
    for peak in peaks[spikes.flat[peaks] > 0]:
        rest = others[(others != peak) & (ridges.flat[others] > 0)]
        down, right = np.subtract(np.divmod(rest, ridges.shape[1]), np.divmod([peak], ridges.shape[1]))
        echoes.append((down, right, ridges.flat[rest] / spikes.flat[peak]))
    return tuple(echoes) if all(np.linalg.norm(echo[2]) > MIN_ECHO for echo in echoes) else ()


def _rises(image: Array) -> tuple[Array, Array]:
    """The least and the most that each pixel is above the midpoint of two opposite neighbours."""
    padded, (rows, cols) = np.pad(image, 1, "reflect"), image.shape
    lowest, highest = np.full((2, rows, cols), np.nan, image.dtype)
    for down, right in ((0, 0), (0, 1), (0, 2), (1, 0)):
        pair = padded[down:, right:][:rows, :cols] + padded[2 - down :, 2 - right :][:rows, :cols]
        lowest, highest = np.fmin(lowest, pair), np.fmax(highest, pair)
    return image - highest / 2, image - lowest / 2
