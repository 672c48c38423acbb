"""The measurement of a mat: fitted once on a sample, then tallied tile by tile."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Source
from fieldwise.core.reduced import Reduced
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.sample import draw_tiles
from fieldwise.tasks.fibres.brightness import Brightness
from fieldwise.tasks.fibres.chords import MAX_LENGTH
from fieldwise.tasks.fibres.gauge import Gauge, edge_lengths
from fieldwise.tasks.fibres.pores import Pores

SAMPLE_SIDE, SAMPLE_TILES = 512, 4
# Fibres are sought at these reductions. A coarser one must explain this much more area, since it also sees bundles.
TRIAL_STEPS, MIN_GAIN, MIN_SIDE = (1, 4, 16), 1.5, 128
# The image is halved until its fibres are no wider than this.
MAX_DIAMETER = 32
# Errors come from the scatter between blocks: of this many diameters, and at least this many pixels.
BLOCK_DIAMETERS, MIN_BLOCK = 6, 48
# Shading moves a pore's outline too, by this share of what it adds to a chord.
PORE_SHIFT = 0.22
DIAMETER_BINS, DIRECTION_BINS = np.geomspace(1, 128, 7 * 12 + 1), np.linspace(0, 180, 37)


class Tally(NamedTuple):
    """Sums over some pixels. Chords and edges count by their length along the fibres."""

    blocks: Array
    """For each block: the number of its row and column, the weight of its chords, and the sum of their lengths."""
    diameters: Array
    directions: Array
    order: complex
    """The sum of exp(2i direction)."""
    squares: float
    shifts: float
    pixels: int
    pores: int
    outline: float

    @classmethod
    def total(cls, tallies: list["Tally"]) -> "Tally":
        blocks, *sums = zip(*tallies, strict=True)
        places, block = np.unique(np.vstack(blocks)[:, :2], axis=0, return_inverse=True)
        joined = [np.bincount(block.ravel(), column, len(places)) for column in np.vstack(blocks)[:, 2:].T]
        return cls(np.column_stack([places, *joined]), *map(sum, sums))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Meter:
    gauge: Gauge
    pores: Pores
    aspect: float = 1
    """A pixel's height over its width. Lengths are in widths."""
    within: Preview | None = None
    """A mask of the scene, outside which no chord or edge counts."""

    @classmethod
    def fit(cls, source: Source, brightness: Brightness, sign: int | None) -> Self:
        """The fibres are those of the size and sign whose chords cover most of the image."""
        covered, diameter, side = -1.0, 0.0, sign or 1
        for step in (step for step in TRIAL_STEPS if step == 1 or min(source.shape[1:]) >= step * MIN_SIDE):
            gauge = Gauge(brightness, step)
            tiles = _sample(source, gauge)
            gradients = [gauge.gradient(*tile) for tile in tiles]
            gauge, trials = gauge.calibrated(gradients), []
            for trial in [sign] if sign else [1, -1]:
                found = [replace(gauge, sign=trial).chords(g, t[1]) for g, t in zip(gradients, tiles, strict=True)]
                lengths = np.sort(np.hstack([[0], *(each.lengths for each in found)]))
                median = lengths[np.searchsorted(np.cumsum(lengths), lengths.sum() / 2)]
                trials.append((lengths.sum() / sum(known.sum() for _, known in tiles), trial, step * median))
            if max(trials)[0] > MIN_GAIN * covered:
                covered, side, diameter = max(trials)
        step = 2 ** int(np.ceil(np.log2(max(diameter / MAX_DIAMETER, 1))))
        gauge = Gauge(brightness, step, side, diameter / step)
        tiles = _sample(source, gauge)
        pores = Pores.fit([side * grey for grey, _ in tiles], [known for _, known in tiles])
        return cls(gauge.calibrated([gauge.gradient(*tile) for tile in tiles]), pores)

    @property
    def halo(self) -> int:
        return MAX_LENGTH + self.gauge.atom.reach + MAX_DIAMETER // 2

    def tally(self, source: Source, window: Window) -> Tally:
        """Of a window of the reduced source."""
        outer = window.grown(self.halo, 16, Window.covering(source.shape))
        grey, known = self.gauge.brightness(source.read(outer))
        own, wanted = np.zeros_like(known), known & self._within(outer)
        own[window.within(outer).index] = True
        gradient = self.gauge.gradient(grey, known)
        found = self.gauge.chords(gradient, wanted)
        rows, cols, normals, lengths, shifts = (each[own[found.rows, found.cols]] for each in found)
        _, stretch, weights = self._on_specimen(normals)
        lengths, side = lengths / stretch, max(MIN_BLOCK, BLOCK_DIAMETERS * self.gauge.diameter)
        directions, _, edges = self._on_specimen(gradient.normal[self.gauge.edges(gradient) & own & wanted])
        pores = self.pores(self.gauge.sign * grey) & known
        crossings = [np.diff(pores, axis=axis, append=pores.take([-1], axis)) & own & known for axis in (0, 1)]
        tally = Tally(
            np.column_stack([(rows + outer.top) // side, (cols + outer.left) // side, weights, weights * lengths]),
            np.histogram(lengths.clip(*DIAMETER_BINS[[0, -1]]), DIAMETER_BINS, weights=weights)[0],
            np.histogram(np.degrees(directions) % 180, DIRECTION_BINS, weights=edges)[0],
            complex(edges @ np.exp(2j * directions)),
            float(weights @ lengths**2),
            float(weights @ shifts),
            int(np.count_nonzero(own & known)),
            int(np.count_nonzero(own & pores)),
            np.count_nonzero(crossings) * np.pi / 4,  # By Crofton's formula.
        )
        return Tally.total([tally])

    def _on_specimen(self, normals: Array) -> tuple[Array, Array, Array]:
        """Where pixels are not square: the true normals, what shortens a chord, and the length of each edge point."""
        down, right = np.sin(normals, dtype=float) / self.aspect, np.cos(normals, dtype=float)
        stretch = np.hypot(down, right)
        return np.arctan2(down, right), stretch, edge_lengths(normals) * stretch

    def _within(self, window: Window) -> Array:
        if self.within is None:
            return np.ones((1, 1), bool)
        (mask,), scale = self.within.rasters, self.gauge.step / self.within.step
        rows, cols = (((np.arange(*span) + 0.5) * scale).astype(int) for span in window.span)
        return np.asarray(mask[0].take(rows, 0, mode="clip").take(cols, 1, mode="clip"))


def _sample(source: Source, gauge: Gauge) -> list[tuple[Array, Array]]:
    tiles = [gauge.brightness(tile) for _, tile in draw_tiles(Reduced(source, gauge.step), SAMPLE_SIDE, SAMPLE_TILES)]
    if not any(known.any() for _, known in tiles):
        raise checks.no_valid_pixel()
    return tiles
