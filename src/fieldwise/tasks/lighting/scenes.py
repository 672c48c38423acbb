"""Scenes with their light divided out, for other tasks to read."""

from collections.abc import Sequence

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.sample import draw_sample
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.readers.scene import View
from fieldwise.tasks.lighting.light import Light, with_one_brightness


class EvenlyLit(View):
    def __init__(self, scene: Scene, source: Source, light: Light) -> None:
        super().__init__(scene, scene.shape, scene.header)
        self._source, self._light = source, light

    def read(self, window: Window) -> Array:
        return self._light.apply(self._source.read(window), (window.top, window.left))[0]


def evenly_lit(scenes: Sequence[Scene]) -> list[Scene]:
    """And all at one brightness, so that a class looks the same in each."""
    sources, bands = [without_untagged_fill(scene, draw_sample(scene)) for scene in scenes], scenes[0].shape[0]
    lights = [Light.fit(source, np.zeros(bands, int)) for source in sources]
    return list(map(EvenlyLit, scenes, sources, with_one_brightness(lights, np.tile(np.arange(bands), len(scenes)))))
