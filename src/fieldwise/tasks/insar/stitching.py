"""Tiles of unwrapped phase, each right up to whole cycles, joined into one surface.

A tile is cut into pieces: stretches of well-measured ground, each with the uncertain ground nearest to it. Pieces are
shifted one by one, since the two banks of a river may meet only in another tile.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage, sparse

from fieldwise.core import masks
from fieldwise.core.types import Array
from fieldwise.tasks.insar.voting import whole_cycles

# Ground that no sure path joins to the main body may be a cycle off. This variance allows one chance in four.
ISLAND_VARIANCE = np.pi**2


class Ground(IntEnum):
    GAP = 1
    """Its phase is noise, and is filled in."""
    WEAK = 2
    """Its phase is kept, but does not carry the count of cycles safely across."""
    TRUSTED = 3


@dataclass(frozen=True, eq=False)
class Corrections:
    phase: Array
    """What to add to each piece."""
    component: Array
    """The connected body of trusted ground that each piece belongs to, from 1 for the largest."""


class Stitcher:
    """Takes tiles row by row, and keeps only their edges."""

    def __init__(self) -> None:
        self._pieces = 0
        self._last_rows: dict[tuple[int, int], Array] = {}
        self._last_cols: dict[tuple[int, int], Array] = {}
        self._borders: list[Array] = []
        self._totals: list[Array] = []

    def add(self, phase: Array, variance: Array, sure: Array, origin: tuple[int, int]) -> Array:
        """Note how a tile meets those above it and to its left, and return each pixel's piece."""
        pieces, count = ndimage.label(sure)
        pieces = masks.from_nearest(pieces, sure) - 1 if count > 1 else np.zeros_like(pieces)
        self._totals.append(np.stack([np.bincount(pieces.ravel(), values.ravel()) for values in (sure, sure * phase)]))
        pieces += self._pieces
        self._pieces += max(count, 1)

        top, left = origin
        tile = np.stack([pieces, phase, variance, sure], axis=-1, dtype=np.float32)
        self._meet(tile[:-1], tile[1:])
        self._meet(tile[:, :-1], tile[:, 1:])
        self._meet(self._last_rows.pop(origin, tile[0]), tile[0])
        self._meet(self._last_cols.pop(origin, tile[:, 0]), tile[:, 0])
        self._last_rows[top + len(tile), left] = tile[-1].copy()
        self._last_cols[top, left + tile.shape[1]] = tile[:, -1].copy()
        return np.asarray(pieces)

    def _meet(self, one: Array, other: Array) -> None:
        """Sum the votes of neighbouring pixels, for each pair of pieces."""
        apart = one[..., 0] != other[..., 0]
        (first, phase, variance, sure), (second, other_phase, other_variance, other_sure) = one[apart].T, other[apart].T
        weights = 1 / np.square(variance + other_variance + 0.1)
        sure = sure * other_sure
        pairs, pair = np.unique(first + 1j * second, return_inverse=True)
        sums = (np.bincount(pair, values) for values in (weights, weights * (phase - other_phase) / (2 * np.pi), sure))
        self._borders.append(np.stack([pairs.real, pairs.imag, *sums]))

    def corrections(self) -> Corrections:
        """The whole cycles that join the pieces, and that bring the mean phase of the main body nearest zero."""
        first, second, weights, steps, sure = np.concatenate(self._borders, axis=1)
        first, second = first.astype(np.int32), second.astype(np.int32)
        pixels, sums = np.concatenate(self._totals, axis=1)
        shifts = 2 * np.pi * whole_cycles(self._pieces, first, second, steps / weights, weights).astype(float)
        joined = sparse.coo_array((sure[sure > 0], (first[sure > 0], second[sure > 0])), (self._pieces,) * 2)
        body = sparse.csgraph.connected_components(joined, directed=False)[1]
        component = 1 + np.argsort(np.argsort(-np.bincount(body, pixels), kind="stable"))[body]
        main = component == 1
        mean = np.sum((sums + shifts * pixels)[main]) / max(pixels[main].sum(), 1)
        return Corrections(shifts - 2 * np.pi * np.rint(mean / (2 * np.pi)), component)
