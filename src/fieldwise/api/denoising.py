"""Denoising, into memory or from file to file."""

from collections.abc import Callable
from typing import Any

from fieldwise.api.noise import Survey, survey
from fieldwise.io.arrays import ArraySink
from fieldwise.io.opening import open_scene, paths_of
from fieldwise.restoration.denoiser import Denoiser
from fieldwise.results import Method, Noise, PathLike, Preview, Restoration
from fieldwise.tiling import engine, previews
from fieldwise.tiling.protocols import Progress


def denoise(
    image: Any,
    method: Method = "auto",
    *,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
) -> Restoration:
    """Identify an image's noise and remove it, with an error bar for every pixel.

    The prior is a mixture of Gaussian fields on 8 x 8 patches. For noise covariance N, component k weighs in by its
    likelihood under C_k + N and filters by C_k (C_k + N)^-1. It is applied through a wavelet pyramid, each level
    given the coarser one, to the principal components of the bands.

    `method="fast"` does the same with fewer components and patches. `image`, `noise`, `nodata` and `variable` are as
    for `estimate_noise`. Tiles of side `tile` run on `jobs` threads.

    >>> import numpy as np
    >>> truth = np.where(np.arange(128) < 64, 1.0, 4.0) * np.ones((128, 1))
    >>> result = denoise(truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape))
    >>> bool(np.median(abs(result.image / truth - 1)) < 0.05)
    True
    """
    engine.check_options(tile, jobs)
    with open_scene(image, nodata, variable) as scene:
        found = survey(scene, noise)
        sinks = [ArraySink(scene.shape, scene.dtype) for _ in range(2)]
        engine.run(fit_denoiser(found, method), found.source, sinks, tile=tile, jobs=jobs)
        estimate, std = (scene.like_input(sink.values) for sink in sinks)
        step = previews.preview_step(scene.shape)
        rasters = previews.read_preview(found.source, step), *(sink.values[:, ::step, ::step] for sink in sinks)
        return Restoration(estimate, std, found.reported, found.header, Preview(rasters, step))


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
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> Noise:
    """`denoise` tile by tile into a file, in memory that does not grow with the scene, and return the noise.

    The ending of `output`, and of `std` for the error bars, picks the format: `.tif`, `.cog.tif` or `.png`. `cog`
    makes any `.tif` cloud-optimised. Files appear only when they are complete, and an existing one needs `overwrite`.
    `identified` is told the noise before the work starts, and `progress` the tiles done and their total.
    """
    from fieldwise.io.saving import refuse_foreign, restoration_sinks  # GDAL is slow to import, and arrays do without

    engine.check_options(tile, jobs)
    if len(paths_of(image)) > 1:
        refuse_foreign(output)
    with open_scene(image, nodata, variable) as scene:
        found = survey(scene, noise)
        with restoration_sinks(output, std, scene.shape, found.header, cog=cog, overwrite=overwrite) as sinks:
            if identified:
                identified(found.reported)
            engine.run(fit_denoiser(found, method), found.source, sinks, tile=tile, jobs=jobs, progress=progress)
    return found.reported


def fit_denoiser(found: Survey, method: Method) -> Denoiser:
    with engine.serial_blas():
        return Denoiser.fit(found.sample, found.noise, method)
