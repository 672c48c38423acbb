"""A network as an `Operator`: on tiles at their own resolution, or on a whole frame at the network's."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.interpolation import linear_weights
from fieldwise.core.protocols import Source
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.nn.sessions import Graph
from fieldwise.tasks.learning.scaling import Scaling

# In a frame, a piece is dropped if it holds under this share of the probability of its class's strongest.
WEAK_SHARE = 0.25
# A frame's map is filtered on a grid of this side.
MAP_SIDE = 64


@dataclass(frozen=True, eq=False)
class TileOperator:
    graph: Graph
    scaling: Scaling
    flips: bool
    numbers: Array
    min_area: int
    # The receptive field, and the stride of the deepest stage.
    halo, alignment = 80, 8

    def probability(self, tile: Array) -> Array:
        """Before the post-filter, and with no NaN."""
        _, rows, cols = tile.shape
        padded = np.pad(self.scaling(tile), ((0, 0), (0, -rows % 8), (0, -cols % 8)), "edge")
        return _softmax(logits(self.graph, padded, self.flips)[:, :rows, :cols])

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        from rasterio.features import sieve

        probability = self.probability(tile)
        winners = _winners(probability)
        if 1 < self.min_area < winners.size:
            with ignoring(UserWarning):  # that an array is not on a map
                overrule(probability, winners := sieve(winners, self.min_area, connectivity=8))
        return _masked(self.numbers[winners], probability, tile)


@dataclass(frozen=True, eq=False)
class FrameOperator:
    """It holds the finished map of one frame, which each tile enlarges."""

    probability: Array
    shape: tuple[int, ...]
    numbers: Array
    halo, alignment = 0, 1

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        down, across = (
            _interpolation(MAP_SIDE, length, first, first + size)
            for length, first, size in zip(self.shape, origin, tile.shape[1:], strict=True)
        )
        probability = down @ self.probability @ across.T
        return _masked(self.numbers[_winners(probability)], probability, tile)


def logits(graph: Graph, image: Array, flips: bool) -> Array:
    """With `flips`, the mean of those of the image and of the image upside down."""
    found: Array = graph(image=image[None])[0]
    return (found + graph(image=image[None, :, ::-1, ::-1].copy())[0, :, ::-1, ::-1]) / 2 if flips else found


def frame_map(found: Array, background: int) -> Array:
    """Probabilities from a frame's logits. Other classes than the background lose their weak pieces and holes."""
    from scipy import ndimage

    probability = _softmax(resized(found, MAP_SIDE))
    winners = _winners(probability)
    for number in set(range(len(found))) - {background}:
        pieces, count = ndimage.label(mask := winners == number)
        if count:
            strengths = np.bincount(pieces[mask], probability[number][mask])
            kept = (strengths >= WEAK_SHARE * strengths.max())[pieces]
            winners[mask] = background
            winners[ndimage.binary_fill_holes(kept) & (winners == background)] = number
    overrule(probability, winners)
    return probability


def overrule(probability: Array, winners: Array) -> None:
    """Where the post-filter chose another class, that class and the likeliest exchange their probabilities."""
    likeliest = _winners(probability)
    where = np.nonzero(likeliest != winners)
    one, other = (likeliest[where], *where), (winners[where], *where)
    probability[one], probability[other] = probability[other], probability[one]


def resized(image: Array, side: int) -> Array:
    return np.asarray(_resampling(image.shape[1], side) @ image @ _resampling(image.shape[2], side).T, np.float32)


def read_resized(source: Source, side: int, fill: Array | float = 0.0) -> Array:
    """The whole of a source of any size, as a square. Missing pixels count as `fill`."""
    down, across = (_resampling(length, side) for length in source.shape[1:])
    square = np.zeros((source.shape[0], side, side), np.float32)
    for tile in Window.covering(source.shape).tiles(2 * tile_side(source.shape)):
        values = source.read(tile)
        np.copyto(values, fill, where=~np.isfinite(values))
        square += down[:, tile.top : tile.bottom] @ values @ across[:, tile.left : tile.right].T
    return square


def _interpolation(before: int, after: int, first: int, last: int) -> Array:
    places = (np.arange(first, last) + 0.5) * before / after - 0.5
    return linear_weights(places, np.arange(before)).astype(np.float32)


def _resampling(before: int, after: int) -> Array:
    """The `(after, before)` matrix of linear interpolation, or of its adjoint, which averages as it shrinks."""
    if after >= before:
        return _interpolation(before, after, 0, after)
    weights = _interpolation(after, before, 0, before).T
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _softmax(found: Array) -> Array:
    odds = np.exp(found - found.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _winners(probability: Array) -> Array:
    """An argmax over the classes, which numpy is slow at."""
    winners, best = np.zeros(probability.shape[1:], np.uint8), probability[0]
    for number, rival in enumerate(probability[1:], 1):
        np.copyto(winners, number, where=rival > best, casting="unsafe")
        best = np.maximum(best, rival)
    return winners


def _masked(labels: Array, probability: Array, tile: Array) -> tuple[Array, Array]:
    if (missing := ~np.isfinite(tile).all(axis=0)).any():
        labels[missing], probability[:, missing] = 0, np.nan
    return labels[None], probability
