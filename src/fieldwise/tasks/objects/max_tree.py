"""The max-tree: every connected component at every threshold, each inside its parent at the next lower one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.loops import find_root
from fieldwise.core.types import Array
from fieldwise.tasks.objects.shapes import Shapes


@dataclass(frozen=True, eq=False)
class MaxTree:
    """Node 0 is the background, and parents come before their children. Pixels join through their sides."""

    node_of: Array
    """The smallest node that holds each pixel."""
    parents: Array
    levels: Array

    @classmethod
    def of(cls, levels: Array) -> Self:
        """`levels` are small whole numbers, with a border of zeros."""
        flat = levels.ravel()
        order = descending(flat)
        node_of, parents, node_levels = _number(_link(order, len(flat), levels.shape[1]), order, flat)
        return cls(node_of.reshape(levels.shape), parents, node_levels)

    def shapes(self, height: Array) -> Shapes:
        return Shapes.of_nodes(self.node_of, self.parents, height)

    def painted(self, nodes: Array) -> Array:
        """For each pixel, the place in `nodes` of the smallest that holds it. `nodes` start with the background."""
        return np.asarray(_owners(self.parents, nodes).take(self.node_of))

    def totals(self, pixels: Array, values: Array) -> Array:
        """For each node, the sum of the values at those of the flat `pixels` that it holds."""
        own = np.bincount(self.node_of.ravel()[pixels], values, len(self.parents))
        return _inherited(self.parents, own.astype(float))


@kernel
def _owners(parents: Array, nodes: Array) -> Array:
    owner = np.zeros(len(parents), np.int32)
    for n in range(len(nodes)):
        owner[nodes[n]] = n
    for node in range(1, len(parents)):
        if not owner[node]:
            owner[node] = owner[parents[node]]
    return owner


@kernel
def _inherited(parents: Array, sums: Array) -> Array:
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]
    return sums


@kernel
def descending(levels: Array) -> Array:
    """The pixels above level 0, highest first, by a counting sort."""
    starts = np.zeros(2**16, np.int32)
    for pixel in range(len(levels)):
        if levels[pixel]:
            starts[levels[pixel]] += 1
    total = 0
    for level in range(len(starts) - 1, 0, -1):
        starts[level], total = total, total + starts[level]
    order = np.empty(total, np.int32)
    for pixel in range(len(levels)):
        if levels[pixel]:
            order[starts[levels[pixel]]] = pixel
            starts[levels[pixel]] += 1
    return order


@kernel
def _link(order: Array, size: int, width: int) -> Array:
    """Lower the threshold pixel by pixel. Each becomes the parent of the last pixel of every piece that it touches."""
    links, sets = np.zeros(size, np.int32), np.zeros(size, np.int32)
    last = np.empty(size, np.int32)
    for pixel in order:
        sets[pixel] = pixel
        own = find_root(sets, pixel)
        for step in (-width, -1, 1, width):
            other = find_root(sets, pixel + step)
            if other and other != own:
                links[last[other]] = pixel
                # The lone pixel joins the piece, not the piece the pixel, which keeps paths short.
                if own == pixel:
                    sets[pixel] = other
                    own = other
                else:
                    sets[other] = own
        last[own] = pixel
    return links


@kernel
def _number(links: Array, order: Array, levels: Array) -> tuple[Array, Array, Array]:
    """Turn links into node numbers, in place. A pixel on the level of its parent is of the same node."""
    parents, node_levels, count = np.zeros(len(order) + 1, np.int32), np.zeros(len(order) + 1, np.uint16), 1
    for n in range(len(order) - 1, -1, -1):
        pixel = order[n]
        node = links[links[pixel]]
        if node_levels[node] != levels[pixel]:
            parents[count], node_levels[count] = node, levels[pixel]
            node, count = count, count + 1
        links[pixel] = node
    return links, parents[:count], node_levels[:count]
