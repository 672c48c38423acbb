"""Whether two rasters lie on one grid, and the grid of a part of one."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.window import Window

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


def shifted(transform: Any, window: Window) -> Any:
    """The transform of a grid that starts at the window's corner."""
    a, b, c, d, e, f = transform[:6]
    return type(transform)(a, b, c + a * window.left + b * window.top, d, e, f + d * window.left + e * window.top)


def cropped_header(header: Header, window: Window) -> Header:
    points = tuple(type(p)(p.row - window.top, p.col - window.left, p.x, p.y, p.z, p.id) for p in header.gcps)
    if rpcs := header.rpcs:
        offsets = {"line_off": rpcs.line_off - window.top, "samp_off": rpcs.samp_off - window.left}
        rpcs = type(rpcs)(**rpcs.to_dict() | offsets)
    if plane := header.plane:
        plane = plane[0], plane[1].isel(dict(zip(plane[0], window.index[1:], strict=True)), missing_dims="ignore")
    transform = header.transform and shifted(header.transform, window)
    return replace(header, transform=transform, gcps=points, rpcs=rpcs, plane=plane)
