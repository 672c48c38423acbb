"""One grid over a scene of any size, built from its tiles in reading order.

Only the edges of the last row of tiles are in memory. Those above it can no longer change, and are set aside.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import shapely

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.outlines import chain_ends
from fieldwise.tasks.segmentation.regions.borders import Borders, Box
from fieldwise.tasks.segmentation.regions.seams import MAX_REACH, Seam, mend
from fieldwise.tasks.segmentation.regions.tile_regions import TileRegions

# Regions that are turned into polygons at once.
BATCH = 2000


class Mosaic:
    """`observe` gives the channels in a box, and its pixels' weights. `spool` is a scratch file."""

    def __init__(
        self,
        shape: tuple[int, int],
        observe: Callable[[Box], tuple[Array, Array]],
        families: Array,
        min_area: float,
        spool: IO[bytes],
    ) -> None:
        self._shape, self._observe, self._families, self._min_area, self._spool = (
            shape,
            observe,
            families,
            min_area,
            spool,
        )
        self._live, self._spilled_tops = Borders.joined(), list[float]()
        # For each region: the one that it has joined, its pixels, and its lowest row among the spilled edges.
        self._parents, self._sizes, self._bottoms = np.zeros(1, np.int32), np.zeros(1), np.zeros(1, np.float32)
        self.nats = 0.0

    def add(self, box: Box, tile: TileRegions) -> None:
        top, left, bottom, right = box
        numbers = np.append(0, len(self._parents) + np.arange(len(tile.sizes))).astype(np.int32)
        self._live = Borders.joined([self._live, tile.borders.renumbered(numbers)])
        self._parents, self._sizes = np.append(self._parents, numbers[1:]), np.append(self._sizes, tile.sizes)
        self.nats += tile.nats
        seams = [seam for seam in (Seam(0, left, top, bottom), Seam(1, top, left, right)) if seam.place]
        for seam in seams:
            self._live = self._live.stitched(seam.axis, seam.place, seam.start, seam.stop)
        # The windows overlap, and a seam must be judged before its edges drift.
        for seam in seams[1:]:
            self._mend(seam, box, refit=False)
        for seam in seams:
            self._mend(seam, box, refit=True)
        if right == self._shape[1]:
            self._spill(bottom - MAX_REACH if bottom < self._shape[0] else np.inf)

    def _mend(self, seam: Seam, newest: Box, refit: bool) -> None:
        box = seam.window(self._live, self._shape)
        near = self._live.near(box)
        borders = self._live[near]
        if not borders.sides.all(axis=1).any():
            return
        sizes = self._sizes
        if self._min_area:
            sizes = sizes.copy()
            sizes[self._unfinished(newest)] += self._min_area
        labels = self._live.labels(box)
        mended = mend(seam, box, borders, labels, *self._observe(box), self._families, self._min_area, sizes, refit)
        self._parents[mended.regions] = mended.firsts
        sizes, self._sizes[mended.regions] = self._sizes[mended.regions] + mended.gains, 0
        np.add.at(self._sizes, mended.firsts, sizes)
        self._live = Borders.joined([self._live[~near].renumbered(self._parents), mended.borders])
        self.nats += mended.nats

    def _unfinished(self, newest: Box) -> Array:
        """The regions that a tile yet to come may enlarge."""
        (top, _, bottom, right), live = newest, self._live
        below = (live.on_line(1, bottom) & (bottom < self._shape[0])) | (
            live.on_line(1, top) & (live.maximum(0) > right) & (top > 0)
        )
        beside = live.on_line(0, right) & (live.maximum(1) > top) & (right < self._shape[1])
        return np.unique(live.sides[(below | beside) & ~live.sides.all(axis=1)])

    def _spill(self, row: float) -> None:
        above = self._live.maximum(1) < row
        done, self._live = self._live[above], self._live[~above]
        self._bottoms = np.pad(self._bottoms, (0, len(self._parents) - len(self._bottoms)))
        for side in done.sides.T:
            np.maximum.at(self._bottoms, side, done.maximum(1))
        self._spilled_tops.append(float(done.minimum(1).min(initial=np.inf)))
        for array in (done.lines, done.sides):
            np.save(self._spool, array, allow_pickle=False)

    def strips(self, height: int) -> "tuple[int, Iterator[Strip]]":
        """Once every tile is added: the number of regions, and the scene from the top down.

        Regions are numbered by the strip in which they end, so they come out in order.
        """
        roots = chain_ends(self._parents)
        bottoms = np.zeros_like(self._bottoms)
        np.maximum.at(bottoms, roots, self._bottoms)
        kept = np.flatnonzero(bottoms[1:]) + 1
        last_strips = np.ceil(bottoms[kept] / height).astype(int) - 1
        numbers = np.zeros(len(roots), np.int32)
        numbers[kept[np.argsort(last_strips, kind="stable")]] = np.arange(1, len(kept) + 1)
        ends = np.cumsum(np.bincount(last_strips, minlength=-(-self._shape[0] // height))).tolist()
        return len(kept), self._sweep(height, numbers[roots], ends)

    def _sweep(self, height: int, numbers: Array, ends: list[int]) -> "Iterator[Strip]":
        self._spool.seek(0)
        borders, waiting, done = Borders.joined(), list(self._spilled_tops), 0
        for top, end in zip(range(0, self._shape[0], height), ends, strict=True):
            bottom = min(top + height, self._shape[0])
            while waiting and min(waiting) <= bottom:
                waiting.pop(0)
                spilled = Borders(*(np.load(self._spool, allow_pickle=False) for _ in range(2)))
                borders = Borders.joined([borders, spilled.renumbered(numbers)])
            yield Strip(top, bottom, borders, range(done + 1, end + 1))
            borders, done = borders[borders.sides.max(axis=1, initial=0) > end], end


@dataclass(frozen=True, eq=False)
class Strip:
    top: int
    bottom: int
    borders: Borders
    """All that cross these rows, and all of the regions that end in them."""
    ending: range

    def polygons(self) -> Iterator[tuple[range, list[shapely.Geometry]]]:
        for first in self.ending[::BATCH]:
            batch = range(first, min(first + BATCH, self.ending.stop))
            own = (self.borders.sides >= first) & (self.borders.sides < batch.stop)
            borders = Borders(self.borders.lines, own * (self.borders.sides - first + 1))
            on_void = self.borders.sides.min(axis=1) == 0
            chosen = own.any(axis=1)
            yield batch, borders[chosen].outlines().straightened(on_void[chosen]).polygons(len(batch))
