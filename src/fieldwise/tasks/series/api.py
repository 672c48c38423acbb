"""Time series, into memory or from files to a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Progress
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Method, PathLike
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey, survey
from fieldwise.io.readers.folders import is_folder, scenes_in
from fieldwise.io.readers.opening import Scene, open_scene, paths_of
from fieldwise.io.times.calendar import Calendar, calendar
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.series.task import SeriesRestorer, pooled


def denoise_series(
    stack: Any,
    times: Any = None,
    fill: bool = False,
    *,
    method: Method = "auto",
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Restoration:
    """Denoise the dates of a `(time, row, col)` or `(time, band, row, col)` series together, and maybe fill its gaps.

    The dates are turned into principal components, and each is filtered as by `denoise`, so a change on one date stays
    there. A gap takes its mean under a Gaussian model across dates, given the pixel's other dates, and then follows
    the pixels around it. A date with no data at all is kriged in time. In a gap, `.std` includes the noise of an
    observation. A pixel that no date has seen stays missing.

    `stack` may also be a list or a folder of files, whose footprints may differ, or a cube. `times` may be uneven,
    repeated or out of order. Without them, dates come from a time coordinate or from the names of the files or bands;
    without those, frames are taken as evenly spaced. Dates keep the input's order. The rest is as for `denoise`.

    >>> import numpy as np
    >>> stack = np.random.default_rng(0).gamma(4, 1 / 4, (6, 96, 96))
    >>> stack[2, :40] = np.nan
    >>> bool(np.abs(denoise_series(stack, fill=True).image - 1).mean() < 0.03)
    True
    """
    engine = Engine(tile, jobs, scheduler)
    with _surveyed(stack, times, fill, method, noise, nodata, variable) as (scene, _, found, fit):
        return running.restoration(engine, fit(), scene, found)


def denoise_series_file(
    stack: Any,
    output: PathLike,
    times: Any = None,
    fill: bool = False,
    *,
    method: Method = "auto",
    std: PathLike | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    dated: Callable[[str], None] | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> Noise:
    """`denoise_series` tile by tile into a file, as `denoise_file` does.

    A `.tif` has a band for each band of each date, named by the date. A `.zarr` or `.nc` has a time coordinate.
    `dated` is told which frames and dates were found.
    """

    engine = Engine(tile, jobs, scheduler, progress)
    if any(
        Path(path).resolve() == Path(name).resolve().parent
        for path in paths_of(stack)
        for name in (output, std)
        if name
    ):
        raise InputError("The output would lie among the dates, and pass for one: name another folder.")
    with _surveyed(stack, times, fill, method, noise, nodata, variable) as (_, layers, found, fit):
        if dated:
            dated(str(layers))
        return running.restore_into(
            output, std, engine, fit, found, cog=cog, overwrite=overwrite, identified=identified
        )


@contextmanager
def _surveyed(
    stack: Any, times: Any, fill: bool, method: Method, noise: Noise | None, nodata: float | None, variable: str | None
) -> Iterator[tuple[Scene, Calendar, Survey, Callable[[], SeriesRestorer]]]:
    if len(paths := paths_of(stack)) == 1 and is_folder(paths[0]):
        stack = scenes_in(Path(paths[0]))
    with open_scene(stack, nodata, variable, series=True) as scene:
        if scene.shape[0] == 1 and not scene.header.axes:
            raise InputError("A series needs several dates, and this is one image: use denoise.")
        layers = calendar(scene, paths_of(stack), times)
        if not scene.header.axes:
            from fieldwise.io.readers.views import Arranged

            slots, layers = layers.slots, layers.completed()
            scene = Arranged(scene, slots, len(layers.frames))
        scene.header = layers.described(scene.header)
        if isinstance(noise, Noise) and layers.bands.any():
            noise = noise.for_layers(layers.bands)
        found = survey(scene, noise)
        found = replace(found, noise=pooled(found.noise, found.sample, layers.bands))

        def fit() -> SeriesRestorer:
            with serial_blas():
                return SeriesRestorer.fit(found.sample, found.noise, method, layers.days, layers.bands, fill)

        yield scene, layers, found, fit
