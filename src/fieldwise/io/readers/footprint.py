"""Untagged fill outside a scene's footprint: a solid area that reaches the edge, far from the values beside it."""

import zlib
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.masked import Masked
from fieldwise.core.masks import SOLID_SIDE, solid
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side

BLACK, WHITE = 0, 65535
# The step from fill to the data is this many times the mean step between the next pixels. Where a picture is clipped,
# it is about the same as those.
FAR, DEPTH = 2.5, 4
# Beside a footprint at least this share of the rim varies. A drawing on black is flat there.
MIN_VARYING = 0.25
# Black that encloses all else in a picture, and covers this much of it, is the backdrop of objects that were cut out.
BACKDROP_SHARE = 0.75
# So many steps, of which under half of the share that fill needs are far, end the search.
ENOUGH_STEPS = 5000


def without_outside(source: Source, header: Header, sample: Array) -> Source:
    """Each date or frame has a footprint of its own, which all its bands share."""
    frames, scene, side = _frames(header, source.shape[0]), Window.covering(source.shape), tile_side(source.shape)
    starts, filled = [], np.count_nonzero(_blank(sample, frames)[1]) >= SOLID_SIDE**2
    enclosed = np.full(len(frames), not header.placed)
    for tile in scene.tiles(side):
        found = [_blank(source.read(line), frames) for line in _edges(tile, scene)]
        starts += [tile] * any(blank.any() for blank, _ in found)
        for blank, fill in found:
            filled |= fill.any()
            enclosed &= blank.all(axis=(1, 2))
    if not (starts and filled):
        return source
    outside = _Flood(len(frames), scene, side)
    area, far, varying, steps = counts = np.zeros((4, len(frames)))
    for values, new in outside.spread(source, frames, starts):
        counts += _evidence(values, frames, new)
        if varying.sum() >= ENOUGH_STEPS * len(frames) and np.all(far <= varying / 4):
            return source
    is_fill = (area >= SOLID_SIDE**2) & (far > varying / 2) & (varying > MIN_VARYING * steps)
    is_fill &= ~enclosed | (area < BACKDROP_SHARE * np.prod(scene.shape))
    return Masked(source, partial(_masked, outside, frames, is_fill)) if is_fill.any() else source


def _frames(header: Header, bands: int) -> Array:
    """The bands of each frame, a row each."""
    sizes = [len(axis.values) for axis in header.axes]
    apart = [n for n, axis in enumerate(header.axes) if axis.is_time or axis in header.frame_axes]
    if not apart:
        return np.arange(bands)[None]
    moved = np.moveaxis(np.arange(bands).reshape(sizes), apart, range(len(apart)))
    return moved.reshape(np.prod(moved.shape[: len(apart)]), -1)


def _blank(values: Array, frames: Array) -> tuple[Array, Array]:
    """For each frame: where no band has a measurement, and where that is because of fill."""
    filled = (values == BLACK) | (values == WHITE)
    blank = (filled | np.isnan(values))[frames].all(axis=1)
    return blank, blank & filled[frames].any(axis=1)


def _edges(tile: Window, scene: Window) -> list[Window]:
    """The parts of the scene's outermost rows and columns that lie in a tile."""
    rows, cols = scene.shape
    lines = (
        Window(0, 0, 1, cols),
        Window(rows - 1, 0, rows, cols),
        Window(0, 0, rows, 1),
        Window(0, cols - 1, rows, cols),
    )
    return [shared for line in lines if (shared := line.overlap(tile))]


class _Flood:
    """The blank pixels that are connected to the scene's edge: a flood fill, tile by tile, held compressed."""

    def __init__(self, frames: int, scene: Window, side: int) -> None:
        self._frames, self._scene, self._side = frames, scene, side
        self._tiles: dict[Window, bytes] = {}

    def read(self, window: Window) -> Array:
        mask = np.zeros((self._frames, *window.shape), bool)
        for tile, shared in self._meeting(window):
            if tile in self._tiles:
                bits = np.frombuffer(zlib.decompress(self._tiles[tile]), np.uint8)
                bits = np.unpackbits(bits.reshape(self._frames, tile.shape[0], -1), axis=-1)
                mask[shared.within(window).index] = bits[shared.within(tile).index]
        return mask

    def spread(self, source: Source, frames: Array, starts: list[Window]) -> Iterator[tuple[Array, Array]]:
        """Each time that a tile gains pixels: the values in and around it, and which are newly reached fill."""
        from scipy import ndimage

        within_frames = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])
        waiting = deque(starts)
        while waiting:
            outer = (tile := waiting.popleft()).grown(DEPTH, 1, self._scene)
            values, known, own = source.read(outer), self.read(outer), tile.within(outer).index
            (blank, fill), seeds = _blank(values, frames), known.copy()
            for line in _edges(outer, self._scene):
                seeds[line.within(outer).index] = True
            labels, count = ndimage.label(blank, within_frames)
            reached = (np.bincount(labels[seeds & blank], minlength=count + 1) > 0)[labels]
            new, gained = reached & ~known, np.zeros_like(reached)
            gained[own] = new[own]
            if gained.any():
                self._tiles[tile] = zlib.compress(np.packbits(reached[own], axis=-1).tobytes(), 1)
                beside = (other for other, shared in self._meeting(outer) if new[shared.within(outer).index].any())
                waiting.extend([other for other in beside if other != tile and other not in waiting])
                yield values, gained & fill

    def _meeting(self, window: Window) -> list[tuple[Window, Window]]:
        """Each tile that a window meets, and the part that they share."""
        top, left = (start // self._side * self._side for start in (window.top, window.left))
        bottom, right = (-(-stop // self._side) * self._side for stop in (window.bottom, window.right))
        tiles = Window(top, left, min(bottom, self._scene.bottom), min(right, self._scene.right)).tiles(self._side)
        return [(tile, shared) for tile in tiles if (shared := tile.overlap(window))]


def _evidence(values: Array, frames: Array, fill: Array) -> Array:
    """For each frame: its solid fill and, of the steps from those into data, the far, the varying, and all."""
    counts: list[Any] = [[solid(each).sum() for each in fill], *np.zeros((3, len(frames)))]
    data = ~_blank(values, frames)[0]
    for turns in range(4):
        bands, starts, inside = (np.rot90(each, turns, (1, 2)) for each in (values, fill, data))
        if (width := starts.shape[2] - DEPTH) > 0:
            rim = np.logical_and.reduce(
                [starts[..., :width], *(inside[..., n : n + width] for n in range(1, DEPTH + 1))]
            )
            frame, row, col = np.nonzero(rim)
            lines = bands[frames[frame][..., None], row[:, None, None], col[:, None, None] + np.arange(DEPTH + 1)]
            steps = np.nansum(np.abs(np.diff(np.where(np.isinf(lines), np.nan, lines).astype(float))), axis=1)
            usual = steps[:, 1:].mean(axis=1)
            for count, chosen in zip(
                counts[1:], ((steps[:, 0] > FAR * usual) & (usual > 0), usual > 0, None), strict=True
            ):
                count += np.bincount(frame, chosen, len(frames))
    return np.array(counts)


def _masked(outside: _Flood, frames: Array, is_fill: Array, values: Array, window: Window) -> Array:
    for bands, mask in zip(frames[is_fill], outside.read(window)[is_fill], strict=True):
        for band in bands if mask.any() else ():
            values[band, mask] = np.nan
    return values
