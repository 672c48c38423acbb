"""An interferogram with its coherence and intensity, as the bands of one source."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.types import Array
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.io.readers.chunking import chunked_alike
from fieldwise.io.readers.fill_values import without_fill_values
from fieldwise.io.readers.opening import Scene, cube_format, paths_of
from fieldwise.io.readers.zero_border import without_zero_border

ROLES = ("The phase", "the coherence", "the intensity")
# The span of a wrapped phase. Nor is a coherence or an intensity ever one of the customary fill values.
RADIANS = np.array([-np.pi, 2 * np.pi])
# Rounding, and phase stored as integers, take a wrapped phase this far past a whole cycle at most.
MAX_PHASE = 2 * np.pi + 0.1
# Resampling takes a coherence this far outside 0 to 1 at most.
OVERSHOOT = 0.2


@dataclass(frozen=True)
class Interferogram:
    source: Source
    scene: Scene
    """The phase as it was given."""
    header: Header

    def checked_sample(self) -> Array:
        sample = draw_sample(self.source)
        phase, coherence = (band[np.isfinite(band)] for band in sample[:2])
        if np.any(np.abs(phase) > MAX_PHASE):
            raise InputError(
                f"The phase reaches {np.abs(phase).max():.4g}: give wrapped phase in radians, or the complex "
                "interferogram, and set nodata if that value marks missing pixels."
            )
        if np.any(np.abs(coherence - 0.5) > 0.5 + OVERSHOOT):
            raise InputError(
                f"The coherence runs from {coherence.min():.4g} to {coherence.max():.4g}: scale it to run from 0 to 1."
            )
        if not np.any(np.isfinite(sample[0]) & (sample[1] > 0)):
            raise InputError("No pixel has both a phase and a coherence above zero: check the inputs and their nodata.")
        return sample


def open_interferogram(
    run: Runner, phase: Any, coherence: Any, intensity: Any = None, *, with_power: bool = False
) -> Interferogram:
    """The phase is in radians or complex, and the coherence may be one number for all pixels.

    The last band is the intensity or, `with_power`, that of complex samples.
    """
    names = _variables(run.options["variable"], phase, coherence, intensity)
    if not paths_of(coherence) and (np.isscalar(coherence) or getattr(coherence, "ndim", None) == 0):
        coherence = np.broadcast_to(coherence, run.open(phase, variable=names[0], bounds=None).shape[1:])
    given = zip(ROLES[: 2 + (intensity is not None)], chunked_alike(phase, coherence, intensity), names, strict=False)
    scenes = run.open_together(
        {role: (image, {"variable": name, "phase": role == ROLES[0]}) for role, image, name in given}
    )
    for role, each in zip(ROLES, scenes, strict=False):
        if each.shape[0] != 1:
            raise InputError(f"{role.capitalize()} has {each.shape[0]} bands: give the one band that holds it.")
    scene, weights, *shading = scenes
    if weights.header.complex:
        raise InputError("The coherence is complex: give the phase first, and then the coherence's modulus.")
    # Processors fill what lies beyond the swath with zeros, in both.
    pair = Stacked([scene, weights]) if scene.header.complex else without_zero_border(Stacked([scene, weights]))
    if with_power and scene.header.complex:
        shading = [run.open(phase, variable=names[0])]
    files = tuple(name for each in scenes for name in each.header.files)
    header = replace(scene.header, files=files)
    return Interferogram(without_fill_values(Stacked([pair, *shading]), RADIANS), scene, header)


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
