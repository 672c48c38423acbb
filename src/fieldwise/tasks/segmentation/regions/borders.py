"""The edges of a polygonal grid as a plain list, which can be cut up, joined and stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.outlines import Outlines

Box: TypeAlias = tuple[int, int, int, int]
"""Top, left, bottom and right."""


@dataclass(frozen=True, eq=False)
class Borders:
    lines: Array
    """`(edge, end, 2)`: x and y. Single precision holds quarter pixels exactly."""
    sides: Array
    """The regions on each edge's right and left. Region 0 is the void."""

    @classmethod
    def of(cls, outlines: Outlines, top: int = 0, left: int = 0) -> Self:
        return cls((outlines.points[outlines.ends] + (left, top)).astype(np.float32), outlines.sides.astype(np.int32))

    @classmethod
    def joined(cls, parts: Iterable["Borders"] = ()) -> Self:
        parts = [cls(np.zeros((0, 2, 2), np.float32), np.zeros((0, 2), np.int32)), *parts]
        return cls(np.concatenate([part.lines for part in parts]), np.concatenate([part.sides for part in parts]))

    def __len__(self) -> int:
        return len(self.sides)

    def __getitem__(self, chosen: Any) -> "Borders":
        return Borders(self.lines.compress(chosen, axis=0), self.sides.compress(chosen, axis=0))

    def minimum(self, axis: int) -> Array:
        return np.asarray(np.minimum(self.lines[:, 0, axis], self.lines[:, 1, axis]))

    def maximum(self, axis: int) -> Array:
        return np.asarray(np.maximum(self.lines[:, 0, axis], self.lines[:, 1, axis]))

    def near(self, box: Box) -> Array:
        """Which edges may touch the box."""
        top, left, bottom, right = box
        return (
            (self.maximum(1) >= top)
            & (self.minimum(1) <= bottom)
            & (self.maximum(0) >= left)
            & (self.minimum(0) <= right)
        )

    def renumbered(self, numbers: Array) -> "Borders":
        """Without the edges that then part nothing."""
        sides = numbers[self.sides].astype(np.int32)
        return Borders(self.lines, sides)[sides[:, 0] != sides[:, 1]]

    def outlines(self, top: int = 0, left: int = 0) -> Outlines:
        """As a graph, with this corner as its origin."""
        points, ends = np.unique(self.lines.reshape(-1, 2).view(np.int64), return_inverse=True)
        corner = np.array([left, top], float)
        return Outlines(points.view(np.float32).reshape(-1, 2) - corner, ends.reshape(-1, 2), self.sides.astype(int))

    def labels(self, box: Box) -> Array:
        """The list must hold every edge in these rows that lies in the box or to its left."""
        top, left, bottom, right = box
        part = self[self.near((top, 0, bottom, right))]
        points = part.lines.reshape(-1, 2) - np.array([left, top], float)
        graph = Outlines(points, np.arange(len(points)).reshape(-1, 2), part.sides.astype(int))
        return graph.labels((bottom - top, right - left))

    def on_line(self, axis: int, place: int) -> Array:
        """Which edges lie where x (axis 0) or y (axis 1) has this value."""
        return np.asarray((self.lines[:, 0, axis] == place) & (self.lines[:, 1, axis] == place))

    def stitched(self, axis: int, place: int, start: int, stop: int) -> "Borders":
        """Where two tiles each have an edge with the void along a seam, one edge between their regions."""
        along = 1 - axis
        chosen = self.on_line(axis, place) & (self.maximum(along) > start) & (self.minimum(along) < stop)
        seam = self[chosen]
        cuts, ends = np.unique(seam.lines[..., along], return_inverse=True)
        ends = ends.reshape(-1, 2)
        sides = np.where(ends[:, :1] < ends[:, 1:], seam.sides, seam.sides[:, ::-1])
        changes = np.zeros((len(cuts), 2), np.int32)
        np.add.at(changes, ends.min(axis=1), sides)
        np.subtract.at(changes, ends.max(axis=1), sides)
        lines = np.full((max(len(cuts) - 1, 0), 2, 2), place, np.float32)
        lines[:, 0, along], lines[:, 1, along] = cuts[:-1], cuts[1:]
        pieces = Borders(lines, changes.cumsum(axis=0, dtype=np.int32)[:-1])
        return Borders.joined([self[~chosen], pieces[pieces.sides.any(axis=1)]])
