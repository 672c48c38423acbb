"""Run a fitted task into arrays of the kind that went in, or into files."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Layout, Source, Task
from fieldwise.core.types import PathLike
from fieldwise.engine import previews
from fieldwise.engine.runner import Engine
from fieldwise.engine.survey import Survey
from fieldwise.io.readers.arrays import ArraySink
from fieldwise.io.readers.opening import Scene
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration


def rasters(engine: Engine, task: Task, source: Source, layouts: Sequence[Layout]) -> list[Any]:
    """The task's `(band, row, col)` results: numpy arrays or, for a chunked source, Dask arrays not yet computed."""
    if (chunked := source.lazy) is not None:
        from fieldwise.engine.lazy import lazy_results

        if engine.scheduler:
            raise InputError("Results of chunked input are lazy: leave out scheduler, and compute them in your Client.")
        return lazy_results(task, chunked, engine.side(source.shape, task.halo), layouts)
    sinks = [ArraySink((bands, *source.shape[1:]), np.dtype(dtype)) for bands, dtype in layouts]
    engine.run(task, source, sinks)
    return [sink.values for sink in sinks]


def preview(source: Source, results: Sequence[Any] = ()) -> Preview:
    """The source and these results, thinned. What is lazy stays so, until it is drawn."""
    step, chunked = previews.preview_step(source.shape), source.lazy
    before = previews.read_preview(source, step) if chunked is None else chunked[:, ::step, ::step]
    return Preview((before, *(result[:, ::step, ::step] for result in results)), step)


def restoration(engine: Engine, task: Task, scene: Scene, found: Survey) -> Restoration:
    """Run a task whose results are an image like the scene, and its error bars."""
    results = rasters(engine, task, found.source, [(scene.shape[0], scene.dtype)] * 2)
    image, std = map(scene.like_input, results)
    return Restoration(image, std, found.reported, found.header, preview(found.source, results))


def restore_into(
    output: PathLike,
    std: PathLike | None,
    engine: Engine,
    fit: Callable[[], Task],
    found: Survey,
    *,
    cog: bool,
    overwrite: bool,
    identified: Callable[[Noise], None] | None,
) -> Noise:
    """Likewise into files, which are checked before the task is fitted."""
    from fieldwise.tasks.denoising.outputs import restoration_sinks  # GDAL is slow to import, and arrays do without

    with restoration_sinks(output, std, found.source.shape, found.header, cog=cog, overwrite=overwrite) as sinks:
        if identified:
            identified(found.reported)
        engine.run(fit(), found.source, sinks)
    return found.reported
