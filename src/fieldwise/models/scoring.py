"""Fisher's method of scoring, for likelihoods whose parameters have bounds that are not a box."""

from collections.abc import Callable

import numpy as np

from fieldwise.core.types import Array

MAX_STEPS, MAX_HALVINGS = 60, 30


def minimise(
    cost: Callable[[Array], float], slopes: Callable[[Array], tuple[Array, Array]], start: Array, gain: float = 1e-10
) -> Array:
    """`cost` is infinite out of bounds, and `slopes` gives its gradient and expected curvature.

    It stops when a step gains less than `gain`.
    """
    point, least = start, cost(start)
    for _ in range(MAX_STEPS):
        gradient, curvature = slopes(point)
        step = np.linalg.lstsq(curvature, -gradient, rcond=1e-12)[0]
        trials = (point + step / 2**halvings for halvings in range(MAX_HALVINGS))
        point, reached = next(((trial, value) for trial in trials if (value := cost(trial)) < least), (point, least))
        if not least - reached > gain:
            break
        least = reached
    return point
