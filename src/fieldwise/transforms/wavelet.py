"""One step of the Cohen-Daubechies-Feauveau 9/7 wavelet transform."""

import numpy as np

from fieldwise.core.separable import decimate, interpolate
from fieldwise.core.types import Array


def _symmetric(*half: float) -> Array:
    return np.array([*half[:0:-1], *half])


# The low-pass filters of JPEG 2000, from the centre tap outwards. An approximation keeps the image's units.
ANALYSIS_LOW = _symmetric(0.6029490182, 0.2668641184, -0.0782232665, -0.0168641184, 0.0267487574)
SYNTHESIS_LOW = _symmetric(1.1150870525, 0.5912717631, -0.0575435262, -0.0912717631)
ANALYSIS = (ANALYSIS_LOW, -SYNTHESIS_LOW * (-1) ** np.arange(7))
SYNTHESIS = (SYNTHESIS_LOW, ANALYSIS_LOW * (-1) ** np.arange(9))
DETAIL_PHASES = ((0, 1), (1, 0), (1, 1))


def reduce(image: Array) -> Array:
    """The approximation, on the even rows and columns."""
    return decimate(image, (ANALYSIS_LOW, ANALYSIS_LOW))


def expand(approximation: Array, shape: tuple[int, ...]) -> Array:
    """The image of `shape` that has this approximation and no detail."""
    return interpolate(approximation, (SYNTHESIS_LOW, SYNTHESIS_LOW), shape)


def details(image: Array) -> list[Array]:
    """What the approximation leaves out: change along the rows, down the columns, and both."""
    return [decimate(image, (ANALYSIS[down], ANALYSIS[across]), (down, across)) for down, across in DETAIL_PHASES]


def rebuild(approximation: Array, bands: list[Array], shape: tuple[int, ...]) -> Array:
    """The inverse of `reduce` and `details`."""
    image = expand(approximation, shape)
    for band, (down, across) in zip(bands, DETAIL_PHASES, strict=True):
        image += interpolate(band, (SYNTHESIS[down], SYNTHESIS[across]), shape, (down, across))
    return image
