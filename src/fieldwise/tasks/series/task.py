"""The series task."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputError
from fieldwise.core.types import Method
from fieldwise.engine.runner import Runner
from fieldwise.engine.survey import survey
from fieldwise.io.readers.folders import is_folder, scenes_in
from fieldwise.io.readers.opening import paths_of
from fieldwise.io.times.calendar import calendar
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.task import RestorationTask
from fieldwise.tasks.series.restorer import SeriesRestorer, pooled


def series_task(
    run: Runner, stack: Image, times: Any, fill: bool, method: Method, dated: Callable[[str], None] | None = None
) -> RestorationTask:
    if len(paths := paths_of(stack)) == 1 and is_folder(paths[0]):
        if any(Path(path).resolve().parent == Path(paths[0]).resolve() for path in run.paths.values() if path):
            raise InputError("The output would lie among the dates, and pass for one: name another folder.")
        stack = scenes_in(Path(paths[0]))
    scene, noise = run.open(stack, series=True), run.options["noise"]
    if scene.shape[0] == 1 and not scene.header.axes:
        raise InputError("A series needs several dates, and this is one image: use denoise.")
    layers = calendar(scene.header, times)
    if not scene.header.axes:
        from fieldwise.io.readers.views import Arranged

        slots, layers = layers.slots, layers.completed()
        scene = Arranged(scene, slots, len(layers.frames))
    scene.header = layers.described(scene.header)
    if isinstance(noise, Noise) and layers.bands.any():
        noise = noise.for_layers(layers.bands)
    found = survey(scene, noise, series=layers.bands)
    found = replace(found, noise=pooled(found.noise, found.sample, layers.bands))
    if dated:
        dated(str(layers))
    return RestorationTask(
        scene, found, lambda: SeriesRestorer.fit(found.sample, found.noise, method, layers.days, layers.bands, fill)
    )
