"""The figures of a mat of fibres, into memory or into a table."""

from contextlib import suppress
from typing import Unpack

from fieldwise.core.errors import InputError
from fieldwise.core.types import PathLike
from fieldwise.engine.options import FileOptions, Options, with_options
from fieldwise.engine.runner import Runner
from fieldwise.engine.survey import Survey
from fieldwise.io.types import Image
from fieldwise.tasks.fibres.result import Fibres, fibre_outputs, write_fibres
from fieldwise.tasks.fibres.task import FibreTask
from fieldwise.tasks.lighting.scenes import evenly_lit
from fieldwise.tasks.lines.task import Polarity


@with_options
def measure_fibres(
    image: Image, polarity: Polarity = "auto", *, pixel_size: float | None = None, **options: Unpack[Options]
) -> Fibres:
    """Measure a mat's fibres, from 4 to about 1,000 pixels wide: diameter, direction, alignment and porosity.

    A diameter is a chord from one edge of a fibre to the parallel edge across it, so no threshold has to part fibres
    that lie over each other. The light is evened first. Pores are the darkest ground, out to half the local
    contrast.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. The bands are averaged.
    polarity : {"auto", "bright", "dark"}, default "auto"
        Of the fibres. By default, the kind whose chords cover more of the image.
    pixel_size : float, optional
        In micrometres, in place of the file's. With neither, lengths are in pixels.
    **options

    Returns
    -------
    Fibres

    Examples
    --------
    >>> import numpy as np
    >>> stripes = np.arange(200) % 40 < 10
    >>> image = np.random.default_rng(0).poisson(np.where(stripes, 60, 10), (200, 200))
    >>> fibres = measure_fibres(image, "bright", pixel_size=0.5)
    >>> round(fibres.diameter), fibres.unit, round(fibres.porosity, 2), round(fibres.alignment, 1)
    (5, 'µm', 0.75, 1.0)
    """
    with Runner(options) as run:
        return FibreTask(_surveyed(run, image), polarity, pixel_size).result(run)


@with_options
def measure_fibres_file(
    image: Image,
    output: PathLike,
    polarity: Polarity = "auto",
    *,
    pixel_size: float | None = None,
    distributions: PathLike | None = None,
    **options: Unpack[FileOptions],
) -> Fibres:
    """Measure a mat's fibres, and write their figures as one row of a CSV file.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. The bands are averaged.
    output : path
        It ends in `.csv`.
    polarity : {"auto", "bright", "dark"}, default "auto"
        Of the fibres. By default, the kind whose chords cover more of the image.
    pixel_size : float, optional
        In micrometres, in place of the file's. With neither, lengths are in pixels.
    distributions : path, optional
        Where to write the histograms of diameter and direction, with a row for each bin.
    **options

    Returns
    -------
    Fibres

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(measure_fibres_file(np.random.default_rng(0).normal(size=(64, 64)), f"{folder}/mat.csv"))
    No fibres were found.
    """
    with Runner(options, output=output, distributions=distributions) as run:
        found = _surveyed(run, image)
        with run.sinks(fibre_outputs(found.header)) as sinks:
            run.announce(task := FibreTask(found, polarity, pixel_size))
            write_fibres(fibres := task.result(run), *sinks)
    return fibres


def _surveyed(run: Runner, image: Image) -> Survey:
    scene = run.open(image)
    with suppress(InputError):  # An image whose zero is not black is taken as it is.
        (scene,) = evenly_lit([scene])
    return run.survey(scene)
