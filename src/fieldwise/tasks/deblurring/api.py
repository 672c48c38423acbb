"""Deblurring, into memory or from file to file."""

from typing import Any, Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import FileOptions, Options, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.deblurring.deblurrer import KERNEL_ERROR
from fieldwise.tasks.deblurring.task import deblurring_task
from fieldwise.tasks.denoising.result import Restoration


@with_options
def deblur(image: Image, kernel: Any, *, kernel_error: float = KERNEL_ERROR, **options: Unpack[Options]) -> Restoration:
    """Undo a known blur in unknown noise, with an error bar for every pixel.

    The image is y = h * x + n. The spectra S of the scene and N of the noise are identified by the Whittle likelihood,
    and give the regularised Wiener filter conj(H) S / (|H|^2 S + N). What lies beyond the borders and under missing
    pixels is solved for. Plug-and-play iterations then alternate that filter with the denoiser, which is told the
    spectrum of the noise that each iteration lets through.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    kernel : array, path, float, or pair of floats
        A convolution kernel with its centre at `shape // 2`, a file that holds one, or a Gaussian's standard deviation
        in pixels: one, or a pair for rows and columns. It is scaled to a sum of 1.
    kernel_error : float, default 0.015
        The error of its frequency response. The default suits a measured kernel, and 0 an exact one.
    **options

    Returns
    -------
    Restoration
        In the input's units and kind of array. That of chunked input is lazy.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> truth = np.kron(np.random.default_rng(0).uniform(0, 100, (8, 8)), np.ones((16, 16)))
    >>> blurred = gaussian_filter(truth, 1.5) + np.random.default_rng(1).normal(0, 0.5, truth.shape)
    >>> bool(np.std(deblur(blurred, 1.5).image - truth) < 0.7 * np.std(blurred - truth))
    True
    """
    with Runner(options) as run:
        return deblurring_task(run, image, kernel, kernel_error).result(run)


@with_options
def deblur_file(
    image: Image,
    output: PathLike,
    kernel: Any,
    *,
    kernel_error: float = KERNEL_ERROR,
    std: PathLike | None = None,
    **options: Unpack[FileOptions],
) -> Noise:
    """Undo a known blur tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    kernel : array, path, float, or pair of floats
        A convolution kernel with its centre at `shape // 2`, a file that holds one, or a Gaussian's standard deviation
        in pixels: one, or a pair for rows and columns. It is scaled to a sum of 1.
    kernel_error : float, default 0.015
        The error of its frequency response. The default suits a measured kernel, and 0 an exact one.
    std : path, optional
        Where to write the standard deviation of each pixel's error.
    **options

    Returns
    -------
    Noise
        What was identified.

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = fw.simulate("autoregressive", (64, 64), sigma=0.1).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     deblur_file(image, f"{folder}/sharp.tif", 1.0, noise=Noise(sigma=0.1)).sigma
    0.1
    """
    with Runner(options, output=output, std=std) as run:
        return run.write(deblurring_task(run, image, kernel, kernel_error)).found.reported
