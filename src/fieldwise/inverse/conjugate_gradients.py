"""Preconditioned conjugate gradients on images, for a few steps or until they gain too little."""

from collections.abc import Callable

import numpy as np

from fieldwise.core.types import Array

Operator = Callable[[Array], Array]

# Keeps a step finite where rounding leaves the operator no curvature.
DAMPING = 1e-6


def descend(
    solution: Array,
    residual: Array,
    operator: Operator,
    preconditioner: Operator,
    *,
    steps: int,
    min_residual: float,
    min_gain: float = 0.0,
) -> None:
    """Improve, in place, a solution x of operator(x) = b and its residual b - operator(x).

    It stops once residual . preconditioner(residual) is under `min_residual`, or a step lowers the squared error,
    as the operator weighs it, by under `min_gain`.
    """
    direction, previous = np.zeros_like(solution), 1.0
    for _ in range(steps):
        guess = preconditioner(residual)
        if not (size := float(np.vdot(residual, guess))) > min_residual:
            return
        direction, previous = guess + size / previous * direction, size
        change = operator(direction)
        length = size / (float(np.vdot(direction, change)) + DAMPING * size)
        solution += length * direction
        residual -= length * change
        if abs(length) * size < min_gain:
            return
