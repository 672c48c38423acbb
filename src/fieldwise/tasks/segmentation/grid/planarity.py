"""Whether an edit keeps a polygonal grid planar, by a uniform spatial index of its edges."""

import math
from typing import NamedTuple

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.graph import Graph

# No node comes nearer than this to another edge, so polygons stay valid when they are bent into map coordinates.
CLEARANCE = 0.2


class Index(NamedTuple):
    """For each square cell, a linked list of the edges that pass or have passed near it."""

    cell: float
    heads: Array
    links: Array  # (entry, 2): the edge, and the next entry. Entry 0 counts the entries.


@kernel
def register_edges(graph: Graph, index: Index) -> None:
    for edge in range(len(graph.ends)):
        if graph.ends[edge, 0] >= 0:
            register(graph.points, graph.ends, index, edge)


@subroutine
def register(points: Array, ends: Array, index: Index, edge: int) -> None:
    cell, heads, links = index
    a, b = points[ends[edge, 0]], points[ends[edge, 1]]
    first_row, last_row = _cell_rows(a, b, CLEARANCE, cell, len(heads))
    for row in range(first_row, last_row):
        first, last = _cell_span(a, b, row, CLEARANCE, cell)
        for col in range(first, min(last, heads.shape[1])):
            entry = heads[row, col]
            while entry and links[entry, 0] != edge:
                entry = links[entry, 1]
            if not entry:
                links[0, 0] += 1
                links[links[0, 0], 0], links[links[0, 0], 1] = edge, heads[row, col]
                heads[row, col] = links[0, 0]


@subroutine
def sweep_is_free(graph: Graph, index: Index, pivot: int, node: int, old: complex, new: complex, spared: int) -> bool:
    """Whether the edge from `pivot` can swing its other end from `old` to `new` and meet nothing on the way.

    That end is `node`, if it exists yet. `spared` is a node at `new` to end on, or else an edge that is being split.
    """
    points, ends, (cell, heads, links) = graph.points, graph.ends, index
    # An edit registers at most four edges, each in a few cells for each row and column of the index.
    if links[0, 0] + 12 * (heads.shape[0] + heads.shape[1]) >= len(links):
        return False
    fixed = points[pivot]
    joining = node >= 0 and spared >= 0
    if norm(new - fixed) < 2 * CLEARANCE:
        return False
    offset = abs(cross(fixed, new, old)) / norm(new - fixed) + _overhang(old, fixed, new)
    margin = CLEARANCE + min(norm(new - old), offset)
    left, right = min(fixed.real, old.real, new.real) - CLEARANCE, max(fixed.real, old.real, new.real) + CLEARANCE
    top, bottom = min(fixed.imag, old.imag, new.imag) - CLEARANCE, max(fixed.imag, old.imag, new.imag) + CLEARANCE
    first_row, last_row = _cell_rows(fixed, new, margin, cell, len(heads))
    for row in range(first_row, last_row):
        first, last = _cell_span(fixed, new, row, margin, cell)
        for col in range(first, min(last, heads.shape[1])):
            entry = heads[row, col]
            while entry:
                edge, entry = links[entry, 0], links[entry, 1]
                if ends[edge, 0] < 0 or (node < 0 and edge == spared):
                    continue
                a, b = points[ends[edge, 0]], points[ends[edge, 1]]
                beside = (max(a.real, b.real) < left) | (min(a.real, b.real) > right)
                if beside | (max(a.imag, b.imag) < top) | (min(a.imag, b.imag) > bottom):
                    continue
                for other, point in ((ends[edge, 0], a), (ends[edge, 1], b)):
                    if other != pivot and other != node and not (joining and other == spared):
                        turns = cross(fixed, old, point), cross(old, new, point), cross(new, fixed, point)
                        within = (min(turns) >= 0) != (max(turns) <= 0)
                        if within or _near(point, fixed, new):
                            return False
                if not joining and ends[edge, 0] != node and ends[edge, 1] != node:
                    crosses = cross(a, b, old) * cross(a, b, new) < 0 and cross(old, new, a) * cross(old, new, b) <= 0
                    if crosses or _near(new, a, b):
                        return False
    return True


@subroutine
def _cell_rows(a: complex, b: complex, margin: float, cell: float, rows: int) -> tuple[int, int]:
    top, bottom = min(a.imag, b.imag) - margin, max(a.imag, b.imag) + margin
    return max(int(top / cell), 0), min(int(bottom / cell) + 1, rows)


@subroutine
def _cell_span(a: complex, b: complex, cell_row: int, margin: float, cell: float) -> tuple[int, int]:
    """The cells of one row that come within `margin` of a segment."""
    low, high = min(a.real, b.real), max(a.real, b.real)
    if a.imag != b.imag:
        slope = (b.real - a.real) / (b.imag - a.imag)
        top = a.real + (cell_row * cell - margin - a.imag) * slope
        bottom = a.real + ((cell_row + 1) * cell + margin - a.imag) * slope
        low, high = max(low, min(top, bottom)), min(high, max(top, bottom))
    return max(int((low - margin) / cell), 0), int((high + margin) / cell) + 1


@subroutine
def norm(vector: complex) -> float:
    """`abs`, without its slow guard against overflow."""
    return math.sqrt(vector.real**2 + vector.imag**2)


@subroutine
def cross(a: complex, b: complex, c: complex) -> float:
    """Twice the signed area of a triangle."""
    return (b.real - a.real) * (c.imag - a.imag) - (b.imag - a.imag) * (c.real - a.real)


@subroutine
def _near(point: complex, a: complex, b: complex) -> bool:
    edge, offset = b - a, point - a
    along = (edge.real * offset.real + edge.imag * offset.imag) / max(edge.real**2 + edge.imag**2, 1e-9)
    offset -= min(max(along, 0.0), 1.0) * edge
    return offset.real**2 + offset.imag**2 < CLEARANCE**2


@subroutine
def _overhang(point: complex, a: complex, b: complex) -> float:
    """How far a point lies beyond either end of a segment, along it."""
    along = ((point - a) * (b - a).conjugate()).real / norm(b - a)
    return max(-along, along - norm(b - a), 0.0)
