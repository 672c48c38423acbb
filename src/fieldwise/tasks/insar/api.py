"""Terrain height from an interferogram, into memory or from file to file."""

from dataclasses import replace
from typing import Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.insar.result import Height
from fieldwise.tasks.insar.task import HeightFileOptions, HeightOptions, HeightTask


@with_options
def estimate_height(
    phase: Image,
    coherence: Image | float,
    intensity: Image | None = None,
    *,
    height_of_ambiguity: float,
    **options: Unpack[HeightOptions],
) -> Height:
    """Terrain height in metres, up to a constant, with error bars: filtered and unwrapped in one estimate.

    The phase is 2 pi h / `height_of_ambiguity`, wrapped, with the noise that its coherence and `looks` imply. The
    mean intensity is a gain times cos^2(`incidence` - arctan(dh/dcol / `spacing`)), under speckle. The result is the
    most probable surface given both, under a Gaussian field whose smoothness and local roughness are fitted to the
    terrain (after Datcu et al. 1999).

    Parameters
    ----------
    phase : array, DataArray or path
        In radians, or the complex interferogram, without the flat-earth fringes. For NetCDF or Zarr inputs, `variable`
        names one for each, as in "phase,coherence".
    coherence : array, DataArray, path or float
        From 0 to 1.
    intensity : array, DataArray or path, optional
        A radar image, whose shading gives slopes. It needs `incidence` and `spacing`.
    height_of_ambiguity : float
        The metres of one fringe; negative if the phase falls as the ground rises.
    **options

    Returns
    -------
    Height
        That of chunked input is lazy, in one chunk, since whole cycles depend on the whole scene.

    Examples
    --------
    >>> import numpy as np
    >>> truth = 60 * np.hypot(*np.mgrid[-2:2:96j, -2:2:96j]) ** 2
    >>> noise = np.random.default_rng(0).normal(0, 0.5, truth.shape)
    >>> wrapped = np.angle(np.exp(1j * (2 * np.pi * truth / 100 + noise)))
    >>> result = estimate_height(wrapped, 0.7, height_of_ambiguity=100)
    >>> bool(np.std(result.image - truth) < 2)
    True
    """
    with Runner(options) as run:
        results = run.arrays(task := HeightTask(run, phase, coherence, intensity, height_of_ambiguity))
        pictures = preview(task.source, results)
        pictures = replace(pictures, rasters=tuple(raster[:1] for raster in pictures.rasters))
        image, std = map(task.scene.map_like_input, (result[0] for result in results), ("height", "std"))
        return Height(image, std, task.noises[0], task.header, pictures)


@with_options
def estimate_height_file(
    phase: Image,
    coherence: Image | float,
    output: PathLike,
    *,
    height_of_ambiguity: float,
    intensity: Image | None = None,
    std: PathLike | None = None,
    **options: Unpack[HeightFileOptions],
) -> Noise:
    """Estimate terrain height tile by tile into a file, in memory that does not grow with the scene.

    Tiles wait in a temporary file beside `output`, of 12 bytes a pixel.

    Parameters
    ----------
    phase : array, DataArray or path
        In radians, or the complex interferogram, without the flat-earth fringes. For NetCDF or Zarr inputs, `variable`
        names one for each, as in "phase,coherence".
    coherence : array, DataArray, path or float
        From 0 to 1.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    height_of_ambiguity : float
        The metres of one fringe; negative if the phase falls as the ground rises.
    intensity : array, DataArray or path, optional
        A radar image, whose shading gives slopes. It needs `incidence` and `spacing`.
    std : path, optional
        Where to write the standard deviation of each pixel's error.
    **options

    Returns
    -------
    Noise
        Its `looks` are those of the interferogram.

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> image = np.angle(np.exp(0.2j * np.indices((64, 64))[0]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     estimate_height_file(image, 0.9, f"{folder}/dem.tif", height_of_ambiguity=50, looks=4).looks
    4.0
    """
    with Runner(options, output=output, std=std) as run:
        return run.write(HeightTask(run, phase, coherence, intensity, height_of_ambiguity)).noises[0]
