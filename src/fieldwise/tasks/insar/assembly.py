"""One surface from all the tiles: their cycles are made to agree, and then the gaps are filled across the scene.

Tiles wait in a file. A thinned copy of the whole scene carries the membrane from one tile to the next.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Self

import numpy as np
from scipy import ndimage

from fieldwise.core.interpolation import bilinear
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.tasks.insar import membrane
from fieldwise.tasks.insar.stitching import ISLAND_VARIANCE, Ground, Stitcher

# Up to this size, the file of waiting tiles stays in memory.
SPOOL_BYTES = 2**26
# The thinned copy has every second pixel, or fewer if it would be larger than this.
MIN_STEP, MAX_THINNED = 2, 2**20
HALO = 64
# A lag needs this many pairs of pixels for its mean square to count.
MIN_PAIRS = 64
# With no pairs at all, the mean square is taken to grow by this many radians squared a pixel.
DEFAULT_GROWTH = 0.1
# Some gaps hide far rougher ground than the rest. With this much more variance, two deviations hold 93% of errors.
HEAVY_TAILS = 1.4


def assemble(
    tiles: Iterable[tuple[Window, Array]], scene: Window, folder: Any = None
) -> Iterator[tuple[Window, Array, Array, Array]]:
    """Each tile's final phase, variance and components.

    Tiles come in reading order, with their phase, variance, `Ground`, and 1 where there was data.
    """
    stitcher, step = Stitcher(), max(math.ceil(math.sqrt(math.prod(scene.shape) / MAX_THINNED)), MIN_STEP)
    thinned = np.empty((5, *(-(-length // step) for length in scene.shape)), np.float32)
    with SpooledTemporaryFile(SPOOL_BYTES, dir=folder) as file:
        places: dict[Window, int] = {}
        for window, (phase, variance, ground, known) in tiles:
            pieces = stitcher.add(phase, variance, ground == Ground.TRUSTED, (window.top, window.left))
            layers, places[window] = np.array([phase, variance, ground, pieces, known], np.float32), file.tell()
            np.save(file, layers)
            part = Window(*(-(-side // step) for side in window.box))
            thinned[part.index] = layers[:, -window.top % step :: step, -window.left % step :: step]
        corrections = stitcher.corrections()

        def corrected(layers: Array) -> Array:
            pieces = layers[3].astype(int)
            layers[0] += corrections.phase[pieces]
            layers[1] += ISLAND_VARIANCE * (corrections.component[pieces] > 1)
            layers[3] = corrections.component[pieces] * (layers[2] == Ground.TRUSTED)
            return layers

        overview = Overview.of(corrected(thinned), step)
        for window in places:
            outer = window.grown(HALO, 1, scene)
            layers = corrected(_read(file, places, outer))
            inner = window.within(outer).index
            components, known = layers[3:][inner]
            filled = overview.filled(layers, outer, scene)[inner]
            phase, variance = np.where(known, filled, np.nan)
            yield window, phase, variance, (components * known).astype(np.int32)


def _read(file: IO[bytes], places: dict[Window, int], window: Window) -> Array:
    layers = np.empty((5, *window.shape), np.float32)
    for tile, place in places.items():
        if part := tile.overlap(window):
            file.seek(place)
            layers[part.within(window).index] = np.load(file)[part.within(tile).index]
    return layers


@dataclass(frozen=True, eq=False)
class Overview:
    """The thinned scene, with its gaps filled."""

    maps: Array
    """The membranes of the phase and of its variance, and the distance to measured ground."""
    step: int
    lags: Array
    squares: Array
    """The structure function: the mean squared difference of trusted phase, at each of the lags."""

    @classmethod
    def of(cls, layers: Array, step: int) -> Self:
        phase, variance, ground, components, _ = layers
        if (measured := ground >= Ground.WEAK).any():
            distance = step * (ndimage.distance_transform_edt(~measured) + 1)
            maps = np.array([membrane.fill(phase, measured), membrane.fill(variance, measured), distance])
        else:
            maps = np.multiply.outer([0, ISLAND_VARIANCE, step * max(phase.shape)], np.ones(phase.shape))
        lags, squares = [0], [0.0]
        for lag in 2 ** np.arange(int(max(phase.shape)).bit_length()):
            pairs = (np.s_[lag:], np.s_[:-lag]), (np.s_[:, lag:], np.s_[:, :-lag])
            steps = [(phase[a] - phase[b])[(components[a] == components[b]) & (components[a] > 0)] for a, b in pairs]
            if sum(map(len, steps)) >= MIN_PAIRS:
                lags.append(step * int(lag))
                squares.append(max(squares[-1], float(np.mean(np.square(np.concatenate(steps))))))
        # Beyond the last lag it goes on as a random walk does.
        far, growth = 2 * step * sum(phase.shape), squares[-1] / lags[-1] if lags[-1] else DEFAULT_GROWTH
        return cls(maps.astype(np.float32), step, np.array([*lags, far]), np.array([*squares, far * growth]))

    def filled(self, layers: Array, window: Window, scene: Window) -> Array:
        """A window's phase and variance. Where its edge cuts through a gap, the overview holds the membrane."""
        phase, variance, ground, _, known = layers
        if np.all((measured := ground >= Ground.WEAK) | (known == 0)):
            return layers[:2]
        rows, cols = (
            np.minimum(np.arange(*span, dtype=np.float32) / self.step, length - 1)
            for span, length in zip(window.span, self.maps.shape[1:], strict=True)
        )
        outline, base, distance = bilinear(self.maps, *np.meshgrid(rows, cols, indexing="ij"))
        if measured.any():
            distance = np.minimum(ndimage.distance_transform_edt(~measured), distance)
        edge = np.zeros_like(measured)
        edge[0] |= window.top > scene.top
        edge[-1] |= window.bottom < scene.bottom
        edge[:, 0] |= window.left > scene.left
        edge[:, -1] |= window.right < scene.right
        phase = np.where(measured, phase, outline)
        phase = membrane.fill(phase, held) if (held := measured | edge).any() else phase
        unseen = np.maximum(base, 0) + HEAVY_TAILS * np.interp(distance, self.lags, self.squares)
        return np.array([phase, np.where(measured, variance, unseen)], np.float32)
