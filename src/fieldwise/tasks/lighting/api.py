"""Even lighting, into memory or from file to file."""

from typing import Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import RunOptions, WriteOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.lighting.result import Lighting
from fieldwise.tasks.lighting.task import LightingTask


class LightingFileOptions(RunOptions, WriteOptions, total=False):
    pass


@with_options
def correct_lighting(image: Image, *, series: bool = False, **options: Unpack[RunOptions]) -> Lighting:
    """Divide out uneven light, by Retinex: log image = reflectance + smooth light.

    The light is a cubic spline whose smoothness has the greatest evidence. It is fitted by maximum likelihood under the
    reflectance's own distribution, so that it follows the background and not the objects. Bands share one light.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing, with zero for black.
    series : bool, default False
        Whether the first axis, or the list of files, holds frames and not bands. Each frame then has its own light,
        and all are brought to one brightness. A stack that names its time or z axis is a series in any case.
    **options

    Returns
    -------
    Lighting
        That of chunked input is lazy.

    References
    ----------
    Land and McCann (1971), "Lightness and retinex theory".

    Examples
    --------
    >>> import numpy as np
    >>> cells = np.random.default_rng(0).choice([100, 40], (128, 128), p=[0.7, 0.3])
    >>> found = correct_lighting(cells * np.geomspace(0.5, 2, 128))
    >>> found.illumination[64, [0, -1]].round(1).tolist()
    [0.5, 2.0]
    """
    with Runner(options) as run:
        results = run.arrays(task := LightingTask(run, image, series))
        even, illumination = map(task.scene.like_input, results)
        return Lighting(even, illumination, task.scene.header, preview(task.source, results))


@with_options
def correct_lighting_file(
    image: Image,
    output: PathLike,
    *,
    series: bool = False,
    illumination: PathLike | None = None,
    **options: Unpack[LightingFileOptions],
) -> None:
    """Divide out uneven light tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing, with zero for black.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
    series : bool, default False
        Whether the first axis, or the list of files, holds frames and not bands.
    illumination : path, optional
        Where to write the illumination.
    **options

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     correct_lighting_file(fw.simulate(shape=(64, 64)).image, f"{folder}/even.tif")
    """
    with Runner(options, output=output, illumination=illumination) as run:
        run.write(LightingTask(run, image, series))
