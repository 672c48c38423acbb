"""The table of a tile's objects, and their pixels as runs."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.speckle import DB_PER_NEPER
from fieldwise.tasks.objects.brightness import Brightness
from fieldwise.tasks.objects.candidates import Candidates
from fieldwise.tasks.objects.catalogue import Catalogue
from fieldwise.tasks.objects.shapes import Shapes
from fieldwise.tasks.objects.top_hat import between_blocks, threshold_of


def measure(
    labels: Array,
    sources: Array,
    found: Candidates,
    ends: tuple[Array, Array],
    brightness: Brightness,
    origin: tuple[int, int],
) -> Catalogue:
    """Each label is a part of the candidate in `sources`, whose branch has these lowest and highest nodes."""
    top_hat, tree, count = found.top_hat, found.tree, len(sources) - 1
    shapes, sources = Shapes.of_labels(labels, count, top_hat.height)[1:], sources[1:]
    lowest, highest = (nodes[sources] for nodes in ends)
    pixels = np.flatnonzero(labels)
    owner, values = labels.ravel()[pixels] - 1, top_hat.plain.ravel()[pixels]
    mean = np.bincount(owner, values, count) / shapes.area
    spread = np.sqrt(np.bincount(owner, np.square(values - mean[owner]), count) / shapes.area)
    exposed = sum(~top_hat.known.ravel()[pixels + step] for step in (-labels.shape[1], -1, 1, labels.shape[1]))
    base, noise_scale = between_blocks(top_hat.background, shapes.centre), top_hat.noise_scale(shapes)
    inside, clutter_mean = brightness.heights(mean), base + found.clutter_mean[sources]
    contrast = brightness.sign * brightness.unit * (inside - clutter_mean)
    table = {
        "row": shapes.centre[0] + (origin[0] - 1),
        "col": shapes.centre[1] + (origin[1] - 1),
        "pixels": shapes.area.astype(np.int64),
        "perimeter": shapes.perimeter,
        "length": shapes.axes[0],
        "width": shapes.axes[1],
        "angle": shapes.orientation,
        "compactness": shapes.compactness,
        "elongation": shapes.elongation,
        "mean": brightness.in_image_units(inside),
        "background": brightness.in_image_units(clutter_mean),
        "contrast": DB_PER_NEPER * contrast if brightness.units else contrast,
        "snr": found.snr[sources],
        "texture": spread / np.maximum(mean, 1e-30) if brightness.units else spread * brightness.spread,
        "threshold": brightness.in_image_units(base + noise_scale * threshold_of(tree.levels[found.nodes[sources]])),
        "joins": brightness.in_image_units(base + noise_scale * threshold_of(tree.levels[tree.parents[lowest]] + 1)),
        "breaks": brightness.in_image_units(base + noise_scale * threshold_of(tree.levels[highest] + 1)),
        "percolation": found.every_shape.area[highest] / found.every_shape.area[lowest],
        "cut": (np.bincount(owner, exposed, count) > 0).astype(np.int32),
    }
    starts = np.flatnonzero((np.diff(pixels, prepend=-1) != 1) | (np.diff(owner, prepend=-1) != 0))
    rows, cols = np.divmod(pixels[starts], labels.shape[1])
    runs = owner[starts], rows + (origin[0] - 1), cols + (origin[1] - 1), np.diff(starts, append=len(pixels))
    return Catalogue(table, np.array(runs, np.int32).T)
