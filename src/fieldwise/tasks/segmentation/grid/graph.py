"""A polygonal grid as arrays, with the sums of its regions.

With running sums along each row, a region's statistics are a signed sum over its edges (Green's theorem), so an edit
costs only the length of the edges that it changes. A point is a complex number, x + iy.
"""

import math
from typing import NamedTuple

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import clear, copy
from fieldwise.core.types import Array

# Coordinates are multiples of this share of a pixel, which keeps every geometric test exact.
LATTICE = 0.25


class Graph(NamedTuple):
    """Region 0 is the void: missing pixels, and all beyond the frame. An unused slot holds -1."""

    points: Array  # (node,)
    incident: Array  # (node, 4): its edges, unused slots last
    ends: Array  # (edge, 2): its nodes
    sides: Array  # (edge, 2): the regions on its right and left, with y pointing down
    edge_sums: Array  # (edge, 1 + channel): what it adds to the region on its right
    sums: Array  # (region, 1 + channel): its pixels, then its sum of each channel


@kernel
def connect(graph: Graph, running: Array) -> tuple[float, float, float, int]:
    """Fill in a graph from its points, ends and sides.

    Returns the city-block length of all edges; then, of those that do not touch the void, both extents and the count.
    """
    points, incident, ends, sides, edge_sums, sums = graph
    length = across = down = 0.0
    free = 0
    for edge in range(len(ends)):
        if ends[edge, 0] < 0:
            break
        a, b = points[ends[edge, 0]], points[ends[edge, 1]]
        if inside(a, running) & inside(b, running):
            line_sums(running, a, b, edge_sums, edge)
            transfer(sums, sides[edge, 0], sides[edge, 1], edge_sums, edge, 1.0)
        relink(incident, ends[edge, 0], -1, edge)
        relink(incident, ends[edge, 1], -1, edge)
        width, height = abs(a.real - b.real), abs(a.imag - b.imag)
        length += width + height
        if sides[edge, 0] and sides[edge, 1]:
            across, down, free = across + width, down + height, free + 1
    return length, across, down, free


@subroutine
def line_sums(running: Array, a: complex, b: complex, out: Array, slot: int) -> None:
    """What the edge from a to b adds to the region on its right."""
    upper, lower, sign = (b, a, -1.0) if b.imag < a.imag else (a, b, 1.0)
    clear(out[slot])
    slope = (lower.real - upper.real) / max(lower.imag - upper.imag, LATTICE)
    for row in range(math.ceil(upper.imag - 0.5), math.ceil(lower.imag - 0.5)):
        col = crossing(upper.real, upper.imag, slope, row)
        for channel in range(out.shape[1]):
            out[slot, channel] += sign * running[np.uint64(row), np.uint64(col), channel]


@subroutine
def crossing(x: float, y: float, slope: float, row: int) -> int:
    """How many pixel centres of a row lie to the left of the line through (x, y). The margin settles exact ties."""
    return int(x + (row + 0.5 - y) * slope + 0.50000001)


@subroutine
def transfer(sums: Array, right: int, left: int, change: Array, slot: int, sign: float) -> None:
    for channel in range(sums.shape[1]):
        sums[right, channel] += sign * change[slot, channel]
        sums[left, channel] -= sign * change[slot, channel]


@subroutine
def replace_sums(graph: Graph, edge: int, new_sums: Array, slot: int) -> None:
    right, left = graph.sides[edge, 0], graph.sides[edge, 1]
    transfer(graph.sums, right, left, graph.edge_sums, edge, -1.0)
    transfer(graph.sums, right, left, new_sums, slot, 1.0)
    copy(graph.edge_sums[edge], new_sums[slot])


@subroutine
def relink(incident: Array, node: int, old_edge: int, new_edge: int) -> None:
    for n in range(4):
        if incident[node, n] == old_edge:
            incident[node, n] = new_edge
            return


@subroutine
def inside(point: complex, running: Array) -> bool:
    return bool(0 <= point.imag <= running.shape[0] and 0 <= point.real <= running.shape[1] - 1)
