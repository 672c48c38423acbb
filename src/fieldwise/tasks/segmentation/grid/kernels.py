"""Edits of a polygonal grid that shorten its description and keep it planar.

With sums along each row at hand, a region's statistics are a signed sum over its edges, so an edit costs only the
length of the edges that it changes. Coordinates are multiples of a quarter pixel, which keeps every test exact.
An edge that leaves the image, as those of a window on a larger grid do, stays as it is.
"""

import math
from typing import NamedTuple

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

GAUSSIAN, GAMMA, COUNTS, SQUARES = range(4)
LATTICE = 0.25
# No node comes nearer than this to another edge, so polygons stay valid when they are bent into map coordinates.
CLEARANCE = 0.2
# Directions to try: forth and back, then to the sides.
COMPASS = np.array([1, -1, 1j, -1j])
DIAGONAL = (1 + 1j) / math.sqrt(2)


class Graph(NamedTuple):
    """Region 0 is the void: missing pixels, and all beyond the frame. An unused slot holds -1."""

    points: Array  # (node, 2): x, y
    incident: Array  # (node, 4): its edges, unused slots last
    ends: Array  # (edge, 2): its nodes
    sides: Array  # (edge, 2): the regions on its right and left, with y pointing down
    edge_sums: Array  # (edge, 1 + channel): what it adds to the region on its right
    sums: Array  # (region, 1 + channel): its pixels, then its sum of each channel


class Index(NamedTuple):
    """For each square cell, a linked list of the edges that pass or have passed near it."""

    cell: float
    heads: Array
    links: Array  # (entry, 2): the edge, and the next entry. Entry 0 counts the entries.


@subroutine
def region_cost(sums: Array, region: int, laws: Array) -> float:
    """The description length of a region's pixels, up to a term that no partition changes.

    Each row of `laws` is a channel's family and weight. SQUARES is the square of the channel before it.
    """
    count, cost = sums[region, 0], 0.0
    if count < 0.5:
        return 1e30
    for channel in range(len(laws)):
        family, weight, mean = laws[channel, 0], laws[channel, 1], sums[region, channel + 1] / count
        if family == GAUSSIAN:
            cost -= weight * mean * mean / 2
        elif family == GAMMA:
            cost += weight * math.log(max(mean, 1e-9))
        elif family == COUNTS:
            cost -= weight * mean * math.log(max(mean, 1e-30))
        else:
            cost += weight * math.log(max(mean - (sums[region, channel] / count) ** 2, 1e-6)) / 2
    return float(count * cost)


@kernel
def region_costs(sums: Array, laws: Array) -> Array:
    costs = np.empty(len(sums))
    for region in range(len(sums)):
        costs[region] = region_cost(sums, region, laws)
    return costs


@kernel
def merging_costs(sums: Array, pairs: Array, laws: Array) -> Array:
    """How much longer the pixels' description gets if each pair shares one law."""
    alone, joined, costs = region_costs(sums, laws), np.empty((1, sums.shape[1])), np.empty(len(pairs))
    for pair in range(len(pairs)):
        for channel in range(sums.shape[1]):
            joined[0, channel] = sums[pairs[pair, 0], channel] + sums[pairs[pair, 1], channel]
        costs[pair] = region_cost(joined, 0, laws) - alone[pairs[pair, 0]] - alone[pairs[pair, 1]]
    return costs


@subroutine
def _crossing(x: float, y: float, slope: float, row: int) -> int:
    """How many pixel centres of a row lie to the left of the line through (x, y). The margin settles exact ties."""
    return int(x + (row + 0.5 - y) * slope + 0.50000001)


@subroutine
def _line_sums(running: Array, xa: float, ya: float, xb: float, yb: float, out: Array, slot: int) -> None:
    """What the edge from a to b adds to the region on its right."""
    sign = 1.0
    if yb < ya:
        xa, ya, xb, yb, sign = xb, yb, xa, ya, -1.0
    for channel in range(out.shape[1]):
        out[slot, channel] = 0
    slope = (xb - xa) / max(yb - ya, LATTICE)
    for row in range(math.ceil(ya - 0.5), math.ceil(yb - 0.5)):
        col = _crossing(xa, ya, slope, row)
        for channel in range(out.shape[1]):
            out[slot, channel] += sign * running[np.uint64(row), np.uint64(col), channel]


