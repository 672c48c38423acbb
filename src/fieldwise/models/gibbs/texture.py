"""The local parameters of a Gibbs field, as features of texture."""

from typing import Any

import numpy as np
from scipy import ndimage

from fieldwise.core import masks
from fieldwise.core.checks import observed, whole
from fieldwise.core.types import Array
from fieldwise.models.gibbs import conditional
from fieldwise.models.gibbs.lattice import Lattice
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField

# A window with fewer pixels than this for each parameter says too little, and borrows from the nearest that has them.
MIN_PIXELS = 4
# A window's fit stops when a step gains less: far inside its own error.
ENOUGH_NATS = 0.1


def gibbs_texture(
    image: Any, kind: type = GaussMarkovField, order: int = 2, *, window: int = 16, levels: int | None = None
) -> Array:
    """`(parameter, row, col)` maps of a field fitted about each pixel by pseudo-likelihood, NaN where it is missing.

    The maps are in the order of `GibbsFit.parameters`, and can be classified as the bands of an image (Datcu et al.
    1999). Squares of side `window` overlap by half, and the parameters are interpolated between their centres.

    >>> halves = [GaussMarkovField({offset: 0.4}).sample((64, 64), rng=0) for offset in ((0, 1), (1, 0))]
    >>> across, down, variance = gibbs_texture(np.hstack(halves), order=1)
    >>> bool(np.all(across[:, :48] > down[:, :48]) and np.all(across[:, 80:] < down[:, 80:]))
    True
    """
    hop = whole("window", window, 6, 1024) // 2
    lattice = Lattice.of(image, kind, order, levels)
    family, design, shape = lattice.family, lattice.family.design(lattice.state), lattice.state.shape
    overall = conditional.maximise(family, design[lattice.inner], family.start)
    grid = tuple(max(-(-length // hop) - 1, 1) for length in shape)
    maps, empty = np.tile(list(family.named(overall).values()), (*grid, 1)), np.ones(grid, bool)
    for row, col in np.ndindex(grid):
        square = np.s_[row * hop : row * hop + window, col * hop : col * hop + window]
        pixels = design[square][lattice.inner[square]]
        if len(pixels) >= MIN_PIXELS * len(overall):
            maps[row, col] = list(family.named(conditional.maximise(family, pixels, overall, ENOUGH_NATS)).values())
            empty[row, col] = False
    if not empty.all():
        maps = masks.from_nearest(maps, ~empty)
    places = (np.indices(shape) - (window - 1) / 2) / hop
    features = [ndimage.map_coordinates(each, places, order=1, mode="nearest") for each in np.moveaxis(maps, -1, 0)]
    return np.where(np.isfinite(observed(image)), features, np.nan)
