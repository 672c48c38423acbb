"""The lighting task."""

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import is_date
from fieldwise.core.types import Array
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import MIN_WINDOWS, draw_sample
from fieldwise.engine.task import Task
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.times.calendar import calendar
from fieldwise.io.types import Image
from fieldwise.tasks.lighting.light import Light, with_one_brightness
from fieldwise.tasks.lighting.result import lighting_outputs


class LightingTask(Task[Light]):
    def __init__(self, run: Runner, image: Image, series: bool) -> None:
        self.scene = scene = run.open(image, series=series, frames="together")
        self.source = without_untagged_fill(scene, draw_sample(scene, MIN_WINDOWS))
        self.outputs = lighting_outputs(scene.shape, scene.header, scene.dtype)
        self._frames, self._bands = _layers(scene, series)
        if series and (not self._frames.any() or ("red" in scene.header.band_colours and not scene.header.parts)):
            raise InputError(
                "A series needs several frames, and this is one: name all its files, as frames/*.tif does."
            )

    def fit(self) -> Light:
        light = Light.fit(self.source, self._frames)
        return with_one_brightness([light], self._bands)[0] if self._frames.any() else light


def _layers(scene: Scene, series: bool) -> tuple[Array, Array]:
    """The frame and the band of each layer."""
    header, layers = scene.header, np.arange(scene.shape[0])
    if header.frame_axes:
        places = np.indices([len(axis.values) for axis in header.axes]).reshape(len(header.axes), -1)
        framed = np.array([axis in header.frame_axes for axis in header.axes])[:, None]
        frames, bands = (np.unique(places * kept, axis=1, return_inverse=True)[1].ravel() for kept in (framed, ~framed))
        return frames, bands
    if series or any(is_date(axis.values[0]) or axis.name == "time" for axis in header.axes):
        found = calendar(header, None)
        return found.frames, found.bands
    return 0 * layers, layers
