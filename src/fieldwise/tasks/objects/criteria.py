"""Ways to move each object along its branch of the tree, to a threshold of its own."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise import speckle
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.candidates import Candidates
from fieldwise.tasks.objects.catalogue import Criterion
from fieldwise.tasks.objects.choice import MIN_AREA
from fieldwise.tasks.objects.top_hat import between_blocks, threshold_of

# Any geometric measure has false extrema where an object fades into its background and where it dwindles to its peak.
# So thresholds lie above this share of its contrast, and keep that share of its area.
MIN_HEIGHT, MIN_REMAINDER = 0.35, 0.6


def extrema(found: Candidates, branch: Array, criterion: Criterion) -> Array:
    """The nodes of greatest area, least perimeter^2 / area, or greatest main axis^2 / area."""
    nodes = np.flatnonzero(branch)
    shapes, owner = found.every_shape[nodes], branch[nodes]
    heights = threshold_of(found.tree.levels[nodes]) * found.top_hat.noise_scale(found.every_shape[nodes])
    clear = heights >= (found.clutter_mean + MIN_HEIGHT * found.contrast)[owner]
    clear &= shapes.area >= MIN_REMAINDER * found.shapes.area[owner]
    value = -shapes.compactness if criterion == "compactness" else getattr(shapes, criterion)
    return _best(found, branch, nodes[clear], value[clear])


def likeliest(found: Candidates, branch: Array, brightness: Brightness) -> Array:
    """The nodes whose own pixels differ most surely from the sea. Smoothing would make a bright ship too large."""
    tree, top_hat = found.tree, found.top_hat
    # Only inwards: lower thresholds take in just those pixels of the sea that happen to be bright.
    nodes = np.flatnonzero((branch > 0) & (tree.levels >= tree.levels[found.nodes][branch]))
    owner, area = branch[nodes], found.every_shape.area[nodes]
    pixels = np.flatnonzero(tree.painted(found.nodes))
    logs = tree.totals(pixels, brightness.heights(top_hat.plain.ravel()[pixels]))[nodes] / area
    logs -= brightness.sign * speckle.log_mean(brightness.spread**-2) / brightness.unit
    contrast = logs - (between_blocks(top_hat.background, found.shapes.centre) + found.clutter_mean)[owner]
    return _best(found, branch, nodes, contrast * np.sqrt(area))


def _best(found: Candidates, branch: Array, nodes: Array, values: Array) -> Array:
    ascending = nodes[np.argsort(values, kind="stable")]
    ascending = ascending[found.every_shape.area[ascending] >= MIN_AREA]
    best = found.nodes.copy()
    best[branch[ascending]] = ascending
    return best
