"""Whole cycles between pieces of unwrapped phase, by the votes of the pixels along their borders."""

import numpy as np
from scipy import sparse

from fieldwise.core.types import Array


def whole_cycles(nodes: int, first: Array, second: Array, steps: Array, weights: Array) -> Array:
    """A whole number k for each node of a graph, such that k[second] - k[first] is near `steps` on heavy edges.

    In each round every region joins the neighbour about which it is surest, as in Boruvka's algorithm. All the edges
    between two regions vote, so that no single bad pixel shifts what lies behind it, as it does in path following.
    """
    rounds = []
    while len(first):
        # Each edge is listed from both ends. A sparse matrix sums those that repeat: weights, and weighted steps.
        votes = weights + 1j * (weights * steps)
        ends = np.concatenate([first, second]), np.concatenate([second, first])
        borders = sparse.csr_array((np.concatenate([votes, votes.conj()]), ends), (nodes, nodes)).tocoo()
        first, second, weights = borders.row, borders.col, borders.data.real
        steps = borders.data.imag / weights
        region, shift = _join_best(nodes, first, second, steps, weights)
        rounds.append((region, shift))
        kept = np.flatnonzero(region[first] < region[second])
        first, second, weights = first[kept], second[kept], weights[kept]
        steps = steps[kept] + shift[first] - shift[second]
        nodes, first, second = region.max() + 1, region[first], region[second]
    cycles = np.zeros(nodes, np.float32)
    for region, shift in reversed(rounds):
        cycles = cycles[region] + shift
    return cycles


def _join_best(nodes: int, first: Array, second: Array, steps: Array, weights: Array) -> tuple[Array, Array]:
    """Each node's new region, and its cycles relative to that region. Edges are sorted by `first`, then `second`."""
    whole = np.rint(steps)
    confidence = weights * (0.51 - np.abs(steps - whole))
    best = np.zeros(nodes, confidence.dtype)
    np.maximum.at(best, first, confidence)
    chosen = np.flatnonzero(confidence == best[first])
    chosen = chosen[np.diff(first[chosen], prepend=-1) > 0]
    own = np.arange(nodes, dtype=np.int32)
    parent, shift = own.copy(), np.zeros(nodes, np.float32)
    parent[first[chosen]], shift[first[chosen]] = second[chosen], -whole[chosen]
    # Of two nodes that chose each other, the lower is the root.
    roots = (parent[parent] == own) & (own <= parent)
    parent[roots], shift[roots] = own[roots], 0
    for _ in range(int(nodes).bit_length()):
        if roots[parent].all():
            break
        shift, parent = shift + shift[parent], parent[parent]
    return (np.cumsum(roots, dtype=np.int32) - 1)[parent], shift
