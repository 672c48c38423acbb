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

    The model is a variance curve, a + b m + c m^2 at the mean m, and a spectrum. Two small networks, trained on
    simulations, score the hypotheses and weigh the image's blocks by how purely they show the noise.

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
