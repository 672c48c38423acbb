"""Any number of regions on one polygonal grid, by minimum description length (MDL)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.channel_transform import in_noise_units
from fieldwise.tasks.segmentation.grid.costs import GAMMA, GAUSSIAN, merging_costs, region_costs
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid, label_sums, running_sums
from fieldwise.tasks.segmentation.regions.interiors import Interiors
from fieldwise.tasks.segmentation.regions.merging import merge
from fieldwise.tasks.segmentation.regions.recutting import recut
from fieldwise.tasks.segmentation.regions.rules import RegionRules
from fieldwise.tasks.segmentation.regions.trends import bare_trend_saving, remove_trends
from fieldwise.tasks.segmentation.regions.watershed import connected_components, neighbours, watershed

Seams = Sequence[tuple[int, int]]
"""The sides of a tile that others lie beyond, each as an axis (0 for x) and a place along it."""

# Watershed regions merge while that costs the denoised image fewer nats than this: far less than any outline does.
FIRST_MERGE_LIMITS = (0.25, 0.7, 2, 5)
# A node is added if it saves this share of its cost at once, since it saves more once its neighbours have moved.
INSERTION_SHARE = 0.6
# Fewer regions than this may be nothing but a faint trend.
FEW_REGIONS = 20


@dataclass(frozen=True)
class Round:
    steps: tuple[float, ...]
    """The lengths by which nodes move."""
    pruning: float
    """Nodes must save this many times their cost. Strict early pruning frees outlines from following the noise."""
    merging: float
    """Regions merge if their border saves under this share of its cost. Early caution waits for good borders."""
    surveys: bool = False
    """Whether trend and texture are measured."""
    recuts: bool = False
    """Whether, after that, doubtful parts are cut off their regions."""


NEAR, MIDDLE, FAR = (2, 1), (16, 8, 4, 2, 1), (32, 16, 8, 4, 2, 1)
ROUNDS = (
    Round(NEAR, pruning=2, merging=0.4),
    Round(MIDDLE, pruning=3, merging=0.3, surveys=True, recuts=True),
    Round(MIDDLE, pruning=3, merging=1, surveys=True),
    Round(FAR, pruning=3, merging=0.3, surveys=True, recuts=True),
    Round(FAR, pruning=2, merging=1),
    Round((*MIDDLE, 0.5), pruning=1.2, merging=1),
)


def partition(
    observed: Array,
    pilot: Array,
    weights: Array,
    families: Array,
    correlation_weight: float,
    detail: float,
    min_area: float,
    seams: Seams = (),
) -> tuple[Outlines, float]:
    """Outlines of regions numbered from 1, and their description length. Trends are taken out of `observed`.

    `families` gives each channel's family and weight. `detail` multiplies the weights, and for the search so does
    `correlation_weight`. Regions that reach the `seams` may go on in another tile, and are spared by `min_area`.
    """
    valid = np.isfinite(observed[0])
    weighted, true = families * (1, detail * correlation_weight), families * (1, detail)
    # A steep trend would be cut into strips too narrow to show it, so it is first measured between neighbouring blocks.
    pairs = Interiors.of_like_pairs(in_noise_units(pilot[:1], families[:1])[0], valid)
    sloping = bool(pairs and remove_trends([observed, pilot], weighted, pairs))
    grid = PolygonGrid.along(_first_regions(pilot, valid, weighted), running_sums(observed, weights), weighted)
    texture = trend_error = 0.0
    for plan in ROUNDS:
        grid.move(plan.steps)
        grid.prune(plan.pruning * grid.segment_cost)
        if not plan.recuts:
            grid.move(plan.steps[-2:])
        labels = grid.outlines.labels(valid.shape)
        if plan.surveys and (interiors := Interiors.of(labels)):
            if error := remove_trends([observed], weighted, interiors):
                grid = PolygonGrid(grid.outlines, running_sums(observed, weights), weighted)
                trend_error = max(trend_error, error)
            texture = interiors.texture(in_noise_units(interiors.means(observed), families))
        if plan.recuts:
            grid = PolygonGrid.along(recut(labels, observed[0], grid), grid.running, weighted)
        rules = RegionRules(min_area, texture, trend_error)
        rules.merge(grid, plan.merging, uncounted(grid, min_area, seams))
        if not plan.recuts:
            grid.insert(INSERTION_SHARE * grid.segment_cost)
    for _ in range(2):
        grid.polish()
        rules.merge(grid, 1, uncounted(grid, min_area, seams))
    grid.prune(correlation_weight * grid.segment_cost)
    # The search is generous, so what it found must still beat the plainest account of the scene, at the true weights.
    nats = regions_nats(grid.sums[1:], true) + grid.description_length()
    alone = regions_nats(grid.sums[1:].sum(axis=0, keepdims=True), true)
    if len(grid.sums) <= FEW_REGIONS:
        alone -= bare_trend_saving(observed, weights, true, paid=sloping or trend_error > 0)
    if alone < nats:
        return Outlines.trace(connected_components(valid)), alone + _pixels_nats(observed, weights, true)
    return grid.outlines, nats + _pixels_nats(observed, weights, true)


def uncounted(grid: PolygonGrid, min_area: float, seams: Seams) -> Array:
    """The pixels that each region has beyond its weight, with enough to spare those on a seam."""
    reaching, outlines = np.zeros(len(grid.sums), bool), grid.outlines
    for axis, place in seams:
        reaching[outlines.sides[np.all(outlines.points[outlines.ends, axis] == place, axis=1)]] = True
    return np.asarray(outlines.areas() - grid.sums[:, 0] + min_area * reaching)


def _first_regions(pilot: Array, valid: Array, families: Array) -> Array:
    labels = watershed(in_noise_units(pilot, families), valid)
    sums = label_sums(labels, pilot)
    numbers = merge(
        sums, neighbours(labels), lambda sums, near: merging_costs(sums, near.pairs, families), FIRST_MERGE_LIMITS
    )
    return np.asarray(numbers.astype(np.int32)[labels])


def regions_nats(sums: Array, families: Array) -> float:
    return float(region_costs(sums, families).sum() + len(families) * np.log1p(sums[:, 0]).sum() / 2)


def _pixels_nats(observed: Array, weights: Array, families: Array) -> float:
    """The term that no partition changes, which makes the regions' costs the deviance of their pixels."""
    total, valid = 0.0, weights > 0
    for image, (family, weight) in zip(observed, families, strict=True):
        if family == GAUSSIAN:
            total += weight * (weights * np.square(image))[valid].sum(dtype=float) / 2
        elif family == GAMMA:
            total -= weight * (weights * np.log(image))[valid].sum(dtype=float)
    return float(total)
