"""Derivatives by central differences, with steps that suit each parameter whatever its units."""

from collections.abc import Callable

import numpy as np

from fieldwise.core.types import Array

Function = Callable[[Array], Array]

# The usual step, relative to the parameter. It is too large for a map coordinate, and for microseconds near zero.
USUAL_STEP = np.finfo(float).eps ** (1 / 3)
# Powers of ten by which it is changed, the nearest first, until a step and a tenth of it agree this well.
POWERS, AGREEMENT = sorted(range(-12, 9), key=abs), 1e-7


def derivatives(function: Function, point: Array, steps: Array) -> Array:
    return np.column_stack([_along(function, point, axis, step) for axis, step in enumerate(steps)])


def suitable_steps(function: Function, point: Array) -> Array:
    """Steps small enough for the function to be straight, and large enough to outweigh rounding."""
    steps = USUAL_STEP * np.where(point, np.abs(point), 1)
    for axis, usual in enumerate(steps.copy()):
        least = 1.0
        for step in usual * 10.0 ** np.array(POWERS):
            coarse, fine = (_along(function, point, axis, size) for size in (step, step / 10))
            # NaN, if the step has no effect or leaves the function's domain.
            if (gap := float(np.linalg.norm(coarse - fine) / np.linalg.norm(fine))) < least:
                least, steps[axis] = gap, step
            if least < AGREEMENT:
                break
    return steps


def _along(function: Function, point: Array, axis: int, step: float) -> Array:
    ahead, behind = point.copy(), point.copy()
    ahead[axis] += step
    behind[axis] -= step
    return np.asarray((function(ahead) - function(behind)) / (ahead[axis] - behind[axis]))
