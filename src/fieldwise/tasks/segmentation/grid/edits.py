"""Moving, removing and inserting nodes, wherever that shortens a polygonal grid's description and keeps it planar.

An edge that leaves the image, as those of a window on a larger grid do, stays as it is.
"""

import math

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.loops import copy
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.costs import region_cost
from fieldwise.tasks.segmentation.grid.graph import LATTICE, Graph, inside, line_sums, relink, replace_sums, transfer
from fieldwise.tasks.segmentation.grid.planarity import Index, cross, norm, register, sweep_is_free

# Directions to try: forth and back, then to the sides.
COMPASS = np.array([1, -1, 1j, -1j])
DIAGONAL = (1 + 1j) / math.sqrt(2)


@kernel
def move_nodes(
    graph: Graph, index: Index, running: Array, families: Array, tension: float, step: float, slant: bool, active: Array
) -> int:
    """Move each active node by `step` in its best direction. Returns the number of moves.

    With `slant`, junctions try the diagonal directions. Only the nodes near a move stay active.
    """
    points, incident, ends, sides, edge_sums, sums = graph
    new_sums, best_sums = np.empty((4, sums.shape[1])), np.empty((4, sums.shape[1]))
    trial = np.empty((8, sums.shape[1]))
    regions, slots = np.empty(8, np.int64), np.empty((4, 2), np.int64)
    others, neighbours = np.empty(4, np.complex128), np.empty(4, np.int64)
    moves = 0
    for node in range(len(points)):
        if not active[node] or incident[node, 0] < 0:
            continue
        active[node] = False
        old = points[node]
        degree = count = boundary_edges = 0
        length, longest, boundary, straight = 0.0, 0.0, 0j, True
        movable = inside(old, running)
        while degree < 4 and incident[node, degree] >= 0:
            edge = incident[node, degree]
            neighbours[degree] = other = ends[edge, 0] + ends[edge, 1] - node
            others[degree] = points[other]
            length += norm(others[degree] - old)
            movable &= inside(others[degree], running)
            longest = max(longest, norm(others[degree] - old))
            for side in range(2):
                slot = 0
                while slot < count and regions[slot] != sides[edge, side]:
                    slot += 1
                if slot == count:
                    regions[slot] = sides[edge, side]
                    count += 1
                slots[degree, side] = slot
            if sides[edge, 0] == 0 or sides[edge, 1] == 0:
                straight &= cross(0j, boundary, others[degree] - old) == 0
                boundary, boundary_edges = others[degree] - old, boundary_edges + 1
            degree += 1
        # The void's outline is exact, so a node on it may only slide along a straight stretch.
        if not movable or (boundary_edges and (not straight or degree == boundary_edges)) or step > max(longest / 3, 1):
            continue
        before = tension * length
        for slot in range(count):
            before += region_cost(sums, regions[slot], families) if regions[slot] else 0.0
        heading = boundary if boundary_edges else _through(old, others, degree)
        heading *= step / norm(heading) * (DIAGONAL if slant and degree > 2 and not boundary_edges else 1)
        best, best_cost = old, before - 1e-6
        for direction in COMPASS[: 2 if boundary_edges else 4]:
            new = _snapped(old + heading * direction)
            if not inside(new, running):
                continue
            cost = 0.0
            for slot in range(count):
                copy(trial[slot], sums[regions[slot]])
            for n in range(degree):
                edge = incident[node, n]
                a, b = (new, others[n]) if ends[edge, 0] == node else (others[n], new)
                line_sums(running, a, b, new_sums, n)
                transfer(trial, slots[n, 0], slots[n, 1], new_sums, n, 1.0)
                transfer(trial, slots[n, 0], slots[n, 1], edge_sums, edge, -1.0)
                cost += tension * norm(b - a)
            for slot in range(count):
                cost += region_cost(trial, slot, families) if regions[slot] else 0.0
            free = cost < best_cost
            for n in range(degree):
                free = free and sweep_is_free(graph, index, neighbours[n], node, old, new, -1)
            if free:
                best, best_cost = new, cost
                new_sums, best_sums = best_sums, new_sums
        if best != old:
            points[node] = best
            for n in range(degree):
                replace_sums(graph, incident[node, n], best_sums, n)
                register(points, ends, index, incident[node, n])
                active[neighbours[n]] = active[node] = True
            moves += 1
    return moves


