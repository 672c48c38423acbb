"""Whether two rasters lie on one grid."""

from typing import Protocol

import numpy as np

from fieldwise.core.header import Header

# Grids whose corners agree to this share of a pixel are one grid, saved with different rounding.
GRID_TOLERANCE = 0.01


class Placed(Protocol):
    @property
    def shape(self) -> tuple[int, int, int]: ...

    @property
    def header(self) -> Header: ...


def grid_difference(one: Placed, other: Placed) -> str | None:
    a, b = one.header, other.header
    if one.shape[1:] != other.shape[1:]:
        return "size ({} x {} and {} x {})".format(*one.shape[1:], *other.shape[1:])
    if a.crs != b.crs:
        return "coordinate system"
    if (a.transform is None) != (b.transform is None):
        return "georeferencing"
    if a.transform is not None:
        corners = np.array([[0, one.shape[2], 0], [0, 0, one.shape[1]], [1, 1, 1]])
        moved = np.linalg.solve(np.reshape(a.transform, (3, 3)), np.reshape(b.transform, (3, 3)) @ corners)
        if np.abs(moved - corners).max() > GRID_TOLERANCE:
            return "position or pixel size"
    points = [np.array([(point.row, point.col, point.x, point.y) for point in header.gcps]) for header in (a, b)]
    if points[0].shape != points[1].shape or not np.allclose(points[0], points[1], rtol=1e-7):
        return "ground control points"
    return "RPCs" if a.transform is None and a.rpcs != b.rpcs else None
