"""The series task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core import masks
from fieldwise.core.bands import per_band, typical
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Method
from fieldwise.noise.description import Noise
from fieldwise.noise.models import NoiseModel, SpeckleModel, noise_model
from fieldwise.tasks.series.filling import GapFiller
from fieldwise.tasks.series.footprints import FootprintDenoiser

# With fewer pixels in the sample, a layer's noise is better known from the band's other dates.
MIN_MEASURED = 2000
# Rows of the sample's windows that are denoised for the model of the gaps. More add little to it.
MAX_FILL_ROWS = 1024


@dataclass(frozen=True, eq=False)
class SeriesRestorer:
    """A layer is one band on one date."""

    denoiser: FootprintDenoiser
    model: NoiseModel
    filler: GapFiller | None
    alignment: int = FootprintDenoiser.alignment

    @classmethod
    def fit(cls, sample: Array, noise: Noise, method: Method, days: Array, bands: Array, fill: bool) -> Self:
        if noise.units in ("intensity", "amplitude") and np.any(negative := typical(sample).ravel() < 0):
            raise InputError(f"Layer {np.argmax(negative) + 1} seems to be in dB, and the rest are not: convert it.")
        sample = _within_swaths(sample.reshape(len(sample), -1, sample.shape[-1]), noise).reshape(sample.shape)
        denoiser = FootprintDenoiser.fit(sample, noise, method, np.lexsort((bands, days)))
        model = noise_model(noise, sample)
        if isinstance(model, SpeckleModel):
            # All dates of a band share one scale, so that an empty date can be interpolated.
            seen = np.isfinite(sample).any(axis=(1, 2, 3))
            dates = (model.typical[seen & (bands == band)] for band in bands)
            model = replace(model, typical=np.array([np.median(each) if len(each) else 1 for each in dates]))
        restorer = cls(denoiser, model, None)
        if not fill:
            return restorer
        rows = MAX_FILL_ROWS // sample.shape[1] if noise.noisy.any() else None
        strip = sample[:, :, :rows].reshape(len(sample), -1, sample.shape[-1])
        clean = restorer.model.stabilise(restorer.apply(strip, (0, 0))[0])
        return replace(restorer, filler=GapFiller.fit(clean, days, bands))

    @property
    def halo(self) -> int:
        return max(self.denoiser.halo, self.filler.halo if self.filler else 0)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        image, std = self.denoiser.apply(_within_swaths(tile, self.model.noise), origin)
        missing = np.isnan(image)
        if self.filler and missing.any():
            mean, variance = self.filler(self.model.stabilise(image))
            # The error is that of an observation. The mean of a log-normal intensity lies above its median.
            error = np.where(np.isnan(mean), np.nan, np.sqrt(variance + per_band(self.model.variance)))
            filled = self.model.invert(mean + np.minimum(variance, 1) / 2 if self.model.noise.units else mean, error)
            largest = np.finfo(image.dtype).max
            for result, values in zip((image, std), filled, strict=True):
                np.copyto(result, np.clip(values, -largest, largest), "same_kind", missing)
        return image, std


def pooled(noise: Noise, sample: Array, bands: Array) -> Noise:
    """The noise, with that of each layer that the sample hardly shows taken from the band's other dates."""
    measured = np.isfinite(sample).sum(axis=(1, 2, 3))
    sure = measured >= min(MIN_MEASURED, measured.max() / 2)
    numbers = {name: values.copy() for name, values in noise.numbers.items()}
    for band in np.unique(bands[~sure]):
        measured_dates = sure & (bands == band) if np.any(sure & (bands == band)) else sure
        for values in numbers.values():
            values[~sure & (bands == band)] = np.quantile(values[measured_dates], 0.5, axis=0, method="lower")
    return replace(noise, **numbers)


def _within_swaths(layers: Array, noise: Noise) -> Array:
    if not noise.units or layers.all():
        return layers
    return np.stack([np.where(_outside_swath(layer), np.nan, layer) for layer in layers])


def _outside_swath(layer: Array) -> Array:
    """A date's own border of zeros, with the corners that no square fits in."""
    zero = layer == 0
    solid = masks.solid(zero)
    return zero & masks.dilated(solid, 4 * masks.SOLID_SIDE + 1) if solid.any() else solid