@kernel
def connect(graph: Graph, running: Array) -> tuple[float, float, float, int]:
    """Fill in a graph from its points, ends and sides.

    Returns the city-block length of all edges; then, of those that do not touch the void, both extents and the count.
    """
    points, incident, ends, sides, edge_sums, sums = graph
    length = across = down = 0.0
    free = 0
    for edge in range(len(ends)):
        a, b = ends[edge, 0], ends[edge, 1]
        if a < 0:
            break
        if _inside(complex(points[a, 0], points[a, 1]), running) & _inside(
            complex(points[b, 0], points[b, 1]), running
        ):
            _line_sums(running, points[a, 0], points[a, 1], points[b, 0], points[b, 1], edge_sums, edge)
            _shift(sums, sides[edge, 0], sides[edge, 1], edge_sums, edge, 1.0)
        _relink(incident, a, -1, edge)
        _relink(incident, b, -1, edge)
        width, height = abs(points[a, 0] - points[b, 0]), abs(points[a, 1] - points[b, 1])
        length += width + height
        if sides[edge, 0] and sides[edge, 1]:
            across, down, free = across + width, down + height, free + 1
    return length, across, down, free


@kernel
def draw_steps(points: Array, ends: Array, sides: Array, steps: Array) -> None:
    """Add to `steps` how the label changes along each row."""
    for edge in range(len(ends)):
        upper = 0 if points[ends[edge, 0], 1] < points[ends[edge, 1], 1] else 1
        a, b = ends[edge, upper], ends[edge, 1 - upper]
        slope = (points[b, 0] - points[a, 0]) / max(points[b, 1] - points[a, 1], LATTICE)
        for row in range(max(math.ceil(points[a, 1] - 0.5), 0), min(math.ceil(points[b, 1] - 0.5), len(steps))):
            col = min(max(_crossing(points[a, 0], points[a, 1], slope, row), 0), steps.shape[1] - 1)
            steps[row, col] += sides[edge, 1 - upper] - sides[edge, upper]


@subroutine
def _cell_span(
    xa: float, ya: float, xb: float, yb: float, cell_row: int, margin: float, cell: float
) -> tuple[int, int]:
    """The cells of one row that come within `margin` of a segment."""
    low, high = min(xa, xb), max(xa, xb)
    if ya != yb:
        slope = (xb - xa) / (yb - ya)
        top = xa + (cell_row * cell - margin - ya) * slope
        bottom = xa + ((cell_row + 1) * cell + margin - ya) * slope
        low, high = max(low, min(top, bottom)), min(high, max(top, bottom))
    return max(int((low - margin) / cell), 0), int((high + margin) / cell) + 1


@subroutine
def _cell_rows(ya: float, yb: float, margin: float, cell: float, rows: int) -> tuple[int, int]:
    return max(int((min(ya, yb) - margin) / cell), 0), min(int((max(ya, yb) + margin) / cell) + 1, rows)


@subroutine
def _register(points: Array, ends: Array, index: Index, edge: int) -> None:
    cell, heads, links = index
    xa, ya, xb, yb = (
        points[ends[edge, 0], 0],
        points[ends[edge, 0], 1],
        points[ends[edge, 1], 0],
        points[ends[edge, 1], 1],
    )
    first_row, last_row = _cell_rows(ya, yb, CLEARANCE, cell, len(heads))
    for row in range(first_row, last_row):
        first, last = _cell_span(xa, ya, xb, yb, row, CLEARANCE, cell)
        for col in range(first, min(last, heads.shape[1])):
            entry = heads[row, col]
            while entry and links[entry, 0] != edge:
                entry = links[entry, 1]
            if not entry:
                links[0, 0] += 1
                links[links[0, 0], 0], links[links[0, 0], 1] = edge, heads[row, col]
                heads[row, col] = links[0, 0]


@kernel
def register_edges(graph: Graph, index: Index) -> None:
    for edge in range(len(graph.ends)):
        if graph.ends[edge, 0] >= 0:
            _register(graph.points, graph.ends, index, edge)


@subroutine
def _size(vector: complex) -> float:
    """`abs`, without its slow guard against overflow."""
    return math.sqrt(vector.real**2 + vector.imag**2)


@subroutine
def _turn(a: complex, b: complex, c: complex) -> float:
    return (b.real - a.real) * (c.imag - a.imag) - (b.imag - a.imag) * (c.real - a.real)


@subroutine
def _near(point: complex, a: complex, b: complex) -> bool:
    edge, offset = b - a, point - a
    along = (edge.real * offset.real + edge.imag * offset.imag) / max(edge.real**2 + edge.imag**2, 1e-9)
    offset -= min(max(along, 0.0), 1.0) * edge
    return offset.real**2 + offset.imag**2 < CLEARANCE**2


