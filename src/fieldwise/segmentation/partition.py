"""Any number of regions on one polygonal grid, by minimum description length."""

from dataclasses import dataclass

import numpy as np

from fieldwise.restoration import gaps
from fieldwise.results import Array
from fieldwise.segmentation.basins import basins, neighbours, pieces
from fieldwise.segmentation.grid import PolygonGrid, running_sums
from fieldwise.segmentation.grid_kernels import COUNTS, GAMMA, GAUSSIAN, region_costs
from fieldwise.segmentation.interiors import Interiors
from fieldwise.segmentation.levels import in_noise_units
from fieldwise.segmentation.merging import merge, merging_costs
from fieldwise.segmentation.outlines import Outlines
from fieldwise.segmentation.region_rules import RegionRules

# Basins merge while that costs the denoised image fewer nats than this: far less than any outline does.
BASIN_LIMITS = (0.06, 0.12, 0.25, 0.5, 1, 2, 4)
# A node is added if it saves this share of its cost at once, since it saves more once its neighbours have moved.
INSERTION_SHARE = 0.6
# A trend fitted within regions is uncertain by this share of its range.
TREND_ERROR = 0.06
THIN = 5


@dataclass(frozen=True)
class Round:
    steps: tuple[float, ...]
    """The lengths by which nodes move."""
    pruning: float
    """Nodes must save this many times their cost. Early severity frees outlines from the noise that they follow."""
    merging: float
    """Regions merge if their border saves under this share of its cost. Early caution waits for good borders."""
    surveys: bool = False
    """Whether trend and texture are measured."""
    recuts: bool = False
    """Whether thin parts are cut off to find their best neighbour, which lets junctions pass each other."""


NEAR, MIDDLE, FAR = (4, 2, 1), (16, 8, 4, 2, 1), (32, 16, 8, 4, 2, 1)
ROUNDS = (
    Round(NEAR, pruning=2, merging=0.2),
    Round(MIDDLE, pruning=3, merging=0.5, surveys=True),
    Round(FAR, pruning=4, merging=0.8, surveys=True, recuts=True),
    Round(MIDDLE, pruning=3, merging=1, surveys=True),
    Round(FAR, pruning=2, merging=1, recuts=True),
    Round(FAR, pruning=1.5, merging=1),
    Round((*MIDDLE, 0.5), pruning=1, merging=1),
)


def partition(observed: Array, pilot: Array, laws: Array, emphasis: float, min_area: float) -> tuple[Outlines, float]:
    """Outlines of regions numbered from 1, and their description length. Trends are taken out of `observed`.

    `laws` gives each channel's family and weight, and `emphasis` weighs all pixels against the outlines.
    """
    valid = np.isfinite(observed[0])
    weighted = laws * (1, emphasis)
    grid = _traced(_first_regions(pilot, valid, weighted), running_sums(observed, valid), weighted)
    texture = trend_error = 0.0
    for plan in ROUNDS:
        grid.move(plan.steps)
        grid.prune(plan.pruning * grid.segment_cost)
        grid.move(plan.steps[-2:])
        labels = grid.outlines.labels(valid.shape) if plan.surveys or plan.recuts else None
        if plan.surveys and labels is not None and (interiors := Interiors.of(labels)):
            if error := _remove_trends(observed, weighted, interiors):
                grid = PolygonGrid(grid.outlines, running_sums(observed, valid), weighted)
                trend_error = max(trend_error, error)
            texture = interiors.texture(in_noise_units(interiors.means(observed), laws))
        if plan.recuts and labels is not None:
            grid = _traced(_thin_parts_cut(labels), grid.running, weighted)
        rules = RegionRules(min_area, texture, trend_error)
        rules.merge(grid, plan.merging)
        grid.insert(INSERTION_SHARE * grid.segment_cost)
    for _ in range(2):
        grid.move((1, 0.5))
        grid.prune(grid.segment_cost)
        rules.merge(grid, 1)
    grid.prune(0.1 * grid.segment_cost)
    return grid.outlines, _description_length(grid, observed, valid)


def _first_regions(pilot: Array, valid: Array, laws: Array) -> Array:
    labels = basins(in_noise_units(pilot, laws), valid)
    sums = np.column_stack([np.bincount(labels.ravel(), weights) for weights in (None, *pilot.reshape(len(pilot), -1))])
    numbers = merge(sums, neighbours(labels), lambda sums, near: merging_costs(sums, near.pairs, laws), BASIN_LIMITS)
    return np.asarray(numbers.astype(np.int32)[labels])


def _traced(labels: Array, running: Array, laws: Array) -> PolygonGrid:
    """A grid along the labels' borders, with their staircases straightened."""
    grid = PolygonGrid(Outlines.trace(labels), running, laws)
    grid.prune(2.5)
    return grid


def _thin_parts_cut(labels: Array) -> Array:
    border = np.zeros(labels.shape, bool)
    border[:-1] = labels[1:] != labels[:-1]
    border[:, :-1] |= labels[:, 1:] != labels[:, :-1]
    border[1:] |= labels[1:] != labels[:-1]
    border[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    thick = gaps.dilated(~gaps.dilated(border, THIN - 2), THIN + 2)
    return pieces(np.where(labels > 0, 2 * labels + thick, 0))


def _remove_trends(observed: Array, laws: Array, interiors: Interiors) -> float:
    """Flatten each channel in place. Returns the nats for each pixel that the trends' own error can explain."""
    error = 0.0
    for image, means, (family, weight) in zip(observed, interiors.means(observed), laws, strict=True):
        trend = None if family == COUNTS else interiors.trend(np.log(means) if family == GAMMA else means)
        if trend is not None:
            image[:] = image / np.exp(trend) if family == GAMMA else image - trend
            error += weight * (TREND_ERROR * np.ptp(trend)) ** 2 / 2
    return error


def _description_length(grid: PolygonGrid, observed: Array, valid: Array) -> float:
    """The pixels' deviance from their regions' laws, plus the nats of the laws and of the grid."""
    total = region_costs(grid.sums[1:], grid.laws).sum() + len(grid.laws) * np.log1p(grid.sums[1:, 0]).sum() / 2
    for image, (family, weight) in zip(observed, grid.laws, strict=True):
        if family == GAUSSIAN:
            total += weight * np.square(image[valid]).sum(dtype=float) / 2
        elif family == GAMMA:
            total -= weight * np.log(image[valid]).sum(dtype=float)
    return float(total + grid.description_length())
