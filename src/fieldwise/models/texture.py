"""The texture that the levels of a wavelet pyramid show."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fieldwise.core.separable import decimate, gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.transforms import wavelet

# Along the rows, down the columns, and the two diagonals.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# Texture is averaged over about this many pixels. Less is noisy, and more blurs the borders between textures.
TEXTURE_WIDTH = 4


def texture_features(image: Array, levels: int = 4, *, known: Array | None = None, floor: float = 0.02) -> Array:
    """Log local energies at each level of the pyramid, as `(11 levels, row, col)` on the even rows and columns.

    The energies are the mean size of the slope and of the curvature in four directions, of the twist, and the mean
    square of bright and of dark spots. `floor` is added to each. `image` is finite; only its `known` pixels count.

    >>> stripes = np.sin(np.arange(64)) * np.ones((64, 1))
    >>> along_rows, _, down_columns = texture_features(stripes, 1)[:3, 16, 16]
    >>> bool(along_rows > down_columns + 3)
    True
    """
    image = np.asarray(image, np.float32)
    weights = np.ones_like(image) if known is None else known.astype(np.float32)
    shapes, features = [], []
    for level in range(levels):
        shapes.append(image.shape)
        share = np.maximum(_averaged(weights, level), 1e-6)
        for energy in _energies(image):
            feature = np.log(_averaged(energy * weights, level) / share + np.float32(floor))
            for shape in shapes[-2:0:-1]:
                feature = wavelet.expand(feature, shape)
            features.append(feature)
        image, weights = wavelet.reduce(image), decimate(weights, gaussian(1))
    return np.stack(features)


def _averaged(energy: Array, level: int) -> Array:
    """The finest level's average is on the grid of the next."""
    if level == 0:
        return _averaged(decimate(energy, gaussian(1)), 1)
    return smooth(energy, gaussian(max(TEXTURE_WIDTH / 2**level, 1)))


def _energies(image: Array) -> Iterator[Array]:
    around = sliding_window_view(np.pad(image, 1, "reflect"), image.shape)
    sums = []
    for down, across in DIRECTIONS:
        ahead, behind = around[1 + down, 1 + across], around[1 - down, 1 - across]
        sums.append(ahead + behind)
        yield np.abs(ahead - behind)
        yield np.abs(sums[-1] - 2 * image)
    yield np.abs(sums[2] - sums[3])
    spots = image - smooth(image, gaussian(1))
    yield np.square(np.maximum(spots, 0))
    yield np.square(np.minimum(spots, 0))