@kernel
def prune_nodes(
    graph: Graph, index: Index, running: Array, families: Array, tension: float, min_saving: float, active: Array
) -> int:
    """Remove each active node between just two edges that saves less than `min_saving`. Its neighbours wait a sweep."""
    points, incident, ends, sides, edge_sums, sums = graph
    work, touched = np.empty((5, sums.shape[1])), np.zeros(len(points), np.bool_)
    removed = 0
    for node in range(len(points)):
        if incident[node, 0] < 0 or incident[node, 2] >= 0 or touched[node] or not active[node]:
            continue
        active[node] = False
        kept, dropped = incident[node, 0], incident[node, 1]
        pivot, far = ends[kept, 0] + ends[kept, 1] - node, ends[dropped, 0] + ends[dropped, 1] - node
        old, fixed, new = points[node], points[pivot], points[far]
        right, left = sides[kept, 0], sides[kept, 1]
        a, b = (new, fixed) if ends[kept, 0] == node else (fixed, new)
        free = inside(old, running) & inside(fixed, running) & inside(new, running)
        for n in range(4):
            free &= incident[pivot, n] < 0 or ends[incident[pivot, n], 0] + ends[incident[pivot, n], 1] - pivot != far
        if not free or (cross(fixed, old, new) != 0 and (right == 0 or left == 0)):
            continue
        line_sums(running, a, b, work, 3)
        sign = 1.0 if sides[dropped, 0] == right else -1.0
        for channel in range(sums.shape[1]):
            work[0, channel] = work[3, channel] - edge_sums[kept, channel] - sign * edge_sums[dropped, channel]
            work[4, channel] = 0
        cost = _change_cost(sums, right, left, work, families) if right and left else 0.0
        cost += tension * (norm(new - fixed) - norm(old - fixed) - norm(new - old))
        if cost < min_saving and sweep_is_free(graph, index, pivot, node, old, new, far):
            replace_sums(graph, kept, work, 3)
            replace_sums(graph, dropped, work, 4)
            ends[kept, 0 if ends[kept, 0] == node else 1] = far
            relink(incident, far, dropped, kept)
            ends[dropped, 0] = incident[node, 0] = incident[node, 1] = -1
            register(points, ends, index, kept)
            touched[pivot] = touched[far] = active[pivot] = active[far] = True
            removed += 1
    return removed


@kernel
def insert_nodes(
    graph: Graph,
    index: Index,
    running: Array,
    families: Array,
    tension: float,
    min_saving: float,
    node: int,
    edges: int,
) -> int:
    """Bend each of the first `edges` edges where that saves over `min_saving`. New nodes are numbered from `node`."""
    points, incident, ends, sides, edge_sums, sums = graph
    work, best_sums = np.empty((5, sums.shape[1])), np.empty((5, sums.shape[1]))
    added = 0
    for edge in range(edges):
        if ends[edge, 0] < 0:
            continue
        first, last, right, left = ends[edge, 0], ends[edge, 1], sides[edge, 0], sides[edge, 1]
        a, b = points[first], points[last]
        length = norm(b - a)
        if right == 0 or left == 0 or length < 3 or not (inside(a, running) and inside(b, running)):
            continue
        best, best_cost = a, -min_saving
        for share in (0.5, 0.25, 0.75):
            old = a + share * (b - a)
            for offset in (1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 8.0, -8.0):
                new = _snapped(old + 1j * offset * (b - a) / length)
                if abs(offset) > length or (share != 0.5 and length < 10) or not inside(new, running):
                    continue
                line_sums(running, a, new, work, 3)
                line_sums(running, new, b, work, 4)
                for channel in range(sums.shape[1]):
                    work[0, channel] = work[3, channel] + work[4, channel] - edge_sums[edge, channel]
                longer = norm(new - a) + norm(b - new) - length
                cost = _change_cost(sums, right, left, work, families) + tension * longer
                if (
                    cost < best_cost
                    and sweep_is_free(graph, index, first, -1, old, new, edge)
                    and sweep_is_free(graph, index, last, -1, old, new, edge)
                ):
                    best, best_cost = new, cost
                    work, best_sums = best_sums, work
        if best != a:
            middle, second = node + added, edges + added
            points[middle] = best
            incident[middle, 0], incident[middle, 1] = edge, second
            ends[edge, 1], ends[second, 0], ends[second, 1] = middle, middle, last
            sides[second, 0], sides[second, 1] = right, left
            relink(incident, last, edge, second)
            for half, slot in ((edge, 3), (second, 4)):
                replace_sums(graph, half, best_sums, slot)
                register(points, ends, index, half)
            added += 1
    return added


@subroutine
def _through(point: complex, others: Array, degree: int) -> complex:
    """The direction of the straightest line through a node, along which a junction slides most freely."""
    direction, longest = 1 + 0j, 0.0
    for one in range(degree):
        for other in range(one):
            a, b = others[one] - point, others[other] - point
            chord = norm(a / norm(a) - b / norm(b))
            if chord > longest:
                direction, longest = a - b, chord
    return direction


@subroutine
def _change_cost(sums: Array, right: int, left: int, work: Array, families: Array) -> float:
    """The cost of adding `work[0]` to one region and taking it from the other. The next two rows are scratch."""
    for channel in range(sums.shape[1]):
        work[1, channel] = sums[right, channel] + work[0, channel]
        work[2, channel] = sums[left, channel] - work[0, channel]
    after = region_cost(work, 1, families) + region_cost(work, 2, families)
    return after - region_cost(sums, right, families) - region_cost(sums, left, families)


@subroutine
def _snapped(point: complex) -> complex:
    return complex(math.floor(point.real / LATTICE + 0.5), math.floor(point.imag / LATTICE + 0.5)) * LATTICE
