"""Denoise dates together, each place with the dates that cover it.

Fill values for a missing date add no evidence, yet the filter would count them, and blur the other dates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import masks
from fieldwise.core.types import Array, Method
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.denoiser import Denoiser

# A set of dates gets a filter of its own if this share of the sample has just those, up to this many sets.
MIN_SHARE, MAX_FOOTPRINTS = 0.04, 6
# Layers are filtered together in runs of up to this many. More gain little, and their working copies grow.
MAX_TOGETHER = 96


@dataclass(frozen=True, eq=False)
class FootprintDenoiser:
    covers: Array
    """`(footprint, layer)`, from the fewest layers to all of them."""
    runs: list[list[tuple[Array, Denoiser]]]
    """For each footprint, the layers that are filtered together and their filter."""
    alignment: int = Denoiser.alignment

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method, order: Array) -> Self:
        """`order` lists the layers by date."""
        known = np.isfinite(sample[:, :, ::4, ::4]).reshape(len(sample), -1).T
        patterns, counts, _ = masks.patterns(known[known.any(axis=1)])
        common = [n for n in np.argsort(-counts)[:MAX_FOOTPRINTS] if counts[n] >= MIN_SHARE * counts.sum()]
        covers = np.unique(
            [*patterns[common], np.isfinite(sample).any(axis=(1, 2, 3)), np.ones(len(sample), bool)], axis=0
        )
        covers = covers[np.argsort(covers.sum(axis=1), kind="stable")]

        def fitted(run: Array) -> tuple[Array, Denoiser]:
            return run, Denoiser.fit(sample[run], noise.bands(run), method)

        chosen = (order[cover[order]] for cover in covers)
        return cls(covers, [list(map(fitted, np.array_split(c, -(-len(c) // MAX_TOGETHER)))) for c in chosen])

    @property
    def halo(self) -> int:
        return max(denoiser.halo for runs in self.runs for _, denoiser in runs)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        known, (layers, denoiser) = np.isfinite(tile), self.runs[-1][0]
        # A whole tile of one run, in order, needs no copies.
        if known.all() and np.array_equal(layers, np.arange(len(tile))):
            return denoiser.apply(tile, origin)
        image, std, waiting = np.full_like(tile, np.nan), np.full_like(tile, np.nan), known.any(axis=0)
        for cover, runs in zip(self.covers, self.runs, strict=True):
            own = waiting & ~known[~cover].any(axis=0)
            if not own.any():
                continue
            waiting = waiting & ~own
            rows, cols = (self._span(own.any(axis=axis)) for axis in (1, 0))
            for layers, denoiser in runs:
                results = denoiser.apply(tile[layers, rows, cols], (origin[0] + rows.start, origin[1] + cols.start))
                for whole, result in zip((image, std), results, strict=True):
                    whole[layers, rows, cols] = np.where(own[rows, cols], result, whole[layers, rows, cols])
        return image, std

    def _span(self, used: Array) -> slice:
        first, last = np.flatnonzero(used)[[0, -1]].tolist()
        return slice(max(first - self.halo, 0) // self.alignment * self.alignment, last + 1 + self.halo)
