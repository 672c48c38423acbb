"""Cut doubtful parts off their regions, to stand alone or to find a better neighbour.

Moving nodes cannot make a region, nor let two junctions pass each other. This does both.
"""

import numpy as np

from fieldwise.core import averages, masks
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.costs import GAMMA
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid
from fieldwise.tasks.segmentation.regions.watershed import connected_components

# Parts narrower than this are often corridors that the noise led along.
THIN = 5
# A patch is an outlier if its residual, over an `averages.blur` of so many levels, is this many deviations from zero.
OUTLIER_LEVELS, OUTLIER_DEVIATIONS = 4, 2.0


def recut(labels: Array, first_channel: Array, grid: PolygonGrid) -> Array:
    parts = 6 * labels + _thick(labels) * np.int32(3) + _outlying(first_channel, labels, grid)
    return connected_components(parts * (labels > 0))


def _thick(labels: Array) -> Array:
    down, across = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    border = np.zeros(labels.shape, bool)
    for side, change in ((border[1:], down), (border[:-1], down), (border[:, 1:], across), (border[:, :-1], across)):
        side |= change
    return masks.dilated(~masks.dilated(border, THIN - 2), THIN + 2)


def _outlying(image: Array, labels: Array, grid: PolygonGrid) -> Array:
    """0 or 2 where a wide patch is darker or brighter than its region, and otherwise 1."""
    means = (grid.sums[:, 1] / np.maximum(grid.sums[:, 0], 1)).astype(np.float32).take(labels)
    residual = image / np.maximum(means, 1e-6) - 1 if grid.families[0, 0] == GAMMA else image - means
    residual = averages.blur(np.where(labels > 0, residual, 0), OUTLIER_LEVELS)
    limit = OUTLIER_DEVIATIONS * np.sqrt(np.square(residual).sum() / np.count_nonzero(labels))
    return np.asarray(np.add(residual >= -limit, residual > limit, dtype=np.int32))