@subroutine
def _sweep_is_free(graph: Graph, index: Index, pivot: int, node: int, old: complex, new: complex, spared: int) -> bool:
    """Whether the edge from `pivot` can swing its other end from `old` to `new` and meet nothing on the way.

    That end is `node`, if it exists yet. `spared` is a node at `new` to end on, or else an edge that is being split.
    """
    points, ends, (cell, heads, links) = graph.points, graph.ends, index
    # An edit registers at most four edges, each in a few cells for each row and column of the index.
    if links[0, 0] + 12 * (heads.shape[0] + heads.shape[1]) >= len(links):
        return False
    fixed = complex(points[pivot, 0], points[pivot, 1])
    joining = node >= 0 and spared >= 0
    if _size(new - fixed) < 2 * CLEARANCE:
        return False
    margin = CLEARANCE + min(
        _size(new - old), abs(_turn(fixed, new, old)) / _size(new - fixed) + _overhang(old, fixed, new)
    )
    left, right = min(fixed.real, old.real, new.real) - CLEARANCE, max(fixed.real, old.real, new.real) + CLEARANCE
    top, bottom = min(fixed.imag, old.imag, new.imag) - CLEARANCE, max(fixed.imag, old.imag, new.imag) + CLEARANCE
    first_row, last_row = _cell_rows(fixed.imag, new.imag, margin, cell, len(heads))
    for row in range(first_row, last_row):
        first, last = _cell_span(fixed.real, fixed.imag, new.real, new.imag, row, margin, cell)
        for col in range(first, min(last, heads.shape[1])):
            entry = heads[row, col]
            while entry:
                edge, entry = links[entry, 0], links[entry, 1]
                if ends[edge, 0] < 0 or (node < 0 and edge == spared):
                    continue
                a = complex(points[ends[edge, 0], 0], points[ends[edge, 0], 1])
                b = complex(points[ends[edge, 1], 0], points[ends[edge, 1], 1])
                beside = (max(a.real, b.real) < left) | (min(a.real, b.real) > right)
                if beside | (max(a.imag, b.imag) < top) | (min(a.imag, b.imag) > bottom):
                    continue
                for other, point in ((ends[edge, 0], a), (ends[edge, 1], b)):
                    if other != pivot and other != node and not (joining and other == spared):
                        turns = _turn(fixed, old, point), _turn(old, new, point), _turn(new, fixed, point)
                        within = (min(turns) >= 0) != (max(turns) <= 0)
                        if within or _near(point, fixed, new):
                            return False
                if not joining and ends[edge, 0] != node and ends[edge, 1] != node:
                    crosses = _turn(a, b, old) * _turn(a, b, new) < 0 and _turn(old, new, a) * _turn(old, new, b) <= 0
                    if crosses or _near(new, a, b):
                        return False
    return True


@subroutine
def _overhang(point: complex, a: complex, b: complex) -> float:
    """How far a point lies beyond either end of a segment, along it."""
    along = ((point - a) * (b - a).conjugate()).real / _size(b - a)
    return max(-along, along - _size(b - a), 0.0)


@subroutine
def _shift(sums: Array, right: int, left: int, change: Array, slot: int, sign: float) -> None:
    for channel in range(sums.shape[1]):
        sums[right, channel] += sign * change[slot, channel]
        sums[left, channel] -= sign * change[slot, channel]


@subroutine
def _snapped(point: complex) -> complex:
    return complex(math.floor(point.real / LATTICE + 0.5), math.floor(point.imag / LATTICE + 0.5)) * LATTICE


@subroutine
def _inside(point: complex, running: Array) -> bool:
    return bool(0 <= point.imag <= running.shape[0] and 0 <= point.real <= running.shape[1] - 1)


