"""Time series, into memory or from files to a file."""

from collections.abc import Callable
from typing import Any, Unpack

from fieldwise.core.types import Method, PathLike
from fieldwise.engine.options import ProductFileOptions, ProductOptions, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.series.task import series_task


@with_options
def denoise_series(
    stack: Image, times: Any = None, fill: bool = False, *, method: Method = "auto", **options: Unpack[ProductOptions]
) -> Restoration:
    """Denoise the dates of a series together, and maybe fill its gaps.

    The dates are turned into minimum noise fractions (MNF), and each is filtered, so a change on one date stays
    there. A gap takes its mean under a Gaussian model across dates, given the pixel's other dates, and then follows
    the pixels around it. A date with no data at all is kriged in time. In a gap, `.std` includes the noise of an
    observation. A pixel that no date has seen stays missing.

    Parameters
    ----------
    stack : array, DataArray, path, or list of paths
        `(time, row, col)` or `(time, band, row, col)`: an array, a cube, or a list or a folder of files, whose
        footprints may differ. Sentinel-1 GRD products are calibrated and geocoded.
    times : sequence, path or str, optional
        A date or a number for each frame. They may be uneven, repeated or out of order. Without them, dates come from a
        time coordinate or from the names of the files or bands; without those, frames are taken as evenly spaced.
    fill : bool, default False
        Estimate the pixels that are missing on some dates.
    method : {"auto", "fast", "mixture", "autoregressive", "doubly-stochastic"}, default "auto"
        As in `denoise`.
    **options

    Returns
    -------
    Restoration
        With the dates in the input's order. That of chunked input is lazy.

    Examples
    --------
    >>> import numpy as np
    >>> stack = np.random.default_rng(0).gamma(4, 1 / 4, (6, 96, 96))
    >>> stack[2, :40] = np.nan
    >>> bool(np.abs(denoise_series(stack, fill=True).image - 1).mean() < 0.03)
    True
    """
    with Runner(options) as run:
        return series_task(run, stack, times, fill, method).result(run)


@with_options
def denoise_series_file(
    stack: Image,
    output: PathLike,
    times: Any = None,
    fill: bool = False,
    *,
    method: Method = "auto",
    std: PathLike | None = None,
    dated: Callable[[str], None] | None = None,
    **options: Unpack[ProductFileOptions],
) -> Noise:
    """Denoise a series tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    stack : array, DataArray, path, or list of paths
        `(time, row, col)` or `(time, band, row, col)`: an array, a cube, or a list or a folder of files, whose
        footprints may differ. Sentinel-1 GRD products are calibrated and geocoded.
    output : path
        A `.tif` has a band for each band of each date, named by the date. A `.zarr` or `.nc` has a time coordinate.
    times : sequence, path or str, optional
        A date or a number for each frame. They may be uneven, repeated or out of order. Without them, dates come from a
        time coordinate or from the names of the files or bands; without those, frames are taken as evenly spaced.
    fill : bool, default False
        Estimate the pixels that are missing on some dates.
    method : {"auto", "fast", "mixture", "autoregressive", "doubly-stochastic"}, default "auto"
        As in `denoise`.
    std : path, optional
        Where to write the standard deviation of each pixel's error.
    dated : callable, optional
        Is told, in words, which frames and dates were found.
    **options

    Returns
    -------
    Noise
        What was identified, for each band of each date.

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = [fw.simulate(shape=(64, 64), rng=seed).image for seed in range(3)]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     denoise_series_file(image, f"{folder}/clean.tif").looks.shape
    (3,)
    """
    with Runner(options, output=output, std=std) as run:
        return run.write(series_task(run, stack, times, fill, method, dated)).found.reported
