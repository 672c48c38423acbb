"""Edges and ridges, into memory or from file to file."""

from typing import Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import FileOptions, Options, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.lines.kinds import EDGES, RIDGES
from fieldwise.tasks.lines.result import Lines, LineSummary
from fieldwise.tasks.lines.task import LineFileTask, LineTask, Polarity


@with_options
def find_edges(image: Image, **options: Unpack[Options]) -> Lines:
    """Find the steps in brightness or colour, with thresholds that follow from the noise.

    The variance-stabilised image is filtered by the first derivatives of elongated Gaussians, at three scales and in
    16 directions. Crests of the summed response are linked into curves, and those that noise could give are dropped.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    **options

    Returns
    -------
    Lines
        Those of chunked input are lazy.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> image[64:] *= 3
    >>> edges = find_edges(image)
    >>> round(np.median(np.nonzero(edges.mask)[0])), int(np.median(edges.direction[edges.mask]).round(-1))
    (63, 90)
    """
    with Runner(options) as run:
        return LineTask(run, image, EDGES).result(run)


@with_options
def find_ridges(image: Image, polarity: Polarity = "auto", **options: Unpack[Options]) -> Lines:
    """Find the centre lines and widths of fibres, vessels, cracks or channels, from 1 to about 10 pixels wide.

    It works as `find_edges` does, with second derivatives. A width is that of the blurred box which best matches the
    profile across the ridge.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    polarity : {"auto", "bright", "dark"}, default "auto"
        Which ridges to find. By default, the kind that stands out more.
    **options

    Returns
    -------
    Lines
        Those of chunked input are lazy.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(10, 1, (128, 128))
    >>> image[:, 60:65] -= 2
    >>> ridges = find_ridges(image)
    >>> ridges.polarity, round(np.median(np.nonzero(ridges.mask)[1])), round(np.nanmedian(ridges.width))
    ('dark', 62, 5)
    """
    with Runner(options) as run:
        return LineTask(run, image, RIDGES, polarity).result(run)


@with_options
def find_edges_file(
    image: Image,
    output: PathLike,
    *,
    strength: PathLike | None = None,
    direction: PathLike | None = None,
    **options: Unpack[FileOptions],
) -> LineSummary:
    """Find edges tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 2 on an edge, 1 elsewhere and 0 for missing. A vector file
        (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a line from each end or junction to the next.
    strength, direction : path, optional
        Where to write these maps.
    **options

    Returns
    -------
    LineSummary

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     find_edges_file(np.random.default_rng(0).normal(size=(64, 64)), f"{folder}/edges.gpkg").pixels
    0
    """
    with Runner(options, output=output, strength=strength, direction=direction) as run:
        return run.write(LineFileTask(run, image, EDGES)).summary


@with_options
def find_ridges_file(
    image: Image,
    output: PathLike,
    polarity: Polarity = "auto",
    *,
    strength: PathLike | None = None,
    direction: PathLike | None = None,
    width: PathLike | None = None,
    **options: Unpack[FileOptions],
) -> LineSummary:
    """Find ridges tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 2 on a ridge, 1 elsewhere and 0 for missing. A vector file
        (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a line from each end or junction to the next.
    polarity : {"auto", "bright", "dark"}, default "auto"
        Which ridges to find. By default, the kind that stands out more.
    strength, direction, width : path, optional
        Where to write these maps.
    **options

    Returns
    -------
    LineSummary

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     find_ridges_file(np.random.default_rng(0).normal(size=(64, 64)), f"{folder}/ridges.tif").pixels
    0
    """
    with Runner(options, output=output, strength=strength, direction=direction, width=width) as run:
        return run.write(LineFileTask(run, image, RIDGES, polarity)).summary
