"""Denoising, into memory or from file to file."""

from typing import Unpack

from fieldwise.core.types import Method, PathLike
from fieldwise.engine.options import FileOptions, Options, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.denoising.task import denoising_task


@with_options
def denoise(image: Image, method: Method = "auto", **options: Unpack[Options]) -> Restoration:
    """Identify an image's noise and remove it, with an error bar for every pixel.

    The noise's variance is stabilised, and the bands are turned into minimum noise fraction (MNF) components. A small
    U-Net, told the noise's correlation and which pixels are missing, then estimates each component and the variance
    of its error. The strongest component guides the others.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    method : {"auto", "fast", "mixture", "autoregressive", "doubly-stochastic"}, default "auto"
        "fast" is a smaller network. "mixture" is a Gaussian mixture prior on patches, applied through a wavelet
        pyramid. "autoregressive" is the Wiener filter of one field with multiple roots, and "doubly-stochastic" lets
        its roots, variance and mean vary from window to window.
    **options

    Returns
    -------
    Restoration
        In the input's units and kind of array. That of chunked input is lazy. Where no noise can be measured, the
        image is unchanged and `std` is NaN.

    References
    ----------
    Zhang, Zuo and Zhang (2018), "FFDNet: toward a fast and flexible solution for CNN-based image denoising", IEEE
    Transactions on Image Processing 27(9).

    Zhao and others (2019), "Ratio-based multitemporal SAR images denoising: RABASAR", IEEE Transactions on Geoscience
    and Remote Sensing 57(6).

    Examples
    --------
    >>> import numpy as np
    >>> truth = np.where(np.arange(128) < 64, 1.0, 4.0) * np.ones((128, 1))
    >>> result = denoise(truth * np.random.default_rng(0).gamma(4, 1 / 4, truth.shape))
    >>> bool(np.median(abs(result.image / truth - 1)) < 0.05)
    True
    """
    with Runner(options) as run:
        return denoising_task(run, image, method).result(run)


@with_options
def denoise_file(
    image: Image,
    output: PathLike,
    method: Method = "auto",
    *,
    std: PathLike | None = None,
    **options: Unpack[FileOptions],
) -> Noise:
    """Denoise an image tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    method : {"auto", "fast", "mixture", "autoregressive", "doubly-stochastic"}, default "auto"
        "fast" is a smaller network. "mixture" is a Gaussian mixture prior on patches, applied through a wavelet
        pyramid. "autoregressive" is the Wiener filter of one field with multiple roots, and "doubly-stochastic" lets
        its roots, variance and mean vary from window to window.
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
    >>> image = fw.simulate(shape=(64, 64)).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     denoise_file(image, f"{folder}/clean.tif").kind
    'speckle'
    """
    with Runner(options, output=output, std=std) as run:
        return run.write(denoising_task(run, image, method)).found.reported
