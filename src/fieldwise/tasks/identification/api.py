"""Noise identification."""

from dataclasses import dataclass
from typing import Any

from fieldwise.core.header import Header
from fieldwise.engine.survey import survey
from fieldwise.io.readers.opening import open_scene
from fieldwise.noise.description import Noise


def estimate_noise(
    image: Any, *, noise: Noise | None = None, nodata: float | None = None, variable: str | None = None
) -> Noise:
    """Identify the kind, level and correlation of an image's noise, band by band.

    The kind follows from how the variance of flat blocks grows with their mean, and from their skew. The level and
    correlation come from fitting a noise spectrum plus a scene term to the flattest blocks.

    `image` is `(row, col)` or `(band, row, col)`: a numpy, masked or xarray array, a path, or a list of paths that
    are bands of one scene. Fields set in `noise` are kept, and the rest estimated. `nodata` replaces the input's own
    value for missing pixels and the customary ones, and `variable` chooses one from a NetCDF file.

    >>> found = estimate_noise(np.random.default_rng(0).gamma(4, 0.01, (256, 256)))
    >>> found.kind, found.units, round(found.looks)
    ('speckle', 'intensity', 4)
    """
    return describe(image, noise=noise, nodata=nodata, variable=variable).noise


@dataclass(frozen=True)
class Description:
    shape: tuple[int, int, int]
    header: Header
    noise: Noise


def describe(
    image: Any, *, noise: Noise | None = None, nodata: float | None = None, variable: str | None = None
) -> Description:
    """`estimate_noise`, with the scene's shape and header."""
    with open_scene(image, nodata, variable) as scene:
        return Description(scene.shape, scene.header, survey(scene, noise).reported)
