"""Backscatter from a Sentinel-1 product, into memory or into a file."""

from dataclasses import replace
from typing import Literal, Unpack

import numpy as np

from fieldwise.core.types import PathLike
from fieldwise.engine.options import RunOptions, TerrainOptions, WriteOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.backscatter.task import MIN_POWER, BackscatterTask
from fieldwise.tasks.denoising.result import Restoration

Radiometry = Literal["sigma0", "gamma0"]


class BackscatterOptions(TerrainOptions, RunOptions, total=False):
    pass


class BackscatterFileOptions(BackscatterOptions, WriteOptions, total=False):
    pass


@with_options
def backscatter(
    product: PathLike,
    *,
    radiometry: Radiometry = "sigma0",
    db: bool = False,
    raw: bool = False,
    **options: Unpack[BackscatterOptions],
) -> Restoration:
    """Calibrate, despeckle and geocode a Sentinel-1 GRD product, and take off its thermal noise.

    The speckle is removed in the radar's own geometry, before any resampling. Each pixel of the map is then found in
    the image by the range-Doppler equations, at the height of the DEM or of the product's geolocation grid.

    Parameters
    ----------
    product : path
        The zip, or the `.SAFE` folder. `variable` chooses among its polarisations.
    radiometry : {"sigma0", "gamma0"}, default "sigma0"
        With a DEM, gamma0 is flattened for the terrain, and is missing in layover and shadow.
    db : bool, default False
        Give decibels, of -40 or more. Linear power may be under zero where the ground is darker than the noise.
    raw : bool, default False
        Leave the speckle in. `.std` is then NaN.
    **options

    Returns
    -------
    Restoration
        `(polarisation, row, col)` arrays in UTM, at the product's pixel size. `.save` writes them with their grid.

    Examples
    --------
    >>> result = backscatter("S1A_IW_GRDH.zip", dem="dem.tif", bounds=(12.4, 41.8, 12.6, 42))  # doctest: +SKIP
    >>> result.save("rome.tif")  # doctest: +SKIP
    """
    with Runner(options) as run:
        image, *errors = run.arrays(task := BackscatterTask(run, product, radiometry, db, raw))
        std = errors[0] if errors else np.broadcast_to(np.float32(np.nan), image.shape)
        pictures = preview(task.source, [image, std])
        if db:
            before = speckle.in_units(np.maximum(pictures.rasters[0], MIN_POWER), "db")
            pictures = replace(pictures, rasters=(before, *pictures.rasters[1:]))
        return Restoration(image, std, task.noise, task.header, pictures)


@with_options
def backscatter_file(
    product: PathLike,
    output: PathLike,
    *,
    radiometry: Radiometry = "sigma0",
    db: bool = False,
    raw: bool = False,
    std: PathLike | None = None,
    **options: Unpack[BackscatterFileOptions],
) -> Noise:
    """Write a Sentinel-1 GRD product's backscatter tile by tile, in memory that does not grow with the scene.

    Parameters
    ----------
    product : path
        The zip, or the `.SAFE` folder. `variable` chooses among its polarisations.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    radiometry : {"sigma0", "gamma0"}, default "sigma0"
        With a DEM, gamma0 is flattened for the terrain, and is missing in layover and shadow.
    db : bool, default False
        Give decibels, of -40 or more. Linear power may be under zero where the ground is darker than the noise.
    raw : bool, default False
        Leave the speckle in.
    std : path, optional
        Where to write the standard deviation of each pixel's error.
    **options

    Returns
    -------
    Noise
        The speckle that was identified and removed.

    Examples
    --------
    >>> backscatter_file("S1A_IW_GRDH.zip", "gamma0.tif", dem="dem.tif", radiometry="gamma0")  # doctest: +SKIP
    """
    with Runner(options, output=output, std=std) as run:
        return run.write(BackscatterTask(run, product, radiometry, db, raw)).noise
