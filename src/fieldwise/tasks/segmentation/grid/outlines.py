"""A planar graph of borders: traced from labels, drawn back as labels, and assembled into polygons."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.graph import LATTICE, crossing


@dataclass(frozen=True, eq=False)
class Outlines:
    """Straight edges between `(x, y)` points, each with the regions on its right and left. Region 0 is the void."""

    points: Array
    ends: Array
    sides: Array

    @classmethod
    def trace(cls, labels: Array) -> Self:
        """The exact borders between labels, with a node at every corner and junction."""
        padded = np.pad(labels, 1)
        # At each pixel corner, whether a border leaves it to the south and to the east.
        south, east = padded[1:, :-1] != padded[1:, 1:], padded[:-1, 1:] != padded[1:, 1:]
        north, west = padded[:-1, :-1] != padded[:-1, 1:], padded[:-1, :-1] != padded[1:, :-1]
        ys, xs = np.nonzero((south | north) & (east | west))
        # Nodes come row by row, so an edge to the east ends at the next node; one to the south, at the next by column.
        by_column = np.argsort(xs, kind="stable")
        across, down = np.flatnonzero(east[ys, xs]), np.flatnonzero(south[ys, xs][by_column])
        upper = by_column[down]
        ends = np.vstack([np.column_stack([across, across + 1]), np.column_stack([upper, by_column[down + 1]])])
        right = np.concatenate([padded[ys[across] + 1, xs[across] + 1], padded[ys[upper] + 1, xs[upper]]])
        left = np.concatenate([padded[ys[across], xs[across] + 1], padded[ys[upper] + 1, xs[upper] + 1]])
        return cls(np.column_stack([xs, ys]).astype(float), ends, np.column_stack([right, left]).astype(np.int64))

    def labels(self, shape: tuple[int, ...]) -> Array:
        """The region at each pixel's centre."""
        steps = np.zeros((shape[0], shape[1] + 1), np.int32)
        _draw_steps(self.points, self.ends, self.sides, steps)
        return steps[:, :-1].cumsum(axis=1, dtype=np.int32)

    def areas(self) -> Array:
        """Of each region, by the shoelace formula."""
        (xa, ya), (xb, yb) = self.points[self.ends].transpose(1, 2, 0)
        swept, count = (xa + xb) * (yb - ya) / 2, self.sides.max() + 1
        return np.bincount(self.sides[:, 0], swept, count) - np.bincount(self.sides[:, 1], swept, count)

    def straightened(self, chosen: Array) -> "Outlines":
        """Without the nodes at which one of these edges merely goes on as another."""
        ends = np.where(self.sides[:, :1] > 0, self.ends, self.ends[:, ::-1])[chosen]
        onward, steps = np.full(len(self.points), -1), np.sign(np.diff(self.points[ends], axis=1)[:, 0])
        onward[ends[:, 0]] = np.arange(len(ends))
        following = onward[ends[:, 1]]
        plain = np.bincount(self.ends.ravel(), minlength=len(self.points))[ends[:, 1]] == 2
        goes_on = plain & (following >= 0) & (steps == steps[following]).all(axis=1)
        last = chain_ends(np.where(goes_on, following, np.arange(len(ends))))
        first = np.ones(len(ends), bool)
        first[following[goes_on]] = False
        joined, sides = np.column_stack([ends[:, 0], ends[last, 1]]), np.sort(self.sides[chosen])[:, ::-1]
        return Outlines(
            self.points, np.vstack([self.ends[~chosen], joined[first]]), np.vstack([self.sides[~chosen], sides[first]])
        )

    def faces(self) -> tuple[Array, Array]:
        """The polygons that the edges enclose, but for the void's, and the region of each."""
        faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(self.points[self.ends])))
        shells = shapely.get_exterior_ring(faces)
        # With y pointing down, a ring that shapely calls counter-clockwise has its inside on the right.
        corners, counts = _keys(shapely.get_coordinates(shells)), shapely.get_num_coordinates(shells)
        first, second = (corners[np.cumsum(counts) - counts + n] for n in (0, 1))
        first, second = np.where(shapely.is_ccw(shells), [first, second], [second, first])
        keys = _keys(self.points)
        order = np.argsort(keys)
        start, end = (order[np.searchsorted(keys, key, sorter=order)] for key in (first, second))
        directed = np.concatenate([self.ends @ (len(keys), 1), self.ends @ (1, len(keys))])
        order = np.argsort(directed)
        regions = self.sides.T.ravel()[order[np.searchsorted(directed, start * len(keys) + end, sorter=order)]]
        return faces[regions > 0], regions[regions > 0]

    def polygons(self, count: int) -> list[shapely.Geometry]:
        """The polygon of each region from 1 to `count`, in several parts if the region is."""
        parts: list[list[shapely.Polygon]] = [[] for _ in range(count)]
        for face, region in zip(*self.faces(), strict=True):
            parts[region - 1].append(face)
        return [shapely.MultiPolygon(part) if len(part) > 1 else part[0] for part in parts]


@kernel
def _draw_steps(points: Array, ends: Array, sides: Array, steps: Array) -> None:
    """Add to `steps` how the label changes along each row."""
    for edge in range(len(ends)):
        upper = 0 if points[ends[edge, 0], 1] < points[ends[edge, 1], 1] else 1
        a, b = ends[edge, upper], ends[edge, 1 - upper]
        slope = (points[b, 0] - points[a, 0]) / max(points[b, 1] - points[a, 1], LATTICE)
        for row in range(max(math.ceil(points[a, 1] - 0.5), 0), min(math.ceil(points[b, 1] - 0.5), len(steps))):
            col = min(max(crossing(points[a, 0], points[a, 1], slope, row), 0), steps.shape[1] - 1)
            steps[row, col] += sides[edge, 1 - upper] - sides[edge, upper]


def _keys(points: Array) -> Array:
    return np.asarray(points @ (1, 1j))


def chain_ends(following: Array) -> Array:
    """Where each entry's chain stops, at one that is followed by itself. Every round halves the chains."""
    while np.any((further := following[following]) != following):
        following = further
    return following
