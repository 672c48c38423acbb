"""Which nodes of the max-tree are objects, and between which thresholds each holds together."""

import numpy as np

from fieldwise.core.compiled import kernel
from fieldwise.core.types import Array
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.shapes import Shapes
from fieldwise.tasks.objects.top_hat import TopHat

# Under 1, so that two good objects outweigh their union, and near it, so that one outweighs its own spots.
AREA_POWER = 0.7
# Ships seldom touch, and their scatterers are very bright spots.
RADAR_AREA_POWER = 1.0
FULLNESS_POWER, SMOOTHNESS_POWER = 2, 3
# Noise of unit variance, smoothed over a width of one pixel, drops about this far across any outline.
NOISE_DROP = 0.9
MIN_AREA = 4
# An object has broken up once a second piece is this share of the first.
MIN_FRAGMENT = 0.1


def edge_steps(shapes: Shapes, top_hat: TopHat, brightness: Brightness) -> Array:
    return shapes.step - NOISE_DROP * top_hat.noise_scale(shapes) / brightness.width


def merits(shapes: Shapes, top_hat: TopHat, largest: int, brightness: Brightness) -> Array:
    """How much each node looks like one object: sharp-edged, large, and close to an ellipse."""
    step = edge_steps(shapes, top_hat, brightness)
    fit = np.flatnonzero((step > 0) & (shapes.area >= MIN_AREA) & (shapes.extent <= largest))
    shapes, merit = shapes[fit], np.zeros(len(step))
    likeness = shapes.fullness**FULLNESS_POWER * shapes.smoothness**SMOOTHNESS_POWER
    merit[fit] = step[fit] * shapes.area ** (RADAR_AREA_POWER if brightness.units else AREA_POWER) * likeness
    return merit


@kernel
def best_nodes(parents: Array, merits: Array) -> Array:
    """A mask of the nodes, none inside another, whose merits have the greatest sum."""
    inside = np.zeros(len(parents))
    for node in range(len(parents) - 1, 0, -1):
        inside[parents[node]] += max(inside[node], merits[node])
    chosen, covered = np.zeros(len(parents), np.bool_), np.zeros(len(parents), np.bool_)
    for node in range(1, len(parents)):
        chosen[node] = merits[node] > inside[node] and not covered[parents[node]]
        covered[node] = chosen[node] or covered[parents[node]]
    return chosen


@kernel
def branches(parents: Array, nodes: Array, areas: Array, small: Array) -> tuple[Array, Array, Array]:
    """Follow each of `nodes` down the thresholds until it joins another or is not `small`, and up until it breaks.

    Return the branch that each node of the tree is on, if any, and each branch's lowest and highest node.
    """
    objects, heaviest, runner_up = (
        np.zeros(len(parents), np.int32),
        np.zeros(len(parents), np.int32),
        np.zeros(len(parents)),
    )
    for n in range(1, len(nodes)):
        objects[nodes[n]] = 1
    for node in range(len(parents) - 1, 0, -1):
        parent = parents[node]
        objects[parent] += objects[node]
        runner_up[parent] = max(runner_up[parent], min(areas[node], areas[heaviest[parent]]))
        if areas[node] > areas[heaviest[parent]]:
            heaviest[parent] = node
    branch, lowest, highest = np.zeros(len(parents), np.int32), nodes.copy(), nodes.copy()
    for n in range(1, len(nodes)):
        low, high = nodes[n], nodes[n]
        branch[low] = n
        while parents[low] and objects[parents[low]] == 1 and small[parents[low]]:
            low = parents[low]
            branch[low] = n
        while heaviest[high] and runner_up[high] < max(MIN_AREA, MIN_FRAGMENT * areas[heaviest[high]]):
            high = heaviest[high]
            branch[high] = n
        lowest[n], highest[n] = low, high
    return branch, lowest, highest
