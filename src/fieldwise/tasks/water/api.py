"""Open water, into memory or from files to a file."""

from typing import Unpack

from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.water.model import FLOOD, WATER
from fieldwise.tasks.water.result import Water, WaterSummary
from fieldwise.tasks.water.task import WaterFileOptions, WaterOptions, WaterTask


@with_options
def find_water(image: Image, **options: Unpack[WaterOptions]) -> Water:
    """Map open water in calibrated radar backscatter, and tell a flood from permanent water.

    The level of water is known from the calibration, and that of the land is estimated around each pixel. The
    threshold lies half way between them, and water nearby raises it. So a dry scene stays dry, and a sea is all water.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        Sigma0 or gamma0, in any units, as `(row, col)` or `(band, row, col)`: VV, VH or both, or HH and HV.
        A Sentinel-1 GRD product is calibrated and geocoded.
    **options

    Returns
    -------
    Water
        That of chunked input is lazy.

    Examples
    --------
    >>> import numpy as np
    >>> vh = 0.03 * np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> vh[32:96, 32:96] /= 15
    >>> water = find_water(vh)
    >>> bool(water.mask[64, 64]), bool(water.mask[9, 9]), water.polarisation
    (True, False, 'VH')
    """
    with Runner(options) as run:
        labels, probability, packed = run.arrays(task := WaterTask(run, image))
        like, pictures, band = task.scene.map_like_input, preview(task.source, [packed]), task.fitted.now.number
        return Water(
            like(labels[0] >= WATER, "mask"),
            like(probability[0], "probability"),
            like(labels[0] == FLOOD, "flood"),
            task.polarisation,
            task.header,
            Preview((pictures.rasters[0][band : band + 1], pictures.rasters[1]), pictures.step),
        )


@with_options
def find_water_file(
    image: Image, output: PathLike, *, probability: PathLike | None = None, **options: Unpack[WaterFileOptions]
) -> WaterSummary:
    """Map open water tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        Sigma0 or gamma0, in any units, as `(row, col)` or `(band, row, col)`: VV, VH or both, or HH and HV.
        A Sentinel-1 GRD product is calibrated and geocoded.
    output : path
        A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 1 for land, 2 for water, 3 for flood and 0 for missing.
        A vector file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a polygon for each patch of water or flood.
    probability : path, optional
        Where to write the probability of water.
    **options

    Returns
    -------
    WaterSummary

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> sea = np.random.default_rng(0).normal(-27, 2, (64, 64))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(find_water_file(sea, f"{folder}/water.gpkg"))
    In VH, water covers 100.0% of the scene: 4,096 pixels.
    """
    with Runner(options, output=output, probability=probability) as run:
        task = run.write(WaterTask(run, image))
    return WaterSummary(task.counter.areas(), task.polarisation)
