"""An interferogram with its coherence and intensity, as the bands of one source."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.io.opening import Scene, open_scene, paths_of, refuse_other_grids
from fieldwise.results import Array, Header
from fieldwise.tiling.protocols import Source
from fieldwise.tiling.stacked import Stacked
from fieldwise.tiling.window import Window


@dataclass(frozen=True, eq=False)
class Angles:
    """The phase of complex samples. Zero has none, and is how processors mark a missing pixel."""

    angles: Source
    powers: Source
    lazy: Any = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.angles.shape

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.angles.dtype

    def read(self, window: Window) -> Array:
        powers = self.powers.read(window)
        return np.where((powers > 0) & (powers < np.inf), self.angles.read(window), np.nan)


@dataclass(frozen=True)
class Interferogram:
    source: Source
    scene: Scene
    """The phase as it was given."""
    header: Header
    """That of a height map on the same grid."""


@contextmanager
def open_interferogram(phase: Any, coherence: Any, intensity: Any, nodata: float | None) -> Iterator[Interferogram]:
    """The phase is in radians or complex, and the coherence may be one number for all pixels."""
    with ExitStack() as stack:
        scene = stack.enter_context(open_scene(phase, nodata))
        if np.isscalar(coherence) and not paths_of(coherence):
            coherence = np.broadcast_to(coherence, scene.shape[1:])
        scenes = {"The phase": scene, "the coherence": stack.enter_context(open_scene(coherence, nodata))}
        if intensity is not None:
            scenes["the intensity"] = stack.enter_context(open_scene(intensity, nodata))
        for name, each in scenes.items():
            if each.shape[0] != 1:
                raise InputError(f"{name.capitalize()} has {each.shape[0]} bands: give the one band that holds it.")
        refuse_other_grids(scenes)
        if scenes["the coherence"].header.complex:
            raise InputError("The coherence is complex: give the phase first, and then the coherence's modulus.")
        sources: list[Source] = list(scenes.values())
        if scene.header.complex:
            sources[0] = Angles(stack.enter_context(open_scene(_angles(phase))), scene)
        files = tuple(name for each in scenes.values() for name in each.header.files)
        header = replace(scene.header.for_result("height"), band_units=("m",), files=files)
        yield Interferogram(Stacked(sources), scene, header)


def _angles(interferogram: Any) -> Any:
    """A scene reads complex samples as intensity, so their phase is opened as a scene of its own."""
    if paths := paths_of(interferogram):
        return f"DERIVED_SUBDATASET:PHASE:{paths[0]}"
    samples = interferogram if hasattr(interferogram, "imag") else np.asanyarray(interferogram)
    return np.arctan2(samples.imag, samples.real)
