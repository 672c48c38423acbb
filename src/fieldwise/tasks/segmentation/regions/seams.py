"""Mend the seam between two tiles, by fitting the grid again in a window across it."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.segmentation.channel_transform import in_noise_units
from fieldwise.tasks.segmentation.grid.costs import merging_costs
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid, label_sums, running_sums
from fieldwise.tasks.segmentation.regions.borders import Borders, Box
from fieldwise.tasks.segmentation.regions.interiors import Interiors
from fieldwise.tasks.segmentation.regions.merging import renumbered, totals
from fieldwise.tasks.segmentation.regions.partition import FAR, INSERTION_SHARE, MIDDLE, regions_nats
from fieldwise.tasks.segmentation.regions.rules import RegionRules
from fieldwise.tasks.segmentation.regions.trends import remove_trends

# The window holds the edges that end on the seam, within these bounds on its reach.
MIN_REACH, MAX_REACH = 48, 256
# The lengths by which nodes move in each round, and how many times its cost a node must then save.
ROUNDS = ((FAR, 2.0), (MIDDLE, 1.2))
# After the first round, a border counts as left over from the seam if it lies within this distance of it.
DRIFT = 16
# A border this long on the seam is tested for a step between strips of this depth, which must save this many nats.
MIN_LENGTH, DEPTH, STEP_NATS = 40, 8, 8.0
# Regions whose means differ by more than this, in units of the noise, are not on a gentle slope.
MAX_CONTRAST = 0.15


@dataclass(frozen=True)
class Seam:
    """Where x (axis 0) or y (axis 1) is `place`, from `start` to `stop` along the other axis."""

    axis: int
    place: int
    start: int
    stop: int

    def box(self, reach: int) -> Box:
        across, along = (self.place - reach, self.place + reach), (self.start - reach, self.stop + reach)
        (left, right), (top, bottom) = (along, across) if self.axis else (across, along)
        return top, left, bottom, right

    def window(self, borders: Borders, shape: tuple[int, int]) -> Box:
        ending = borders[borders.near(self.box(0)) & borders.sides.all(axis=1)]
        lengths = np.abs(ending.lines[..., self.axis] - self.place)
        top, left, bottom, right = self.box(int(np.clip(lengths.max(initial=0) + 8, MIN_REACH, MAX_REACH)))
        return max(top, 0), max(left, 0), min(bottom, shape[0]), min(right, shape[1])


class WindowGrid(PolygonGrid):
    """The part of a grid that meets a window. Its regions may go on outside, so their sums are carried along."""

    def __init__(self, outlines: Outlines, running: Array, families: Array, sums: Array) -> None:
        self._carried, self.numbers = sums, np.arange(len(sums))
        super().__init__(outlines, running, families)

    def reset(self, outlines: Outlines) -> None:
        super().reset(outlines)
        self._graph = self._graph._replace(sums=self._carried)

    def merge(self, targets: Array) -> None:
        self._carried, self.numbers = totals(targets, self._carried, targets.max() + 1), targets[self.numbers]
        super().merge(targets)


@dataclass(frozen=True, eq=False)
class Mended:
    borders: Borders
    """With the number of the first of each set of regions that became one."""
    regions: Array
    firsts: Array
    gains: Array
    """For each region that met the window: that first one, and for it alone the pixels that the set gained."""
    nats: float
    """The change in description length."""


def mend(
    seam: Seam,
    box: Box,
    borders: Borders,
    labels: Array,
    observed: Array,
    weights: Array,
    families: Array,
    min_area: float,
    sizes: Array,
    refit: bool,
) -> Mended:
    """Join the regions that the seam parts and, with `refit`, move what is left of it.

    `borders` are those near the box, which `labels` and `observed` cover. `sizes` are all regions' pixels.
    """
    regions = np.union1d(borders.sides, 0)
    local = np.zeros(len(sizes), np.int32)
    local[regions] = np.arange(len(regions))
    labels = local[labels]
    valid, texture, trend_error = labels > 0, 0.0, 0.0
    observed = np.where(valid, observed, np.float32(1))
    if interiors := Interiors.of(labels):
        trend_error = remove_trends([observed], families, interiors)
        texture = interiors.texture(in_noise_units(interiors.means(observed), families))
    weights = weights * valid
    sums = label_sums(labels, np.concatenate([weights[None], weights * observed]), len(regions))
    pixel_weights = np.maximum(sums[:, 1], 1e-3) / np.maximum(sums[:, 0], 1e-3)
    sums = sums[:, 1:].copy()
    # A region that only brushes the window still needs a distribution.
    sums[sums[:, 0] == 0] = sums[1:].sum(axis=0) / weights.sum()
    inside = sums[:, 0].copy()
    grid = WindowGrid(borders.renumbered(local).outlines(*box[:2]), running_sums(observed, weights), families, sums)
    before, rules = _nats(grid), RegionRules(min_area, texture, trend_error)

    place = seam.place - box[1 - seam.axis]

    def merge(drift: float) -> None:
        outlines = grid.outlines
        lines = outlines.points[outlines.ends]
        # An edge that leaves the window is judged in another, which shows more of its regions.
        doubtful = np.all((lines >= 0) & (lines <= valid.shape[::-1]), axis=(1, 2))
        doubtful &= np.abs(lines[..., seam.axis] - place).max(axis=1) <= drift
        rules.merge(grid, 1, np.bincount(grid.numbers, sizes[regions] - inside), doubtful)

    grid.merge(_continuing(seam.axis, place, labels, observed, families, sums))
    merge(0)
    for steps, pruning in ROUNDS if refit else ():
        grid.move(steps)
        grid.prune(pruning * grid.segment_cost)
        merge(DRIFT)
        grid.insert(INSERTION_SHARE * grid.segment_cost)
    if refit:
        grid.polish()
    _, first = np.unique(grid.numbers, return_index=True)
    gains = np.zeros(len(regions))
    gains[first] = (grid.sums[:, 0] - np.bincount(grid.numbers, inside)) / pixel_weights[first]
    mended = Borders.of(grid.outlines, *box[:2]).renumbered(regions[first])
    return Mended(mended, regions, regions[first][grid.numbers], gains, _nats(grid) - before)


def _continuing(axis: int, place: int, labels: Array, observed: Array, families: Array, sums: Array) -> Array:
    """New numbers that join the regions with a long border on the seam, and no step there.

    On a gentle slope their means differ all the same, and the seam would pass for the best place to part them.
    """
    labels, observed = (np.moveaxis(array, -1 - axis, -1) for array in (labels, observed))
    strips = [np.s_[..., max(place - DEPTH, 0) : place], np.s_[..., place : place + DEPTH]]
    pairs, pair, lengths = np.unique(labels[:, place - 1 : place + 1], axis=0, return_inverse=True, return_counts=True)
    near = [
        label_sums((1 + pair.reshape(-1, 1)) * (labels[strip] == pairs[pair.ravel(), side, None]), observed[strip])[1:]
        for side, strip in enumerate(strips)
    ]
    steps = merging_costs(np.vstack(near), np.arange(2 * len(pairs), dtype=np.int32).reshape(2, -1).T.copy(), families)
    contrasts = 2 * merging_costs(sums, pairs.astype(np.int32), families) * (1 / sums[pairs, 0]).sum(axis=1)
    alike = (lengths >= MIN_LENGTH) & (steps < STEP_NATS) & (contrasts < MAX_CONTRAST**2) & (pairs[:, 0] != pairs[:, 1])
    targets, free = np.arange(len(sums)), np.arange(len(sums)) > 0
    for n in np.argsort(-lengths):
        if alike[n] and free[pairs[n]].all():
            targets[pairs[n]], free[pairs[n]] = pairs[n].min(), False
    return renumbered(targets)


def _nats(grid: PolygonGrid) -> float:
    return regions_nats(grid.sums[1:], grid.families) + grid.description_length()
