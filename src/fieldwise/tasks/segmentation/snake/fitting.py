"""One object on its background: the statistical snake, as a polygon or as a level set."""

from dataclasses import dataclass
from typing import Self, get_args

import numpy as np
import shapely
from scipy import ndimage

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Contour, Law
from fieldwise.noise.description import Noise
from fieldwise.noise.models import PoissonModel, SpeckleModel, noise_model
from fieldwise.tasks.segmentation.channel_transform import (
    ChannelTransform,
    in_noise_units,
    pixels_per_sample,
    with_pedestal,
)
from fieldwise.tasks.segmentation.grid.graph import LATTICE
from fieldwise.tasks.segmentation.grid.outlines import Outlines
from fieldwise.tasks.segmentation.grid.polygon_grid import PolygonGrid
from fieldwise.tasks.segmentation.snake.densities import ParametricDensities, StepDensities
from fieldwise.tasks.segmentation.snake.level_set import CONTOUR_NATS, contour_length, evolve
from fieldwise.tasks.segmentation.step_densities import complexity

Passes = tuple[tuple[float, ...], ...]

OUTSIDE, INSIDE = 1, 2
# The search for a start works on about this many cells along the shorter side.
START_CELLS = 42
START_SHARES = (0.01, 0.04, 0.1, 0.17, 0.25, 0.35, 0.5, 0.7)
# The lengths by which nodes move in each pass.
PASSES: Passes = ((8, 4, 2), (4, 2, 1), (4, 2, 1, 0.5))
# A user's outline may be far from the object, so it gets stages with longer steps, each with its distributions chosen
# anew.
FAR_PASSES: Passes = ((32, 16, 8, 4),) * 2
FAR_STAGES = 5


@dataclass(frozen=True, eq=False)
class SnakeImage:
    """The tiled part of the snake: from bands to the one image that it follows."""

    transform: ChannelTransform
    law: Law
    halo: int = 0
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, noise: Noise, law: Law) -> Self:
        checks.choice("law", law, get_args(Law))
        if len(sample) > 1 and law in ("gamma", "poisson"):
            raise InputError(f"The {law} distribution describes one band: choose a band, or another value of law.")
        if len(sample) > 1:
            return cls(ChannelTransform.fit(sample, noise), law)
        mean = np.nanmean(sample, keepdims=True).ravel()
        gamma = SpeckleModel(noise, mean if noise.units == "db" else np.where(mean, mean, 1))
        return cls(ChannelTransform(gamma if law == "gamma" else noise_model(noise, sample)), law)

    @property
    def weight(self) -> float:
        return float(1 / pixels_per_sample(self.transform.noise).mean())

    def apply(self, tile: Array, origin: tuple[int, int]) -> list[Array]:
        tile, transform = np.where(np.isfinite(tile), tile, np.nan), self.transform
        if len(tile) > 1:
            channels = in_noise_units(transform.channels(transform.stabilised(tile)), transform.families)
            return [channels.mean(axis=0, keepdims=True) if transform.projection is None else channels[:1]]
        if self.law == "gamma" and isinstance(transform.model, SpeckleModel):
            return [with_pedestal(transform.model.intensity(tile))]
        if self.law == "poisson" and isinstance(transform.model, PoissonModel) and transform.noise.noisy.all():
            return [transform.model.counts(tile)]
        return [tile]


