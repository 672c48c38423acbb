"""When two regions of a polygonal grid are one."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.channel_transform import in_noise_units
from fieldwise.tasks.segmentation.grid.costs import merging_costs
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid
from fieldwise.tasks.segmentation.regions.merging import Adjacency, merge

# A border not yet at its best has more segments than it will keep, so only this share of their cost counts.
SEGMENT_SHARE = 0.55
# Texture alone gives contrasts of up to about 2.5 of its standard deviations, between patches up to this size.
TEXTURE_ALLOWANCE, TEXTURE_AREA = 3.5, 3000
# A blurred edge leaves a strip narrower than this, with a mean between those on either side.
SLIVER_WIDTH = 4.5


@dataclass(frozen=True)
class RegionRules:
    min_area: float
    texture: float
    """The variance within regions beyond their noise, in units of the noise."""
    trend_error: float

    def merge(self, grid: PolygonGrid, cost_factor: float, outside: Array, doubtful: Array | bool = True) -> None:
        """Remove each border, mostly of `doubtful` edges, whose regions save less than `cost_factor` times its cost.

        `outside` is how many more pixels each region has than the grid shows.
        """
        outlines, segment_cost, tension = grid.outlines, grid.segment_cost, grid.tension
        lengths = np.hypot(*np.diff(outlines.points[outlines.ends], axis=1)[:, 0].T)
        adjacency = Adjacency.of(outlines.sides, np.column_stack([np.ones(len(lengths)), lengths, lengths * doubtful]))
        pixels = grid.sums[1:, 0].sum()

        def score(totals: Array, adjacency: Adjacency) -> Array:
            sums = np.ascontiguousarray(totals[:, :-1])
            open_to_merging = 2 * adjacency.borders[:, 2] >= adjacency.borders[:, 1]
            sizes = sums[adjacency.pairs, 0]
            # The pixels that a contrast between the two regions is, in effect, measured on.
            support = sizes.prod(axis=1) / sizes.sum(axis=1)
            # Where a border starts need only be told apart among the pixels of one region's share of the scene.
            path = np.log(pixels / (len(sums) - 1))
            border = SEGMENT_SHARE * adjacency.borders @ (segment_cost, tension, 0) + path
            parameters = len(grid.families) * np.log1p(support) / 2
            allowance = support * (self.trend_error + TEXTURE_ALLOWANCE * self.texture / (1 + support / TEXTURE_AREA))
            scores = np.maximum(merging_costs(sums, adjacency.pairs, grid.families), 0) / (
                border + parameters + allowance
            )
            areas = sums[:, 0] + totals[:, -1]
            small = areas[adjacency.pairs].min(axis=1) < self.min_area
            forced = small | (open_to_merging & _slivers(sums, areas, adjacency, grid.families))
            # Forced pairs come under the limit, and keep their order.
            return np.where(
                forced, cost_factor * scores / (cost_factor + scores), np.where(open_to_merging, scores, np.inf)
            )

        limits = cost_factor / 4, cost_factor / 2, cost_factor
        grid.merge(merge(np.column_stack([grid.sums, outside]), adjacency, score, limits))


def _slivers(sums: Array, areas: Array, adjacency: Adjacency, families: Array) -> Array:
    """The pairs that join a thin region to the nearer of two neighbours between whose means its own lies."""
    own, other = np.concatenate([adjacency.pairs, adjacency.pairs[:, ::-1]]).T
    lengths = np.tile(adjacency.borders[:, 1], 2)
    thin = np.flatnonzero((2 * areas < SLIVER_WIDTH * np.bincount(own, lengths, len(sums)))[own])
    thin = thin[np.lexsort((-lengths[thin], own[thin]))]
    starts = np.flatnonzero(np.diff(own[thin], prepend=-1)[:-1].astype(bool) & (np.diff(own[thin]) == 0))
    longest, second = thin[starts], thin[starts + 1]
    means = in_noise_units((sums[:, 1:] / np.maximum(sums[:, :1], 1)).T, families).T
    to_one, to_other = (means[other[side]] - means[own[side]] for side in (longest, second))
    one_size, other_size = np.linalg.norm(to_one, axis=1), np.linalg.norm(to_other, axis=1)
    between = np.vecdot(to_one, to_other) < -0.5 * one_size * other_size
    joins = np.zeros(len(adjacency.pairs), bool)
    joins[np.where(one_size < other_size, longest, second)[between] % len(joins)] = True
    return joins