@kernel
def move_nodes(
    graph: Graph, index: Index, running: Array, laws: Array, tension: float, step: float, slant: bool, active: Array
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
        old = complex(points[node, 0], points[node, 1])
        degree = count = coasts = 0
        length, longest, coast, straight = 0.0, 0.0, 0j, True
        movable = _inside(old, running)
        while degree < 4 and incident[node, degree] >= 0:
            edge = incident[node, degree]
            neighbours[degree] = other = ends[edge, 0] + ends[edge, 1] - node
            others[degree] = complex(points[other, 0], points[other, 1])
            length += _size(others[degree] - old)
            movable &= _inside(others[degree], running)
            longest = max(longest, _size(others[degree] - old))
            for side in range(2):
                slot = 0
                while slot < count and regions[slot] != sides[edge, side]:
                    slot += 1
                if slot == count:
                    regions[slot] = sides[edge, side]
                    count += 1
                slots[degree, side] = slot
            if sides[edge, 0] == 0 or sides[edge, 1] == 0:
                straight &= _turn(0j, coast, others[degree] - old) == 0
                coast, coasts = others[degree] - old, coasts + 1
            degree += 1
        # The void's outline is exact, so a node on it may only slide along a straight stretch.
        if not movable or (coasts and (not straight or degree == coasts)) or step > max(longest / 3, 1):
            continue
        before = tension * length
        for slot in range(count):
            before += region_cost(sums, regions[slot], laws) if regions[slot] else 0.0
        heading = coast if coasts else _through(old, others, degree)
        heading *= step / _size(heading) * (DIAGONAL if slant and degree > 2 and not coasts else 1)
        best, best_cost = old, before - 1e-6
        for direction in COMPASS[: 2 if coasts else 4]:
            new = _snapped(old + heading * direction)
            if not _inside(new, running):
                continue
            cost = 0.0
            for slot in range(count):
                for channel in range(sums.shape[1]):
                    trial[slot, channel] = sums[regions[slot], channel]
            for n in range(degree):
                edge = incident[node, n]
                a, b = (new, others[n]) if ends[edge, 0] == node else (others[n], new)
                _line_sums(running, a.real, a.imag, b.real, b.imag, new_sums, n)
                _shift(trial, slots[n, 0], slots[n, 1], new_sums, n, 1.0)
                _shift(trial, slots[n, 0], slots[n, 1], edge_sums, edge, -1.0)
                cost += tension * _size(b - a)
            for slot in range(count):
                cost += region_cost(trial, slot, laws) if regions[slot] else 0.0
            free = cost < best_cost
            for n in range(degree):
                free = free and _sweep_is_free(graph, index, neighbours[n], node, old, new, -1)
            if free:
                best, best_cost = new, cost
                new_sums, best_sums = best_sums, new_sums
        if best != old:
            points[node, 0], points[node, 1] = best.real, best.imag
            for n in range(degree):
                _replace_sums(graph, incident[node, n], best_sums, n)
                _register(points, ends, index, incident[node, n])
                active[neighbours[n]] = active[node] = True
            moves += 1
    return moves


@subroutine
def _through(point: complex, others: Array, degree: int) -> complex:
    """The direction of the straightest line through a node, along which a junction slides most freely."""
    direction, longest = 1 + 0j, 0.0
    for one in range(degree):
        for other in range(one):
            chord = (others[one] - point) / _size(others[one] - point) - (others[other] - point) / _size(
                others[other] - point
            )
            if _size(chord) > longest:
                direction, longest = others[one] - others[other], _size(chord)
    return direction


@subroutine
def _replace_sums(graph: Graph, edge: int, new_sums: Array, slot: int) -> None:
    right, left = graph.sides[edge, 0], graph.sides[edge, 1]
    _shift(graph.sums, right, left, graph.edge_sums, edge, -1.0)
    _shift(graph.sums, right, left, new_sums, slot, 1.0)
    for channel in range(new_sums.shape[1]):
        graph.edge_sums[edge, channel] = new_sums[slot, channel]


@subroutine
def _change_cost(sums: Array, right: int, left: int, work: Array, laws: Array) -> float:
    """The cost of adding `work[0]` to one region and taking it from the other. The next two rows are scratch."""
    for channel in range(sums.shape[1]):
        work[1, channel] = sums[right, channel] + work[0, channel]
        work[2, channel] = sums[left, channel] - work[0, channel]
    after = region_cost(work, 1, laws) + region_cost(work, 2, laws)
    return after - region_cost(sums, right, laws) - region_cost(sums, left, laws)


@subroutine
def _relink(incident: Array, node: int, old_edge: int, new_edge: int) -> None:
    for n in range(4):
        if incident[node, n] == old_edge:
            incident[node, n] = new_edge
            return


@kernel
def prune_nodes(
    graph: Graph, index: Index, running: Array, laws: Array, tension: float, worth: float, active: Array
) -> int:
    """Remove each active node between just two edges that saves less than `worth`. Its neighbours wait a sweep."""
    points, incident, ends, sides, edge_sums, sums = graph
    work, touched = np.empty((5, sums.shape[1])), np.zeros(len(points), np.bool_)
    removed = 0
    for node in range(len(points)):
        if incident[node, 0] < 0 or incident[node, 2] >= 0 or touched[node] or not active[node]:
            continue
        active[node] = False
        kept, dropped = incident[node, 0], incident[node, 1]
        pivot, far = ends[kept, 0] + ends[kept, 1] - node, ends[dropped, 0] + ends[dropped, 1] - node
        old, fixed = complex(points[node, 0], points[node, 1]), complex(points[pivot, 0], points[pivot, 1])
        new = complex(points[far, 0], points[far, 1])
        right, left = sides[kept, 0], sides[kept, 1]
        a, b = (new, fixed) if ends[kept, 0] == node else (fixed, new)
        free = _inside(old, running) & _inside(fixed, running) & _inside(new, running)
        for n in range(4):
            free &= incident[pivot, n] < 0 or ends[incident[pivot, n], 0] + ends[incident[pivot, n], 1] - pivot != far
        if not free or (_turn(fixed, old, new) != 0 and (right == 0 or left == 0)):
            continue
        _line_sums(running, a.real, a.imag, b.real, b.imag, work, 3)
        sign = 1.0 if sides[dropped, 0] == right else -1.0
        for channel in range(sums.shape[1]):
            work[0, channel] = work[3, channel] - edge_sums[kept, channel] - sign * edge_sums[dropped, channel]
            work[4, channel] = 0
        cost = _change_cost(sums, right, left, work, laws) if right and left else 0.0
        cost += tension * (_size(new - fixed) - _size(old - fixed) - _size(new - old))
        if cost < worth and _sweep_is_free(graph, index, pivot, node, old, new, far):
            _replace_sums(graph, kept, work, 3)
            _replace_sums(graph, dropped, work, 4)
            ends[kept, 0 if ends[kept, 0] == node else 1] = far
            _relink(incident, far, dropped, kept)
            ends[dropped, 0] = incident[node, 0] = incident[node, 1] = -1
            _register(points, ends, index, kept)
            touched[pivot] = touched[far] = active[pivot] = active[far] = True
            removed += 1
    return removed


@kernel
def insert_nodes(
    graph: Graph, index: Index, running: Array, laws: Array, tension: float, worth: float, node: int, edges: int
) -> int:
    """Bend each of the first `edges` edges where that saves over `worth`. New nodes take the slots from `node` on."""
    points, incident, ends, sides, edge_sums, sums = graph
    work, best_sums = np.empty((5, sums.shape[1])), np.empty((5, sums.shape[1]))
    added = 0
    for edge in range(edges):
        if ends[edge, 0] < 0:
            continue
        first, last, right, left = ends[edge, 0], ends[edge, 1], sides[edge, 0], sides[edge, 1]
        a, b = complex(points[first, 0], points[first, 1]), complex(points[last, 0], points[last, 1])
        length = _size(b - a)
        if right == 0 or left == 0 or length < 3 or not (_inside(a, running) and _inside(b, running)):
            continue
        best, best_cost = a, -worth
        for share in (0.5, 0.25, 0.75):
            old = a + share * (b - a)
            for offset in (1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 8.0, -8.0):
                new = _snapped(old + 1j * offset * (b - a) / length)
                if abs(offset) > length or (share != 0.5 and length < 10) or not _inside(new, running):
                    continue
                _line_sums(running, a.real, a.imag, new.real, new.imag, work, 3)
                _line_sums(running, new.real, new.imag, b.real, b.imag, work, 4)
                for channel in range(sums.shape[1]):
                    work[0, channel] = work[3, channel] + work[4, channel] - edge_sums[edge, channel]
                cost = _change_cost(sums, right, left, work, laws) + tension * (
                    _size(new - a) + _size(b - new) - length
                )
                if (
                    cost < best_cost
                    and _sweep_is_free(graph, index, first, -1, old, new, edge)
                    and _sweep_is_free(graph, index, last, -1, old, new, edge)
                ):
                    best, best_cost = new, cost
                    work, best_sums = best_sums, work
        if best != a:
            middle, second = node + added, edges + added
            points[middle, 0], points[middle, 1] = best.real, best.imag
            incident[middle, 0], incident[middle, 1] = edge, second
            ends[edge, 1], ends[second, 0], ends[second, 1] = middle, middle, last
            sides[second, 0], sides[second, 1] = right, left
            _relink(incident, last, edge, second)
            for half, slot in ((edge, 3), (second, 4)):
                _replace_sums(graph, half, best_sums, slot)
                _register(points, ends, index, half)
            added += 1
    return added
