"""Change between two dates, into memory or from files to a file."""

from typing import Unpack

import numpy as np

from fieldwise.core.preview import Preview
from fieldwise.core.types import PathLike
from fieldwise.engine.options import ProductFileOptions, ProductOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.change.result import BRIGHTER, DARKER, Change, ChangeSummary
from fieldwise.tasks.change.task import ChangeTask


@with_options
def detect_change(before: Image, after: Image, **options: Unpack[ProductOptions]) -> Change:
    """Find what changed between two images of one place, and whether it grew darker or brighter.

    Radar is compared by its log-ratio d, and other images by their difference after a gain; an offset common to the
    scene is no change. The distribution of unchanged ground, and the size m of each population apart from it, are
    found in the pair itself. Each pixel then has the log-likelihood ratio m (d - m / 2) / variance for each, and the
    result is the posterior under a Potts prior.

    Parameters
    ----------
    before, after : array, DataArray, path, or list of paths
        The two dates, as `(row, col)` or `(band, row, col)`, with the same bands. Sentinel-1 GRD products are
        calibrated and geocoded.
    **options

    Returns
    -------
    Change
        That of chunked input is lazy.

    Examples
    --------
    >>> import numpy as np
    >>> before, after = np.random.default_rng(0).gamma(4, 1 / 4, (2, 128, 128))
    >>> after[32:96, 32:96] /= 4
    >>> change = detect_change(before, after)
    >>> round(float(change.mask.mean()), 2), int(change.direction[64, 64])
    (0.25, -1)
    """
    with Runner(options) as run:
        labels, probability, signed = run.arrays(task := ChangeTask(run, before, after))
        darker, brighter, like = labels[0] == DARKER, labels[0] == BRIGHTER, task.scene.map_like_input
        pictures = preview(task.source, [signed + 0 * probability])
        (dates, change), bands = pictures.rasters, task.scene.shape[0]
        return Change(
            like(darker | brighter, "mask"),
            like(probability[0], "probability"),
            like(brighter.astype(np.int8) - darker, "direction"),
            task.noises,
            task.header,
            Preview((dates[:bands], dates[bands:], change), pictures.step),
        )


@with_options
def detect_change_file(
    before: Image,
    after: Image,
    output: PathLike,
    *,
    probability: PathLike | None = None,
    **options: Unpack[ProductFileOptions],
) -> ChangeSummary:
    """Map change tile by tile into a file, in memory that does not grow with the scene.

    Parameters
    ----------
    before, after : array, DataArray, path, or list of paths
        The two dates, as `(row, col)` or `(band, row, col)`, with the same bands. Sentinel-1 GRD products are
        calibrated and geocoded.
    output : path
        A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 1 for unchanged, 2 for darker, 3 for brighter and 0 for
        missing. A vector file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a polygon for each changed patch.
    probability : path, optional
        Where to write the probability of change.
    **options

    Returns
    -------
    ChangeSummary

    Examples
    --------
    >>> import tempfile, fieldwise as fw
    >>> image = fw.simulate(shape=(64, 64)).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(detect_change_file(image, image, f"{folder}/change.gpkg").darker)
    0
    """
    with Runner(options, output=output, probability=probability) as run:
        task = run.write(ChangeTask(run, before, after))
    _, unchanged, darker, brighter = task.pixels.tolist()
    return ChangeSummary(unchanged, darker, brighter, task.fitted.least_db, task.noises)
