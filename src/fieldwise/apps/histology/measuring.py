"""The table of a tile's nuclei, and their pixels as runs."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.tasks.objects.catalogue import Catalogue
from fieldwise.tasks.objects.shapes import Shapes

COLUMNS = (
    *("object", "row", "col", "x", "y", "pixels", "area", "perimeter", "length", "width", "angle", "compactness"),
    *("haematoxylin", "eosin", "probability"),
)


def measure(labels: Array, probability: Array, stains: Array, origin: tuple[int, int], size: float) -> Catalogue:
    """The first two have a border. `size` is that of a pixel, in the table's units."""
    shapes = Shapes.of_labels(labels, int(labels.max()), probability.astype(np.float32))
    shapes, places = shapes[used := shapes.area > 0], np.cumsum(used) - 1
    pixels = np.flatnonzero(labels)
    owners, (rows, cols) = places[labels.ravel()[pixels]], np.divmod(pixels, labels.shape[1])
    row, col = (centre + (start - 1) for centre, start in zip(shapes.centre, origin, strict=True))
    means = [np.bincount(owners, stain[rows - 1, cols - 1], len(row)) / shapes.area for stain in stains]
    geometry = row, col, (col + 0.5) * size, (row + 0.5) * size, shapes.area.astype(np.int32), shapes.area * size**2
    lengths = (size * length for length in (shapes.perimeter, *shapes.axes))
    values = *geometry, *lengths, shapes.orientation, shapes.compactness, *means, shapes.mean_height
    starts = np.flatnonzero((np.diff(pixels, prepend=-1) != 1) | (np.diff(owners, prepend=-1) != 0))
    runs = owners[starts], rows[starts] + (origin[0] - 1), cols[starts] + (origin[1] - 1)
    lengths_of_runs = np.diff(starts, append=len(pixels))
    return Catalogue(dict(zip(COLUMNS[1:], values, strict=True)), np.array([*runs, lengths_of_runs], np.int32).T)
