"""From the channels of one tile to the borders of its regions, across any narrow gaps in the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fieldwise.core import masks
from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid, running_sums
from fieldwise.tasks.segmentation.regions.borders import Borders
from fieldwise.tasks.segmentation.regions.channels import Channels
from fieldwise.tasks.segmentation.regions.merging import renumbered
from fieldwise.tasks.segmentation.regions.partition import Seams, partition, uncounted
from fieldwise.tasks.segmentation.regions.rules import RegionRules

# Gaps narrower than this are bridged. The widest of Landsat 7's stripes are 14 pixels.
BRIDGED = 15
# Fewer than this share of pixels in narrow gaps cut nothing apart, and are simply outlined.
MIN_GAPS = 0.02
# Fill values blend the two sides of an edge, and can make a region there. So measured pixels alone must repay this
# share of each border's cost. Asking for all of it would lose faint fields too.
MIN_MEASURED_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class TileRegions:
    borders: Borders
    """In the scene's coordinates, between regions numbered from 1."""
    sizes: Array
    nats: float


def regions(
    channels: Channels,
    observed: Array,
    pilot: Array,
    detail: float,
    min_area: float,
    origin: tuple[int, int],
    seams: Seams,
) -> TileRegions:
    valid = np.isfinite(observed[0])
    if not valid.any():
        return TileRegions(Borders.joined(), np.zeros(0), 0.0)
    bridged = valid if valid.all() else masks.closed(valid, BRIDGED)
    weights = channels.weights(valid, origin)
    measured = np.count_nonzero(valid) / np.count_nonzero(bridged)
    search = partial(
        partition, observed, pilot, correlation_weight=channels.correlation_weight, detail=detail, seams=seams
    )
    if measured > 1 - MIN_GAPS:
        outlines, nats = search(weights, channels.families, min_area=min_area)
    else:
        # Fill values carry regions across the gaps. They add no evidence, so every pixel counts for less.
        np.copyto(observed, pilot, where=bridged & ~valid)
        families = channels.families * (1, measured)
        outlines, nats = search(channels.weights(bridged, origin), families, min_area=min_area / measured)
        cut = renumbered(outlines.labels(valid.shape) * valid)
        grid = PolygonGrid.along(cut, running_sums(observed, weights), channels.families * (1, detail))
        grid.polish()
        RegionRules(min_area, 0, 0).merge(
            grid, MIN_MEASURED_SHARE / channels.correlation_weight, uncounted(grid, min_area, seams)
        )
        outlines = grid.outlines
    return TileRegions(Borders.of(outlines, *origin), outlines.areas()[1:], nats)
