"""Unwrapped phase and terrain height from an interferogram, into memory or from file to file."""

from dataclasses import replace
from typing import Any, Unpack

from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import RunOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.insar.result import Height, Unwrapped, millimetres_per_radian
from fieldwise.tasks.insar.task import (
    HeightFileOptions,
    HeightOptions,
    HeightTask,
    SurfaceTask,
    UnwrapFileOptions,
    UnwrapTask,
)


@with_options
def unwrap(
    interferogram: Image,
    coherence: Image | float | None = None,
    *,
    wavelength: float | None = None,
    **options: Unpack[RunOptions],
) -> Unwrapped:
    """Filter and unwrap an interferogram, with error bars, and say which ground can be trusted.

    The filter follows the fringes, and chooses its width by leave-one-out prediction. Ground is trusted where a random
    half of the pixels predicts the other half. Whole cycles are settled by minimum-cost flow, and a membrane fills
    the decorrelated ground.

    Parameters
    ----------
    interferogram : array, DataArray or path
        Complex, in which zero is missing, or wrapped phase in radians. For NetCDF or Zarr inputs, `variable` names one
        for each, as in "phase,coherence".
    coherence : array, DataArray or path, optional
        From 0 to 1. It only weighs neighbours against each other: what can be trusted is estimated from the phase.
    wavelength : float, optional
        In metres. The result then also has `.displacement`, in millimetres.
    **options

    Returns
    -------
    Unwrapped
        That of chunked input is lazy, in one chunk, since whole cycles depend on the whole scene.

    References
    ----------
    .. [1] Costantini (1998), "A novel phase unwrapping method based on network programming", IEEE Transactions on
       Geoscience and Remote Sensing 36(3), 813-821. doi:10.1109/36.673674

    Examples
    --------
    >>> import numpy as np
    >>> bowl = 20 * np.exp(-np.hypot(*np.mgrid[-2:2:96j, -2:2:96j]) ** 2)
    >>> noise = np.random.default_rng(0).normal(0, 0.7, bowl.shape)
    >>> result = unwrap(np.exp(1j * (bowl + noise)))
    >>> bool(np.std(result.image - bowl) < 0.2), int(result.components.max())
    (True, 1)
    """
    if wavelength is not None:
        millimetres_per_radian(wavelength)
    with Runner(options) as run:
        image, std, components, pictures = _in_memory(run, task := UnwrapTask(run, interferogram, coherence, None))
        return Unwrapped(image, std, components, wavelength, task.header, pictures)


@with_options
def unwrap_file(
    interferogram: Image,
    output: PathLike,
    coherence: Image | float | None = None,
    *,
    wavelength: float | None = None,
    std: PathLike | None = None,
    components: PathLike | None = None,
    **options: Unpack[UnwrapFileOptions],
) -> None:
    """Unwrap an interferogram tile by tile into a file, in memory that does not grow with the scene.

    Tiles wait in a temporary file beside `output`, of 20 bytes a pixel.

    Parameters
    ----------
    interferogram : array, DataArray or path
        Complex, in which zero is missing, or wrapped phase in radians. For NetCDF or Zarr inputs, `variable` names one
        for each, as in "phase,coherence".
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    coherence : array, DataArray or path, optional
        From 0 to 1. It only weighs neighbours against each other: what can be trusted is estimated from the phase.
    wavelength : float, optional
        In metres. The output is then millimetres of displacement towards the radar, and not radians.
    std : path, optional
        Where to write the standard deviation of each pixel's error.
    components : path, optional
        Where to write the connected bodies of trusted ground, from 1 for the largest.
    **options

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unwrap_file(np.exp(0.2j * np.indices((64, 64))[0]), f"{folder}/motion.tif", wavelength=0.0555)
    """
    with Runner(options, output=output, std=std, components=components) as run:
        run.write(UnwrapTask(run, interferogram, coherence, wavelength))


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
        task = HeightTask(run, phase, coherence, intensity, height_of_ambiguity)
        image, std, _, pictures = _in_memory(run, task)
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

    Tiles wait in a temporary file beside `output`, of 20 bytes a pixel.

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


def _in_memory(run: Runner, task: SurfaceTask) -> tuple[Any, Any, Any, Preview]:
    (image, std, components), scene = run.arrays(task), task.scene
    pictures = preview(task.source, [image, std])
    return (
        scene.map_like_input(image[0], str(task.header.band_names[0])),
        scene.map_like_input(std[0], "std"),
        scene.labels_like_input(components[0], "components"),
        replace(pictures, rasters=tuple(raster[:1] for raster in pictures.rasters)),
    )
