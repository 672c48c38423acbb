"""The local parameters of a Gibbs field, as features of texture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fieldwise.core import masks
from fieldwise.core.checks import observed, whole
from fieldwise.models.gibbs import conditional
from fieldwise.models.gibbs.lattice import Lattice
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField

# A window with fewer pixels than this for each parameter says too little, and borrows from the nearest that has them.
MIN_PIXELS = 4
# A window's fit stops when a step gains less: far inside its own error.
ENOUGH_NATS = 0.1


def gibbs_texture(
    image: Any, kind: type = GaussMarkovField, order: int = 2, *, window: int = 16, levels: int | None = None
) -> NDArray[np.float64]:
    """Texture features: the parameters of a Gibbs field, fitted about each pixel by pseudo-likelihood.

    Parameters
    ----------
    image : array of shape (row, col)
        Up to 4 million pixels. NaN or a mask marks missing ones.
    kind : type
        `PottsField`, `SecondOrderField`, `AutoBinomialField` or `GaussMarkovField`.
    order : int
        The number of distances at which pixels are neighbours: 1 for 4 neighbours, 2 for 8, and 3 for 12.
    window : int
        The side of the squares that are fitted. They overlap by half, and the parameters are interpolated between their
        centres.
    levels : int, optional
        The number of labels or grey levels. By default, what the image shows.

    Returns
    -------
    array of shape (parameter, row, col)
        In the order of `GibbsFit.parameters`, and NaN where the image is missing. It can be classified as the bands of
        an image.

    References
    ----------
    .. [1] Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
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
