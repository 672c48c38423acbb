"""Samples that are stationary from the first pixel: each axis starts from its stages' stationary distribution."""

import math

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.loops import add_scaled, clear, copy
from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Roots

# Rows that are filtered side by side, so that the processor need not wait for each step of one recursion.
LANES = 16


def sample(roots: Roots, variance: float, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    field = np.empty([side + root.multiplicity - 1 for side, root in zip(shape, roots, strict=True)])
    _draw(rng, math.sqrt(variance), field.reshape(-1))
    for axis, root in enumerate(roots):
        lines = field.reshape(math.prod(field.shape[:axis]), field.shape[axis], -1)
        (_colour_along if lines.shape[2] == 1 else _colour_across)(lines, root.rho, root.start)
    return field[tuple(slice(root.multiplicity - 1, None) for root in roots)]


@kernel
def _draw(rng: np.random.Generator, std: float, out: Array) -> None:
    for n in range(len(out)):
        out[n] = std * rng.standard_normal()


@kernel
def _colour_across(lines: Array, rho: float, start: Array) -> None:
    """Filter `(any, step, any)` white noise in place. The first steps give the stages' starting values."""
    count, leak = len(start), 1 - rho * rho
    entry = np.sqrt(leak) * start[0, 0]
    stages = np.empty((count, lines.shape[2]))
    for block in range(len(lines)):
        steps = lines[block]
        for stage in range(count):
            clear(stages[stage])
            for source in range(stage + 1):
                add_scaled(stages[stage], steps[source], start[stage, source])
        copy(steps[count - 1], stages[count - 1])
        for step in range(count, len(steps)):
            for stage in range(count):
                weight = leak if stage else entry
                for n in range(steps.shape[1]):
                    stages[stage, n] = steps[step, n] = rho * stages[stage, n] + weight * steps[step, n]


@kernel
def _colour_along(lines: Array, rho: float, start: Array) -> None:
    """Likewise along the last axis, a few rows at a time."""
    rows, length, _ = lines.shape
    turned = np.zeros((1, length, min(LANES, rows)))
    for first in range(0, rows, LANES):
        for step in range(length):
            for lane in range(min(LANES, rows - first)):
                turned[0, step, lane] = lines[first + lane, step, 0]
        _colour_across(turned, rho, start)
        for lane in range(min(LANES, rows - first)):
            for step in range(length):
                lines[first + lane, step, 0] = turned[0, step, lane]
