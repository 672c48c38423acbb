"""Whole cycles by minimum-cost flow (Costantini 1998), solved by successive shortest paths.

Each square of four pixels is a node, and a residue is one whose phase steps do not add up to zero. A unit of flow
between two squares adds a cycle to the step that parts them. The squares beyond the border take or give any flow.
"""

import heapq

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array


def integrate(phase: Array, slopes: tuple[Array, Array], weights: tuple[Array, Array]) -> Array:
    """The phase plus whole cycles, such that the weighted squares of its steps less the `slopes` are least.

    Slopes and weights are those of the steps down, and of the steps across.
    """
    cycles, (rows, cols) = phase / np.float32(2 * np.pi), phase.shape
    misfits = [np.diff(cycles, axis=axis) - slopes[axis] / np.float32(2 * np.pi) for axis in (0, 1)]
    down, across = (-np.rint(misfit).astype(np.int32) for misfit in misfits)
    # A node's first arc leads to the node below it, and its second to the one on its right.
    arcs = np.s_[:-1, 1:-1, 0], np.s_[1:-1, :-1, 1]
    start, weight = np.zeros((2, rows + 1, cols + 1, 2), np.float32)
    start[arcs[0]], start[arcs[1]] = misfits[1] + across, -(misfits[0] + down)
    weight[arcs[0]], weight[arcs[1]] = weights[1], weights[0]
    residues = np.pad(np.diff(down, axis=1) - np.diff(across, axis=0), 1)
    outside = np.pad(np.zeros((rows - 1, cols - 1), bool), 1, constant_values=True)
    _balance(residues.ravel(), outside.ravel(), (misfit := start.copy()).ravel(), weight.ravel(), cols + 1)
    flow = np.rint(misfit - start).astype(np.int32)
    whole = np.zeros(phase.shape, np.int32)
    whole[1:, 0], whole[:, 1:] = np.cumsum(down[:, 0] - flow[arcs[1]][:, 0]), across + flow[arcs[0]]
    return np.asarray(phase + np.float32(2 * np.pi) * np.cumsum(whole, axis=1, dtype=np.float32))


@kernel
def _balance(residues: Array, outside: Array, misfit: Array, weight: Array, width: int) -> None:
    """Dijkstra's search from each residue to the nearest of the other sign, on costs that potentials keep positive."""
    potential, distance = np.zeros(len(residues)), np.zeros(len(residues))
    seen, came_by = np.zeros(len(residues), np.int32), np.zeros(len(residues), np.int8)
    settled, moves, search = np.empty(len(residues), np.int32), (width, 1, -width, -1), 0
    for source in _scattered(np.flatnonzero(residues)):
        while residues[source]:
            sign, count, search = 1 if residues[source] > 0 else -1, 0, search + 1
            seen[source], distance[source], heap = search, 0.0, [(0.0, source)]
            while True:
                reached, node = heapq.heappop(heap)
                if reached > distance[node]:
                    continue
                if outside[node] or sign * residues[node] < 0:
                    break
                settled[count], count = node, count + 1
                for move in range(4):
                    other = node + moves[move]
                    arc, way = 2 * min(node, other) + move % 2, sign if move < 2 else -sign
                    cost = weight[arc] * (1 + 2 * way * misfit[arc]) + sign * (potential[node] - potential[other])
                    total = reached + max(cost, 0.0)
                    if seen[other] != search or total < distance[other]:
                        seen[other], distance[other], came_by[other] = search, total, move
                        heapq.heappush(heap, (total, other))
            for each in settled[:count]:
                potential[each] += sign * (distance[each] - reached)
            residues[source] -= sign
            residues[node] += 0 if outside[node] else sign
            while node != source:
                move = came_by[node]
                misfit[2 * min(node, node - moves[move]) + move % 2] += sign if move < 2 else -sign
                node -= moves[move]


@kernel
def _scattered(nodes: Array) -> Array:
    """In reading order, the residues that are left over would be pushed ahead of the searches, ever further."""
    return nodes[np.argsort(np.arange(len(nodes)) * 0.6180339887498949 % 1)]
