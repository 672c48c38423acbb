"""Finding objects, into memory or from file to file."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.protocols import Progress
from fieldwise.core.types import PathLike
from fieldwise.core.window import tile_side
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import survey
from fieldwise.io.readers.opening import Scene, open_scene
from fieldwise.noise.description import Noise
from fieldwise.tasks.objects.result import Catalogue, Criterion, Objects, Ranges
from fieldwise.tasks.objects.search import Search, Wanted

# The clutter is measured throughout the scene, so a small sample is enough for the noise.
NOISE_WINDOWS = 16


def find_objects(
    image: Any,
    criterion: Criterion = "auto",
    *,
    select: Ranges | None = None,
    dark: bool | None = None,
    largest: int | None = None,
    specks: bool = False,
    band: int | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Objects:
    """Find ships, nuclei or other compact objects on an uneven background, each at its own threshold.

    The pieces of the image at all thresholds make a tree. A node's merit is its edge step x area^0.7 x likeness to an
    ellipse, and the disjoint nodes of greatest total merit are objects if they stand out from their surroundings.
    `criterion` then moves each to the threshold of greatest "area", of least perimeter^2 / area ("compactness"), or of
    greatest main axis^2 / area ("elongation"), as in the multi-threshold selection of Volkov and Bogachev.

    `select` keeps objects by any column of the table, as in `{"length": (10, None)}`. Whether they are `dark`, and how
    many pixels across the `largest` may be, are identified unless given. `specks` keeps those that are both much
    smaller and fainter than the typical one. Bands are averaged, unless `band` chooses one, counting from 0. The
    other arguments are as for `denoise`.

    >>> import numpy as np
    >>> sea = np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> sea[30:36, 40:60] *= 8
    >>> ships = find_objects(sea)
    >>> len(ships), round(ships.table["angle"][0], -1).item(), round(ships.table["contrast"][0])
    (1, 90.0, 9)
    """
    wanted, engine = Wanted(criterion, select or {}, dark, largest, specks, band), Engine(tile, jobs, scheduler)
    with open_scene(image, nodata, variable) as scene:
        search = Search.fit(survey(scene, noise, NOISE_WINDOWS), wanted, engine)
        catalogue = Catalogue.joined([strip for strip, _ in search.strips()])
        labels = scene.map_like_input(_labels(catalogue, scene), "object")
        preview = running.preview(search.found.source)
        preview = replace(preview, rasters=(preview.rasters[0][search.reader.bands],))
        noise, close_up = search.found.reported, search.close_up(catalogue)
        return Objects(labels, search.dark, noise, catalogue, scene.header, preview, close_up)


def _labels(catalogue: Catalogue, scene: Scene) -> Any:
    if scene.lazy is None:
        return catalogue.painted(0, 0, *scene.shape[1:])
    from fieldwise.core.chunks import drawn

    return drawn(lambda window: catalogue.painted(*window.box), scene.shape[1:], tile_side(scene.shape), np.int32)


@dataclass(frozen=True)
class ObjectCount:
    """What `find_objects_file` wrote."""

    objects: int
    dark: bool
    noise: Noise


def find_objects_file(
    image: Any,
    output: PathLike,
    criterion: Criterion = "auto",
    *,
    select: Ranges | None = None,
    dark: bool | None = None,
    largest: int | None = None,
    specks: bool = False,
    band: int | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> ObjectCount:
    """`find_objects` tile by tile into a file, as `Objects.save` writes it, holding one row of tiles' objects."""
    from fieldwise.tasks.objects.outputs import object_writer  # GDAL is slow to import, and arrays do without

    wanted = Wanted(criterion, select or {}, dark, largest, specks, band)
    engine, count = Engine(tile, jobs, scheduler, progress), 0
    with (
        open_scene(image, nodata, variable) as scene,
        object_writer(output, scene.header, scene.shape[1:], cog=cog, overwrite=overwrite) as write,
    ):
        found = survey(scene, noise, NOISE_WINDOWS)
        if identified:
            identified(found.reported)
        search = Search.fit(found, wanted, engine)
        with closing(search.strips()) as strips:
            for strip, settled in strips:
                write(strip, settled)
                count += len(strip)
    return ObjectCount(count, search.dark, found.reported)