def fit_snake(
    image: Array, weight: float, law: Law, contour: Contour, start: shapely.Polygon | None
) -> tuple[Array, list[shapely.Geometry], float]:
    """Labels, polygons and description length. With no `start`, an object that does not pay for itself is left out."""
    valid = np.isfinite(image)
    steps = StepDensities.of(image, weight)
    densities = steps if law == "steps" else ParametricDensities.of(image, weight, law)
    side, cells = _start(steps, pieces=contour == "level-set") if start is None else (1, None)
    outline = start if cells is None else _outline(cells, side)
    region = _ring(outline, image.shape) if outline else None
    labels = region.labels(image.shape) * valid if region else valid.astype(np.int32)
    contour_nats = 0.0
    if region and contour == "level-set":
        if cells is not None:
            rows, cols = (
                np.minimum(np.arange(n) // side, k - 1) for n, k in zip(image.shape, cells.shape, strict=True)
            )
            labels = np.where(cells[np.ix_(rows, cols)], INSIDE, OUTSIDE) * valid
        labels = evolve(labels, densities)
        region = Outlines.trace(labels)
        contour_nats = contour_length(region) * CONTOUR_NATS
    elif region:
        for passes in [FAR_PASSES] * (0 if start is None else FAR_STAGES) + [PASSES]:
            grid = PolygonGrid(region, *densities.for_grid(labels))
            _refine(grid, passes)
            region = grid.outlines
            labels = region.labels(image.shape) * valid
        contour_nats = grid.description_length()
    nats, alone = densities.nats(labels) + contour_nats, densities.nats(valid.astype(np.int32))
    divided = np.any(labels == INSIDE) and np.any(labels == OUTSIDE)
    if region is None or not divided or (start is None and nats >= alone):
        return valid.astype(np.int32), Outlines.trace(valid).polygons(1), alone
    if contour == "polygon" and not valid.all():
        grid = PolygonGrid.along(labels, grid.running, grid.families)
        grid.polish()
        region = grid.outlines
    return region.labels(image.shape), region.polygons(2), nats


def _refine(grid: PolygonGrid, passes: Passes) -> None:
    for lengths in passes:
        for _ in range(2):
            # The first nodes of a new bend save little until others join them, so any saving will do.
            grid.insert(0.0)
            grid.move(lengths)
        grid.prune(grid.segment_cost)
        grid.move(lengths[-2:])


def _start(steps: StepDensities, pieces: bool) -> tuple[int, Array | None]:
    """The side of some cells, and those whose histograms stand apart so as to describe the image best.

    They are one patch, unless the object may be in `pieces`.
    """
    rows, cols = steps.index.shape
    side = max(2, min(rows, cols) // START_CELLS)
    counts = steps.cell_counts(side)
    shares = ndimage.gaussian_filter(counts, (1, 1, 0), mode="constant")
    roots = np.sqrt((shares + 1e-6) / (shares + 1e-6).sum(axis=2, keepdims=True))
    filled = counts.any(axis=2)
    roots -= roots[filled].mean(axis=0)
    contrast = roots @ np.linalg.eigh(roots[filled].T @ roots[filled])[1][:, -1]
    best, least, total = None, np.inf, counts.sum(axis=(0, 1))
    for signed in (contrast, -contrast):
        for threshold in np.quantile(signed[filled], START_SHARES):
            patches, found = ndimage.label((signed <= threshold) & filled)
            patch = patches > 0 if pieces else patches == 1 + np.argmax(np.bincount(patches.ravel())[1:])
            inside, padded = counts[patch].sum(axis=0), np.pad(patch, 1)
            # The frame counts as border, so the background, which runs along it, does not pass for the object.
            border = np.sum(padded[1:] != padded[:-1]) + np.sum(padded[:, 1:] != padded[:, :-1])
            nats = complexity(np.array([total - inside, inside]), steps.weight) + 2 * border
            if found and nats < least and not patch[filled].all():
                best, least = patch, nats
    return side, best


def _outline(cells: Array, side: int) -> shapely.Polygon:
    shell = Outlines.trace(ndimage.binary_fill_holes(cells)).faces()[0][0].exterior
    return shapely.Polygon(shapely.get_coordinates(shell.simplify(0.75)) * side)


def _ring(outline: shapely.Polygon, shape: tuple[int, ...]) -> Outlines | None:
    """The frame, and within it the outline's largest part that lies on the image."""
    rows, cols = shape
    within = shapely.make_valid(outline) & shapely.box(LATTICE, LATTICE, cols - LATTICE, rows - LATTICE)
    parts = [part for part in shapely.get_parts(shapely.set_precision(within, LATTICE)) if part.area]
    if not parts:
        return None
    shell = max(parts, key=lambda part: part.area).exterior
    ring = shapely.get_coordinates(shell if shell.is_ccw else shell.reverse())[:-1]
    points = np.vstack([[(0, 0), (cols, 0), (cols, rows), (0, rows)], ring])
    following = np.concatenate([[1, 2, 3, 0], 4 + np.roll(np.arange(len(ring)), -1)])
    sides = np.repeat([(OUTSIDE, 0), (INSIDE, OUTSIDE)], (4, len(ring)), axis=0)
    return Outlines(points, np.column_stack([np.arange(len(points)), following]), sides)
