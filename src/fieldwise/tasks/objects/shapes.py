"""The geometry of sets of pixels, from sums that a parent inherits from its children."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import add_scaled
from fieldwise.core.types import Array

AREA, ROW, COL, ROW_ROW, ROW_COL, COL_COL, SIDES, CORNERS, HEIGHT, DROP = range(10)
# A pixel is a square, with this variance of its own along each axis.
PIXEL_VARIANCE = 1 / 12


@dataclass(frozen=True, eq=False)
class Shapes:
    sums: Array
    """A row for each set."""
    boxes: Array
    """The first row and column of each, and minus the last."""

    @classmethod
    def of_nodes(cls, node_of: Array, parents: Array, height: Array) -> Self:
        return cls(*_sum(node_of, parents, height, True))

    @classmethod
    def of_labels(cls, labels: Array, count: int, height: Array) -> Self:
        """Labels have a border of zeros. Row 0 is empty."""
        return cls(*_sum(labels, np.zeros(count + 1, np.int32), height, False))

    def __getitem__(self, chosen: Array | slice) -> "Shapes":
        return Shapes(self.sums[chosen], self.boxes[chosen])

    @property
    def area(self) -> Array:
        return self.sums[:, AREA]

    @property
    def extent(self) -> Array:
        """The longer side of the bounding box."""
        return np.asarray(1 - np.minimum(self.boxes[:, 0] + self.boxes[:, 2], self.boxes[:, 1] + self.boxes[:, 3]))

    @property
    def centre(self) -> tuple[Array, Array]:
        return self._mean(ROW), self._mean(COL)

    @property
    def mean_height(self) -> Array:
        return self._mean(HEIGHT)

    @property
    def step(self) -> Array:
        """How far the height drops across the outline, on average."""
        return np.asarray(self.sums[:, DROP] / np.maximum(self.sums[:, SIDES], 1))

    @property
    def perimeter(self) -> Array:
        """By Crofton's formula, from the neighbours across sides and across corners that the outline parts."""
        return np.asarray(np.pi / 8 * (self.sums[:, SIDES] + self.sums[:, CORNERS] / np.sqrt(2)))

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """The length and width of the ellipse with the same second moments."""
        down, both, across = self._covariance()
        mean, half_gap = (down + across) / 2, np.sqrt(np.square(down - across) / 4 + np.square(both))
        return 4 * np.sqrt(mean + half_gap), 4 * np.sqrt(np.maximum(mean - half_gap, PIXEL_VARIANCE))

    @property
    def orientation(self) -> Array:
        """Of the long axis, in degrees clockwise from the top of the image, from 0 to 180."""
        down, both, across = self._covariance()
        return np.asarray(np.degrees(np.arctan2(-2 * both, down - across) / 2).round(6) % 180)

    @property
    def compactness(self) -> Array:
        """Perimeter^2 / area, scaled to be 1 for a disc."""
        return np.asarray(self.perimeter**2 / (4 * np.pi * np.maximum(self.area, 1)))

    @property
    def elongation(self) -> Array:
        """Main axis^2 / area, scaled to be 1 for a disc."""
        return np.asarray(np.pi * self.axes[0] ** 2 / (4 * np.maximum(self.area, 1)))

    @property
    def fullness(self) -> Array:
        """The area over that of the ellipse: 1 for an ellipse, and less for any other shape."""
        return np.asarray(self.area / (np.pi / 4 * self.axes[0] * self.axes[1]))

    @property
    def smoothness(self) -> Array:
        """The ellipse's perimeter, by Ramanujan's formula, over the shape's own."""
        a, b = self.axes
        ellipse = np.pi / 2 * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
        return np.asarray(np.minimum(ellipse * np.sqrt(self.fullness) / np.maximum(self.perimeter, 1), 1))

    def _mean(self, column: int) -> Array:
        return np.asarray(self.sums[:, column] / np.maximum(self.area, 1))

    def _covariance(self) -> tuple[Array, Array, Array]:
        row, col = self.centre
        down, across = self._mean(ROW_ROW) - row**2, self._mean(COL_COL) - col**2
        return down + PIXEL_VARIANCE, self._mean(ROW_COL) - row * col, across + PIXEL_VARIANCE


@kernel
def _sum(sets: Array, parents: Array, height: Array, nested: bool) -> tuple[Array, Array]:
    sums, boxes = np.zeros((len(parents), DROP + 1)), np.full((len(parents), 4), 2**29, np.int32)
    for row in range(1, sets.shape[0] - 1):
        above, line, below = sets[row - 1], sets[row], sets[row + 1]
        for col in range(1, len(line) - 1):
            own, here = line[col], height[row, col]
            if not own:
                continue
            up, left, right, down = above[col], line[col - 1], line[col + 1], below[col]
            sums[own, AREA] += 1
            sums[own, ROW] += row
            sums[own, COL] += col
            sums[own, ROW_ROW] += row * row
            sums[own, ROW_COL] += row * col
            sums[own, COL_COL] += col * col
            sums[own, SIDES] += _gaps(own, up, down, nested) + _gaps(own, left, right, nested)
            sums[own, CORNERS] += _gaps(own, above[col - 1], above[col + 1], nested)
            sums[own, CORNERS] += _gaps(own, below[col - 1], below[col + 1], nested)
            sums[own, HEIGHT] += here
            sums[own, DROP] += (
                (here - height[row - 1, col]) * (up != own)
                + (here - height[row, col - 1]) * (left != own)
                + (here - height[row, col + 1]) * (right != own)
                + (here - height[row + 1, col]) * (down != own)
            )
            boxes[own, 0], boxes[own, 1] = min(boxes[own, 0], row), min(boxes[own, 1], col)
            boxes[own, 2], boxes[own, 3] = -row, min(boxes[own, 3], -col)
    for child in range(len(parents) - 1, 0, -1):
        parent = parents[child]
        if parent:
            add_scaled(sums[parent], sums[child], 1.0)
            for column in range(4):
                boxes[parent, column] = min(boxes[parent, column], boxes[child, column])
    boxes[0] = 0
    return sums, boxes


@subroutine
def _gaps(own: int, one: int, other: int, nested: bool) -> int:
    """In a tree, a neighbour with a larger number lies in a descendant, and closes a gap that was counted there.

    Across a corner that is only nearly always so.
    """
    return (one != own) + (other != own) - 2 * nested * ((one > own) + (other > own))
