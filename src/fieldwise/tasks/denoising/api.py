"""Denoising, into memory or from file to file."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fieldwise.core.protocols import Progress
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Method, PathLike
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.opening import cube_format, open_scene
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.denoiser import Denoiser
from fieldwise.tasks.denoising.result import Restoration


def denoise(
    image: Any,
    method: Method = "auto",
    *,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Restoration:
    """Identify an image's noise and remove it, with an error bar for every pixel.

    The prior is a mixture of Gaussian fields on 8 x 8 patches. For noise covariance N, component k weighs in by its
    likelihood under C_k + N and filters by C_k (C_k + N)^-1. It is applied through a wavelet pyramid, each level
    given the coarser one, to the principal components of the bands.

    `method="fast"` does the same with fewer components and patches. "autoregressive" is the Wiener filter of one
    field with multiple roots, and "doubly-stochastic" lets its roots, variance and mean vary from window to window.

    `image`, `noise`, `nodata` and `variable` are as for `estimate_noise`. Tiles of side `tile` run on `jobs` threads,
    or on the Dask cluster at `scheduler`. The results of chunked input are lazy.

    >>> import numpy as np
    >>> truth = np.where(np.arange(128) < 64, 1.0, 4.0) * np.ones((128, 1))
    >>> result = denoise(truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape))
    >>> bool(np.median(abs(result.image / truth - 1)) < 0.05)
    True
    """
    engine = Engine(tile, jobs, scheduler)
    with open_scene(image, nodata, variable) as scene:
        found = survey(scene, noise)
        return running.restoration(engine, fit_denoiser(found, method), scene, found)


def denoise_file(
    image: Any,
    output: PathLike,
    method: Method = "auto",
    *,
    std: PathLike | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> Noise:
    """`denoise` tile by tile into a file, in memory that does not grow with the scene, and return the noise.

    The ending of `output`, and of `std` for the error bars, picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or
    `.nc`. `cog` makes any `.tif` cloud-optimised. Files appear only when they are complete, and an existing one needs
    `overwrite`. `identified` is told the noise before the work starts, and `progress` the tiles done and their total.
    """

    engine = Engine(tile, jobs, scheduler, progress)
    with open_scene(image, nodata, variable, cube=bool(cube_format(output))) as scene:
        found = survey(scene, noise)
        fit = partial(fit_denoiser, found, method)
        return running.restore_into(
            output, std, engine, fit, found, cog=cog, overwrite=overwrite, identified=identified
        )


def fit_denoiser(found: Survey, method: Method) -> Denoiser:
    with serial_blas():
        return Denoiser.fit(found.sample, found.noise, method)
