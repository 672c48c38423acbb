"""Noise identification."""

from collections.abc import Mapping
from typing import Any, Unpack

from fieldwise.core.header import Header
from fieldwise.engine.options import NoiseOptions, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise


@with_options
def estimate_noise(image: Image, **options: Unpack[NoiseOptions]) -> Noise:
    """Identify the kind, level and correlation of an image's noise, band by band.

    The kind follows from how the variance of flat blocks grows with their mean, and from their skew. The level and
    correlation come from fitting a noise spectrum plus a scene term to the flattest blocks.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    **options

    Returns
    -------
    Noise
        Its numbers are floats for one band, and arrays for several.

    Examples
    --------
    >>> import numpy as np
    >>> found = estimate_noise(np.random.default_rng(0).gamma(4, 0.01, (256, 256)))
    >>> found.kind, found.units, round(found.looks)
    ('speckle', 'intensity', 4)
    """
    return describe(image, options)[2]


def describe(image: Image, options: Mapping[str, Any]) -> tuple[tuple[int, int, int], Header, Noise]:
    with Runner(options) as run:
        scene = run.open(image, frames="together")
        return scene.shape, scene.header, run.survey(scene).reported
