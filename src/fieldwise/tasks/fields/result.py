"""A field's estimate, and a simulated scene."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.types import Array, PathLike
from fieldwise.engine.options import SaveOptions, with_options
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.rasters import Raster, copy_rasters
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration


def restoration_of(image: Any, values: Array, estimate: Array, std: Array, noise_variance: float) -> Restoration:
    """A model's estimate from the `observed` values of an image. A labelled array keeps its labels."""
    results = [result.astype(values.dtype, copy=False) for result in (estimate, std)]
    preview = Preview(tuple(raster[None] for raster in (values, *results)), 1) if values.ndim == 2 else None
    if hasattr(image, "dims"):
        results = [type(image)(result, image.coords, image.dims, image.name) for result in results]
    return Restoration(results[0], results[1], Noise(sigma=float(noise_variance) ** 0.5), preview=preview)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated scene.

    Attributes
    ----------
    image, truth : array
        The scene with its noise, and without.
    """

    image: NDArray[np.float32]
    truth: NDArray[np.float32]
    header: Header = field(default_factory=Header, repr=False)

    @with_options
    def save(self, path: PathLike, *, truth: PathLike | None = None, **options: Unpack[SaveOptions]) -> None:
        """Write the noisy scene.

        Parameters
        ----------
        path : path
            Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`.
        truth : path, optional
            Where to write the scene without noise.
        **options
        """
        paths = {"output": path, "truth": truth}
        outputs = [Raster(name, (1, len(self.image), self.image.shape[1]), self.header) for name in paths]
        with open_outputs(outputs, paths, **options) as sinks:
            copy_rasters([self.image, self.truth], sinks)
