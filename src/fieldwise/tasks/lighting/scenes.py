"""Scenes with their light divided out, for other tasks to read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.sample import draw_sample
from fieldwise.io.readers.opening import Scene, without_untagged_fill
from fieldwise.io.readers.scene import View
from fieldwise.tasks.lighting.exposure import contrast, exposures
from fieldwise.tasks.lighting.light import Light


class EvenlyLit(View):
    """Its values are then raised to a power."""

    def __init__(self, scene: Scene, source: Source, light: Light, power: float) -> None:
        super().__init__(scene, scene.shape, scene.header)
        self._source, self._light, self._power = source, light, power

    def read(self, window: Window) -> Array:
        even = self._light.apply(self._source.read(window), (window.top, window.left))[0]
        return np.copysign(np.abs(even) ** self._power, even)


def evenly_lit(scenes: Sequence[Scene], reference: int = 0) -> list[Scene]:
    """And all at the brightness and contrast of one, so that a class looks the same in each."""
    sources, bands = [without_untagged_fill(scene, draw_sample(scene)) for scene in scenes], scenes[0].shape[0]
    lights = [Light.fit(source, np.zeros(bands, int)) for source in sources]
    model = lights[reference]
    powers = [1.0 if light is model else contrast(light.reflectance, model.reflectance) for light in lights]
    logs = [power * light.reflectance for power, light in zip(powers, lights, strict=True)]
    levels = np.transpose([exposures(band) for band in zip(*logs, strict=True)])
    return [
        EvenlyLit(scene, source, replace(light, exposure=(level - levels[reference]) / power), power)
        for scene, source, light, level, power in zip(scenes, sources, lights, levels, powers, strict=True)
    ]
