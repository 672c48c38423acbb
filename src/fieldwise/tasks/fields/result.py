"""A field's estimate, as a result."""

from typing import Any

from fieldwise.core.preview import Preview
from fieldwise.core.types import Array
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.result import Restoration


def restoration_of(image: Any, values: Array, estimate: Array, std: Array, noise_variance: float) -> Restoration:
    """A model's estimate from the `observed` values of an image. A labelled array keeps its labels."""
    results = [result.astype(values.dtype, copy=False) for result in (estimate, std)]
    preview = Preview(tuple(raster[None] for raster in (values, *results)), 1) if values.ndim == 2 else None
    if hasattr(image, "dims"):
        results = [type(image)(result, image.coords, image.dims, image.name) for result in results]
    return Restoration(results[0], results[1], Noise(sigma=float(noise_variance) ** 0.5), preview=preview)
