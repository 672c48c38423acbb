"""From the nodes that were chosen to outlines: widened, filled, and cut where two objects touch."""

import numpy as np

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.tasks.objects import outline_kernels as kernels
from fieldwise.tasks.objects.max_tree import descending
from fieldwise.tasks.objects.shapes import Shapes
from fieldwise.tasks.objects.top_hat import TopHat

# Neighbours part only at a high threshold, so each is widened again, down to this share of its contrast.
RIM = 0.45
# It gains at most this share of its radius, which keeps it from running along whatever it lies on.
MAX_GROWTH = 0.8
# Smoothing the depth takes out the peaks that a rough outline makes.
DEPTH_SMOOTHING = gaussian(1)
# A neck is narrower than the part on either side by this many pixels of depth.
NECK = 0.2
# A part under this share of the largest one is a bulge.
MIN_PART = 0.2


def widen(labels: Array, top_hat: TopHat, shapes: Shapes, clutter_mean: Array) -> None:
    rims = clutter_mean + RIM * (shapes.mean_height - clutter_mean)
    kernels.grow(labels, top_hat.height, top_hat.known, rims, MAX_GROWTH * np.sqrt(shapes.area / np.pi))


def fill(labels: Array, top_hat: TopHat, count: int) -> None:
    kernels.fill_holes(labels, top_hat.known, Shapes.of_labels(labels, count, top_hat.height).boxes)


def cut(labels: Array, top_hat: TopHat, count: int) -> tuple[Array, Array]:
    """New labels, and for each of them, 0 included, the old one that it is a part of."""
    wholes = Shapes.of_labels(labels, count, top_hat.height)
    depth = ((smooth(kernels.chamfer_distances(labels), DEPTH_SMOOTHING) + 1) * (labels > 0)).astype(np.uint16).ravel()
    sources = kernels.split(labels, depth, descending(depth), NECK * kernels.STRAIGHT)
    parts = Shapes.of_labels(labels, len(sources) - 1, top_hat.height)
    fullness = np.bincount(sources, parts.area * parts.fullness) / np.maximum(wholes.area, 1)
    main, by_area = np.zeros(count + 1, np.int32), np.argsort(parts.area, kind="stable")
    main[sources[by_area]] = by_area
    # A cut must bring the parts nearer to ellipses than the whole was, which cutting a bar does not.
    apart = (fullness > wholes.fullness)[sources] & (parts.area >= MIN_PART * parts.area[main[sources]])
    kept, numbers = np.unique(np.where(apart, np.arange(len(sources)), main[sources]), return_inverse=True)
    return numbers.astype(np.int32).take(labels), sources[kept]
