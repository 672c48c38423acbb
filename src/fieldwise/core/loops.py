"""Subroutines that kernels share. numba's own array expressions would allocate, and compile slowly."""

from fieldwise.core.compiled import subroutine
from fieldwise.core.types import Array


@subroutine
def clear(target: Array) -> None:
    for n in range(len(target)):
        target[n] = 0


@subroutine
def copy(target: Array, source: Array) -> None:
    for n in range(len(target)):
        target[n] = source[n]


@subroutine
def add_scaled(target: Array, source: Array, weight: float) -> None:
    if weight:
        for n in range(len(target)):
            target[n] += weight * source[n]


@subroutine
def find_root(parents: Array, node: int) -> int:
    """The find of union-find, with path halving."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@subroutine
def union(parents: Array, one: int, other: int) -> int:
    """Join two sets under the lower of their roots, and return that."""
    one, other = find_root(parents, one), find_root(parents, other)
    parents[max(one, other)] = min(one, other)
    return min(one, other)
