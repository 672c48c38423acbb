"""An interferogram with its coherence and intensity, as the bands of one source."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.chunking import chunked_alike
from fieldwise.io.readers.fill_values import without_fill_values
from fieldwise.io.readers.opening import Scene, cube_format, open_scene, paths_of, refuse_other_grids
from fieldwise.io.readers.zero_border import without_zero_border

ROLES = ("The phase", "the coherence", "the intensity")
# The span of a wrapped phase. Nor is a coherence or an intensity ever one of the customary fill values.
RADIANS = np.array([-np.pi, 2 * np.pi])


@dataclass(frozen=True, eq=False)
class Angles:
    """The phase of complex samples. Zero has none, and is how processors mark a missing pixel."""

    angles: Source
    powers: Source

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.angles.shape

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return self.angles.dtype

    @property
    def lazy(self) -> Any:
        return None if self.angles.lazy is None else _where_measured(self.angles.lazy, self.powers.lazy)

    def read(self, window: Window) -> Array:
        return _where_measured(self.angles.read(window), self.powers.read(window))


def _where_measured(angles: Array, powers: Array) -> Array:
    return np.where((powers > 0) & (powers < np.inf), angles, np.nan)


@dataclass(frozen=True)
class Interferogram:
    source: Source
    scene: Scene
    """The phase as it was given."""
    header: Header
    """That of a height map on the same grid."""


@contextmanager
def open_interferogram(
    phase: Any, coherence: Any, intensity: Any, nodata: float | None, variable: str | None
) -> Iterator[Interferogram]:
    """The phase is in radians or complex, and the coherence may be one number for all pixels."""
    names = _variables(variable, phase, coherence, intensity)
    with ExitStack() as stack:
        if not paths_of(coherence) and (np.isscalar(coherence) or getattr(coherence, "ndim", None) == 0):
            with open_scene(phase, nodata, names[0]) as scene:
                coherence = np.broadcast_to(coherence, scene.shape[1:])
        phase, coherence, intensity = images = chunked_alike(phase, coherence, intensity)
        scenes = {
            role: stack.enter_context(open_scene(image, nodata, name))
            for role, image, name in zip(ROLES[: 2 + (intensity is not None)], images, names, strict=False)
        }
        for role, each in scenes.items():
            if each.shape[0] != 1:
                raise InputError(f"{role.capitalize()} has {each.shape[0]} bands: give the one band that holds it.")
        refuse_other_grids(scenes)
        scene, weights, *shading = scenes.values()
        if weights.header.complex:
            raise InputError("The coherence is complex: give the phase first, and then the coherence's modulus.")
        sources: list[Source]
        if scene.header.complex:
            sources = [Angles(stack.enter_context(open_scene(_angles(phase))), scene), weights]
        else:
            # Processors fill what lies beyond the swath with zeros, in both.
            sources = [without_zero_border(Stacked([scene, weights]))]
        files = tuple(name for each in scenes.values() for name in each.header.files)
        header = replace(scene.header.for_result("height"), band_units=("m",), files=files)
        yield Interferogram(without_fill_values(Stacked([*sources, *shading]), RADIANS), scene, header)


def _variables(variable: str | None, *images: Any) -> list[str | None]:
    """The names go, in order, to the images that are NetCDF or Zarr files."""
    cubes = [any(map(cube_format, paths_of(image))) for image in images]
    names = [name.strip() for name in variable.split(",")] if variable else []
    if names and len(names) != sum(cubes):
        raise InputError(
            f"variable names {len(names)}, for {sum(cubes)} NetCDF or Zarr inputs: name one for each, in order, "
            "as in phase,coherence."
        )
    return [names.pop(0) if cube and names else None for cube in cubes]


def _angles(interferogram: Any) -> Any:
    """A scene reads complex samples as intensity, so their phase is opened as a scene of its own."""
    if paths := paths_of(interferogram):
        if cube_format(paths[0]):
            raise InputError(f"{paths[0]} is a complex cube: save its phase, or give it as an xarray DataArray.")
        # A cluster's workers may have started in another folder.
        return f"DERIVED_SUBDATASET:PHASE:{Path(paths[0]).absolute() if Path(paths[0]).exists() else paths[0]}"
    samples = interferogram if hasattr(interferogram, "imag") else np.asanyarray(interferogram)
    return np.arctan2(samples.imag, samples.real)
