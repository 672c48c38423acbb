"""Histology in memory, or from file to file."""

from typing import Unpack

import numpy as np

from fieldwise.apps.histology.result import Nuclei, Stains
from fieldwise.apps.histology.task import NucleiFileOptions, NucleiOptions, NucleiTask, StainFileOptions, StainTask
from fieldwise.core.header import Axis
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import tile_side
from fieldwise.engine.options import RunOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.learning.network import Network


@with_options
def find_nuclei(image: Image, network: Network | PathLike | None = None, **options: Unpack[NucleiOptions]) -> Nuclei:
    """Give each nucleus of tissue in haematoxylin and eosin a label of its own, and measure it.

    Untrained, the haematoxylin is separated by colour deconvolution, and its local contrast is thresholded by Otsu's
    method. Clumps are cut by a watershed on distance plus stain.

    Parameters
    ----------
    image : array, DataArray or path
        `(3, row, col)`: red, green and blue, in transmitted light.
    network : Network or path, optional
        From `train_network`, with the classes 1 background, 2 nucleus and, if nuclei were outlined, 3 rim.
    **options

    Returns
    -------
    Nuclei

    Examples
    --------
    >>> rows, cols = np.indices((96, 96))
    >>> pair = (np.hypot(rows - 48, cols - 38) < 11) | (np.hypot(rows - 48, cols - 58) < 11)
    >>> nuclei = find_nuclei(np.where(pair, [[[70]], [[50]], [[130]]], [[[230]], [[170]], [[200]]]).astype(np.uint8))
    >>> len(nuclei), nuclei.table["col"].round(-1).tolist()
    (2, [40.0, 60.0])
    """
    with Runner(options) as run:
        run.run(task := NucleiTask(run, image, network), [])
        scene, found = task.scene, task.catalogue
        if scene.lazy is None:
            labels = found.painted(0, 0, *scene.shape[1:])
        else:
            from fieldwise.core.chunks import drawn

            labels = drawn(lambda window: found.painted(*window.box), scene.shape[1:], tile_side(scene.shape), np.int32)
        return Nuclei(scene.map_like_input(labels, "nucleus"), task.pixel_size, found, task.header, preview(scene))


@with_options
def find_nuclei_file(
    image: Image, output: PathLike, network: Network | PathLike | None = None, **options: Unpack[NucleiFileOptions]
) -> int:
    """Find nuclei tile by tile into a file, holding only those of one row of tiles, as for a whole slide.

    Parameters
    ----------
    image : array, DataArray or path
        `(3, row, col)`: red, green and blue, in transmitted light. Of a pyramid, the finest level is read.
    output : path
        Outlines (`.geojson` for QuPath, `.gpkg`, `.fgb`, `.shp`), the table (`.csv`) or labels (`.tif`, `.zarr`).
    network : Network or path, optional
        From `train_network`, with the classes 1 background, 2 nucleus and, if nuclei were outlined, 3 rim.
    **options

    Returns
    -------
    int
        How many there are.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     find_nuclei_file(np.full((3, 64, 64), 240, np.uint8), f"{folder}/nuclei.csv")
    0
    """
    with Runner(options, output=output) as run:
        return run.write(NucleiTask(run, image, network)).count


@with_options
def separate_stains(image: Image, **options: Unpack[RunOptions]) -> Stains:
    """Find a slide's own haematoxylin and eosin, separate them, and redraw it in a reference slide's colours.

    Parameters
    ----------
    image : array, DataArray or path
        `(3, row, col)`: red, green and blue, in transmitted light.
    **options

    Returns
    -------
    Stains

    References
    ----------
    Macenko and others (2009), "A method for normalizing histology slides for quantitative analysis".

    Examples
    --------
    >>> amounts = np.random.default_rng(0).exponential(0.6, (64, 64, 2)) ** 2
    >>> image = 255 * np.exp(-amounts.clip(0, 2) @ [[0.6, 0.74, 0.3], [0.1, 0.97, 0.2]]).T
    >>> separate_stains(image).vectors.round(1).tolist()
    [[0.6, 0.7, 0.3], [0.1, 1.0, 0.2]]
    """
    with Runner(options) as run:
        normalised, amounts = run.arrays(task := StainTask(run, image))
        scene, axis = task.scene, Axis("stain", ("haematoxylin", "eosin"))
        results = scene.like_input(normalised), scene.map_like_input(amounts, "amount", axis)
        return Stains(*results, task.fitted.vectors, scene.header, preview(scene, [normalised, amounts]))


@with_options
def separate_stains_file(
    image: Image, output: PathLike, *, amounts: PathLike | None = None, **options: Unpack[StainFileOptions]
) -> Array:
    """Normalise a slide's stains tile by tile into a file.

    Parameters
    ----------
    image : array, DataArray or path
        `(3, row, col)`: red, green and blue, in transmitted light.
    output : path
        The image in a reference slide's colours: `.png`, `.tif`, `.ome.tif`, `.zarr` or `.nc`.
    amounts : path, optional
        Where to write the amounts of haematoxylin and eosin.
    **options

    Returns
    -------
    array
        `(2, 3)`: each stain's optical density in red, green and blue, of unit length.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     separate_stains_file(np.full((3, 64, 64), 240, np.uint8), f"{folder}/normalised.png").shape
    (2, 3)
    """
    with Runner(options, output=output, amounts=amounts) as run:
        return run.write(StainTask(run, image)).fitted.vectors
