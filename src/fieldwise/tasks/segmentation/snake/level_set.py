"""The snake's level-set contour, for objects in several pieces or with holes."""

import numpy as np

from fieldwise.core import averages
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.snake.densities import ParametricDensities, StepDensities

# A chain code names one of eight neighbours for each pixel of contour.
CONTOUR_NATS = float(np.log(8))
PASSES, ITERATIONS = 3, 80
# The product of the two step sizes must stay under 1/8, the inverse of the gradient's squared norm.
PRIMAL_STEP, DUAL_STEP = 0.12, 1.0


def evolve(labels: Array, densities: StepDensities | ParametricDensities) -> Array:
    """Alternate fitting the distributions and finding the best contour for them."""
    valid = labels > 0
    for _ in range(PASSES):
        labels = ((1 + (_best_function(densities.preference(labels)) > 0.5)) * valid).astype(np.int32)
    return labels


def contour_length(staircases: Outlines) -> float:
    """The length of the smooth contour, which over all directions is pi / 4 of its staircase's."""
    ends = staircases.ends[staircases.sides.all(axis=1)]
    return float(np.pi / 4 * np.abs(np.diff(staircases.points[ends], axis=1)).sum())


def _best_function(preference: Array) -> Array:
    """The u in [0, 1] that minimises sum(log 8 |grad u| - preference u), by Chambolle and Pock's method.

    The problem is convex and its level set at a half is the best contour, so no piece needs a start of its own.
    """
    function = (averages.blur(preference, 2) > 0).astype(np.float32)
    ahead, flow = function.copy(), np.zeros((2, *function.shape), np.float32)
    for _ in range(ITERATIONS):
        flow[0, :-1] += DUAL_STEP * np.diff(ahead, axis=0)
        flow[1, :, :-1] += DUAL_STEP * np.diff(ahead, axis=1)
        flow /= np.maximum(np.sqrt(np.square(flow).sum(axis=0)) / CONTOUR_NATS, 1)
        pull = preference + flow[0] + flow[1]
        pull[1:] -= flow[0, :-1]
        pull[:, 1:] -= flow[1, :, :-1]
        moved = np.clip(function + PRIMAL_STEP * pull, 0, 1)
        ahead, function = 2 * moved - function, moved
    return function
