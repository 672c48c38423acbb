"""Merge neighbouring regions wherever that shortens the description."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.results import Array
from fieldwise.segmentation.grid_kernels import region_costs


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Each pair of neighbouring regions once, with totals over their common border."""

    pairs: Array
    borders: Array

    @classmethod
    def of(cls, sides: Array, borders: Array) -> Self:
        """Gather `(piece, 2)` regions and `(piece, total)` measures of pieces of border. The void has no neighbours."""
        low, high = np.minimum(sides[:, 0], sides[:, 1]), np.maximum(sides[:, 0], sides[:, 1])
        parting = (low > 0) & (low != high)
        keys, pair = np.unique(low[parting].astype(np.int64) << 32 | high[parting], return_inverse=True)
        return cls(np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), totals(pair, borders[parting], len(keys)))


def totals(groups: Array, values: Array, count: int) -> Array:
    """The sum of the rows of `values` in each group."""
    out = np.empty((count, values.shape[1]))
    for n, column in enumerate(values.T):
        out[:, n] = np.bincount(groups, column, count)
    return out


def merging_costs(sums: Array, pairs: Array, laws: Array) -> Array:
    """How much longer the pixels' description gets if each pair shares one law."""
    alone = region_costs(sums, laws)
    return np.asarray(
        region_costs(sums[pairs[:, 0]] + sums[pairs[:, 1]], laws) - alone[pairs[:, 0]] - alone[pairs[:, 1]]
    )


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
            wanted = np.flatnonzero(scores < limit)
            # The last few pairs under one limit can wait for the next, where they still come first.
            if len(wanted) <= (len(sums) // 8 if stage + 1 < len(limits) else 0):
                break
            pairs = adjacency.pairs[wanted[np.argsort(-scores[wanted], kind="stable")]]
            own = np.arange(len(sums))
            targets = own.copy()
            targets[pairs.ravel()] = pairs[:, ::-1].ravel()
            sizes = sums[:, 0] + own / len(own)
            targets = np.where(sizes[targets] > sizes, targets, own)
            targets = renumbered(np.where(targets[targets] == targets, targets, own))
            numbers, sums = targets[numbers], totals(targets, sums, targets.max() + 1)
            adjacency = Adjacency.of(targets[adjacency.pairs], adjacency.borders)
    return numbers


def renumbered(numbers: Array) -> Array:
    """The same grouping, numbered without gaps. Zero stays zero."""
    used = np.zeros(numbers.max() + 1, bool)
    used[numbers] = used[0] = True
    return np.asarray((np.cumsum(used, dtype=numbers.dtype) - 1)[numbers])
