"""Merge neighbouring regions wherever that shortens the description."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array


@dataclass(frozen=True, eq=False)
class Adjacency:
    """The region adjacency graph (RAG): each pair of neighbours once, with totals over their common border."""

    pairs: Array
    borders: Array

    @classmethod
    def of(cls, sides: Array, borders: Array) -> Self:
        """Gather `(piece, 2)` regions and `(piece, total)` measures of pieces of border. The void has no neighbours."""
        sides, links = sides.astype(np.int32, copy=False), np.full((2, sides.max(initial=0) + 1), -1, np.int32)
        pairs, sums = np.empty_like(sides), np.zeros_like(borders)
        count = _gather(sides, borders, links[0], links[1], np.empty(len(sides), np.int32), pairs, sums)
        return cls(pairs[:count], sums[:count])


@kernel
def _gather(
    sides: Array, borders: Array, heads: Array, slots: Array, following: Array, pairs: Array, sums: Array
) -> int:
    """Chain the pieces of each lower region, then total each chain by its higher region."""
    for piece in range(len(sides)):
        low = min(sides[piece, 0], sides[piece, 1])
        if low and sides[piece, 0] != sides[piece, 1]:
            heads[low], following[piece] = piece, heads[low]
    count = 0
    for low in range(len(heads)):
        piece, first = heads[low], count
        while piece >= 0:
            high = max(sides[piece, 0], sides[piece, 1])
            if slots[high] < first:
                pairs[count, 0], pairs[count, 1], slots[high] = low, high, count
                count += 1
            for measure in range(borders.shape[1]):
                sums[slots[high], measure] += borders[piece, measure]
            piece = following[piece]
    return count


def totals(groups: Array, values: Array, count: int) -> Array:
    """The sum of the rows of `values` in each group."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


Scoring = Callable[[Array, Adjacency], Array]
"""From the regions' sums, a score for each pair. The lowest merges first."""


def merge(sums: Array, adjacency: Adjacency, score: Scoring, limits: tuple[float, ...]) -> Array:
    """Merge pairs that score under each limit in turn. Returns each region's new number, counted from 1 without gaps.

    In a round each region joins its best neighbour, if that is larger and stays put; so one region can absorb many.
    """
    numbers = np.arange(len(sums))
    for stage, limit in enumerate(limits):
        while len(adjacency.pairs):
            scores = score(sums, adjacency)
            # The last few pairs under one limit can wait for the next, where they still come first.
            if np.count_nonzero(scores < limit) <= (len(sums) // 4 if stage + 1 < len(limits) else 0):
                break
            targets = renumbered(_joins(adjacency.pairs, scores, limit, sums[:, 0]))
            numbers, sums = targets[numbers], totals(targets, sums, targets.max() + 1)
            adjacency = Adjacency.of(targets[adjacency.pairs], adjacency.borders)
    return numbers


def _joins(pairs: Array, scores: Array, limit: float, sizes: Array) -> Array:
    """The region that each one joins in this round, or itself."""
    own = np.arange(len(sizes))
    _choose_neighbours(pairs, scores, np.full(len(sizes), float(limit)), best := own.copy())
    best = np.where((sizes[best] > sizes) | ((sizes[best] == sizes) & (best > own)), best, own)
    return np.where(best[best] == best, best, own)


@kernel
def _choose_neighbours(pairs: Array, scores: Array, least: Array, best: Array) -> None:
    for pair in range(len(pairs)):
        for side in range(2):
            if scores[pair] < least[pairs[pair, side]]:
                best[pairs[pair, side]], least[pairs[pair, side]] = pairs[pair, 1 - side], scores[pair]


def renumbered(numbers: Array) -> Array:
    """The same grouping, numbered without gaps. Zero stays zero."""
    used = np.zeros(numbers.max() + 1, bool)
    used[numbers] = used[0] = True
    return np.asarray((np.cumsum(used, dtype=numbers.dtype) - 1)[numbers])
