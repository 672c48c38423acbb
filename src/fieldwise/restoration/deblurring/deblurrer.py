"""The deblurring task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.models import speckle
from fieldwise.restoration import gaps
from fieldwise.restoration.additive import per_band, typical
from fieldwise.restoration.band_rotation import BandRotation, mix, stack
from fieldwise.restoration.deblurring.blur import Blur
from fieldwise.restoration.deblurring.deconvolution import Deconvolution
from fieldwise.restoration.deblurring.spectra import Spectra
from fieldwise.restoration.pyramid_filter import STRONG_COMPONENTS
from fieldwise.results import Array, Noise

# The error of a measured kernel's frequency response. Trusting such a kernel fully makes a picture ring.
KERNEL_ERROR = 0.015
# Speckle of more looks is so faint that the exact blur matters more than the exact noise.
MOST_LOOKS = 100
# Bands are compared at this scale, since a blur leaves little but noise at finer ones.
ROTATION_SCALE = 4


@dataclass(frozen=True, eq=False)
class Deblurrer:
    noise: Noise
    """As identified under the blur."""
    varied: Array
    """Which bands have any detail. The others come back as they are."""
    centre: Array
    bands: tuple[Deconvolution, ...]
    rotation: BandRotation | None
    components: tuple[Deconvolution, ...]
    halo: int
    # One pixel of the coarsest grid that any step uses.
    alignment: int = 16

    @classmethod
    def fit(cls, sample: Array, found: Noise, given: Noise, blur: Blur, kernel_error: float) -> Self:
        """`sample` is `(band, window, row, col)`. `found` is identified in full, without regard to the blur."""
        given = given.for_bands(len(sample))
        radar = found.kind == "speckle" and (given.kind == "speckle" or np.median(np.asarray(found.looks)) < MOST_LOOKS)
        sample = np.stack([_additive(window, found if radar else None) for window in sample.swapaxes(0, 1)], axis=1)
        if radar:
            sigma = np.sqrt([speckle.log_variance(min(looks, 1e12)) for looks in np.asarray(found.looks)])
            given = Noise(sigma=sigma, correlation=found.correlation)
        spectra = [Spectra.fit(band, blur, kernel_error, given.band(n), found.band(n)) for n, band in enumerate(sample)]
        noise = found if radar else _gaussian(spectra)
        varied = np.array([band.power > 0 for band in spectra])
        bands = tuple(Deconvolution(blur, *band.standardised()) for band in spectra if band.power > 0)
        centre, rotation, components = typical(sample[varied]), None, bands
        if len(bands) > 1:
            standard = (sample[varied] - centre[..., None]) / per_band([band.unit for band in bands])[..., None]
            rotation = BandRotation.fit(standard, np.eye(len(bands)), ROTATION_SCALE)
            components = _components(standard, rotation, bands, kernel_error)
        halo = max((component.halo for component in components), default=0)
        return cls(noise, varied, centre, bands, rotation, components, halo)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The estimate and its standard deviation, both NaN wherever the tile is not finite."""
        radar = self.noise if self.noise.kind == "speckle" else None
        values = _additive(tile, radar)[self.varied]
        image, std, known = tile.copy(), np.zeros_like(tile), np.isfinite(values)
        if known.any():
            unit, centre = per_band([band.unit for band in self.bands]), self.centre
            sharp, variance = self._sharpened(np.where(known, (values - centre) / unit, 0), known, origin)
            sharp, spread = centre + unit * sharp, unit * np.sqrt(variance)
            if radar and radar.units:
                sharp = np.exp(np.clip(sharp, -700, 700))
                sharp, spread = speckle.from_intensity(sharp, sharp * spread, radar.units)
            largest = np.finfo(tile.dtype).max
            image[self.varied] = np.where(known, np.clip(sharp, -largest, largest), tile[self.varied])
            std[self.varied] = np.where(known, np.minimum(spread, largest), 0)
        missing = ~np.isfinite(tile)
        image[missing] = std[missing] = np.nan
        return image, std

    def _sharpened(self, bands: Array, known: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        if self.rotation is None:
            sharp, variance = self.bands[0](bands[0], known[0], origin)
            return sharp[None], variance[None]
        anywhere = known.any(axis=0)
        for n in np.flatnonzero((known != anywhere).any(axis=(1, 2))).tolist():
            bands[n] = self.bands[n].completed(bands[n], known[n])
        sharp, variance = np.empty((2, *bands.shape), np.float32)
        for n, (component, image) in enumerate(zip(self.components, mix(self.rotation.forward, bands), strict=True)):
            sharp[n], variance[n] = component(image / component.unit, np.asarray(anywhere), origin)
        backward = self.rotation.backward * np.array([component.unit for component in self.components], np.float32)
        return mix(backward, sharp), mix(np.square(backward), variance)


def _additive(bands: Array, radar: Noise | None) -> Array:
    """Values in which the noise adds, and NaN for areas filled with zeros, whose edges no blur has softened."""
    bands = np.where(stack([gaps.solid(band == 0) for band in bands]), np.nan, bands)
    if radar is None:
        return bands
    bias = per_band([speckle.log_mean(min(looks, 1e12)) for looks in np.asarray(radar.looks)])
    if radar.units == "db":
        return np.asarray(bands / speckle.DB_PER_NEPER - bias)
    return np.asarray((2 if radar.units == "amplitude" else 1) * np.log(np.where(bands > 0, bands, np.nan)) - bias)


def _gaussian(spectra: list[Spectra]) -> Noise:
    return Noise(
        sigma=np.sqrt([band.variance for band in spectra]),
        correlation=np.array([band.correlation for band in spectra], float),
        falloff=np.array([band.falloff for band in spectra], float),
    )


def _components(
    sample: Array, rotation: BandRotation, bands: tuple[Deconvolution, ...], kernel_error: float
) -> tuple[Deconvolution, ...]:
    """A design for each strong principal component of a sample in the bands' units, and one for all the rest."""
    blur, noise = bands[0].blur, _gaussian([band.spectra for band in bands])
    shape = Noise(correlation=np.mean(np.asarray(noise.correlation), axis=0), falloff=np.asarray(noise.falloff)[0])
    variances = np.square(rotation.forward) @ np.square(np.asarray(noise.sigma))
    # Where one band has a gap the others still count, or bands with different gaps might leave no sample.
    components = mix(rotation.forward, np.where(np.isnan(sample).all(axis=(2, 3), keepdims=True), 0, sample))
    designs = []
    for windows, variance in zip(components[: STRONG_COMPONENTS + 1], variances, strict=False):
        spectra = Spectra.fit(windows, blur, kernel_error, replace(shape, sigma=variance**0.5), shape)
        designs.append(Deconvolution(blur, *(spectra if spectra.power else bands[0].spectra).standardised()))
    return (*designs, *designs[-1:] * (len(bands) - len(designs)))
