"""Finding objects, into memory or from file to file."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fieldwise.core.types import PathLike
from fieldwise.core.window import tile_side
from fieldwise.engine.options import with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.readers.opening import Scene
from fieldwise.io.types import Image
from fieldwise.tasks.objects.catalogue import Catalogue, Criterion
from fieldwise.tasks.objects.result import ObjectCount, Objects
from fieldwise.tasks.objects.task import ObjectFileOptions, ObjectOptions, ObjectTask


@with_options
def find_objects(image: Image, criterion: Criterion = "auto", **options: Unpack[ObjectOptions]) -> Objects:
    """Find ships, nuclei or other compact objects on an uneven background, each at its own threshold.

    The pieces of the image at all thresholds make a max-tree. A node's merit is its edge step x area^0.7 x likeness to
    an ellipse, and the disjoint nodes of greatest total merit are objects if they stand out from their surroundings.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    criterion : {"auto", "area", "compactness", "elongation"}, default "auto"
        Move each object to the threshold of greatest area, of least perimeter^2 / area, or of greatest
        main axis^2 / area, as in the multi-threshold selection of Volkov and Bogachev.
    **options

    Returns
    -------
    Objects

    Examples
    --------
    >>> import numpy as np
    >>> sea = np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> sea[30:36, 40:60] *= 8
    >>> ships = find_objects(sea)
    >>> len(ships), round(ships.table["angle"][0], -1).item(), round(ships.table["contrast"][0])
    (1, 90.0, 9)
    """
    with Runner(options) as run:
        run.run(task := ObjectTask(run, image, criterion), [])
        labels, pictures = (
            task.scene.map_like_input(_labels(task.catalogue, task.scene), "object"),
            preview(task.source.source),
        )
        pictures = replace(pictures, rasters=(pictures.rasters[0][task.source.bands],))
        return Objects(labels, task.dark, task.noises[0], task.catalogue, task.scene.header, pictures, task.close_up())


@with_options
def find_objects_file(
    image: Image, output: PathLike, criterion: Criterion = "auto", **options: Unpack[ObjectFileOptions]
) -> ObjectCount:
    """Find objects tile by tile into a file, holding only those of one row of tiles.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        `(row, col)` or `(band, row, col)`, NaN where missing. Several paths are the bands of one scene.
    output : path
        Polygons (`.gpkg`, `.geojson`, `.fgb`, `.shp`), the table (`.csv`) or labels (`.tif`, `.zarr`, `.nc`).
    criterion : {"auto", "area", "compactness", "elongation"}, default "auto"
        Move each object to the threshold of greatest area, of least perimeter^2 / area, or of greatest
        main axis^2 / area, as in the multi-threshold selection of Volkov and Bogachev.
    **options

    Returns
    -------
    ObjectCount

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> image = np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     find_objects_file(image, f"{folder}/ships.csv").objects
    0
    """
    with Runner(options, output=output) as run:
        task = run.write(ObjectTask(run, image, criterion))
    return ObjectCount(task.count, task.dark, task.noises[0])


def _labels(catalogue: Catalogue, scene: Scene) -> Any:
    if scene.lazy is None:
        return catalogue.painted(0, 0, *scene.shape[1:], scene.header.frame_axes)
    from fieldwise.core.chunks import drawn

    return drawn(lambda window: catalogue.painted(*window.box), scene.shape[1:], tile_side(scene.shape), np.int32)
