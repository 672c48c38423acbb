"""The deblurring task: fitted once on a sample, then applied tile by tile."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fieldwise.core.bands import per_band, typical
from fieldwise.core.types import Array
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.level_map import at_windows, joint_level
from fieldwise.noise.models import SpeckleModel, speckle_model
from fieldwise.tasks.deblurring.blur import Blur
from fieldwise.tasks.deblurring.deconvolution import Deconvolution
from fieldwise.tasks.deblurring.flaws import Flaws
from fieldwise.tasks.deblurring.photons import PhotonLevel
from fieldwise.tasks.deblurring.spectra import Spectra
from fieldwise.tasks.denoising.additive import filled_zeros
from fieldwise.tasks.denoising.filters.network_filter import STRONG_COMPONENTS
from fieldwise.transforms.mnf import BandRotation, mix

# The error of a measured kernel's frequency response. Trusting such a kernel fully makes a picture ring.
KERNEL_ERROR = 0.015
# Speckle of more looks is so faint that the exact blur matters more than the exact noise.
MAX_LOOKS = 100
# A band without speckle counts as having this variance, which keeps its filter finite.
MIN_VARIANCE = 1e-12
# Bands are compared at this scale, since a blur leaves little but noise at finer ones.
ROTATION_SCALE = 4


@dataclass(frozen=True, eq=False)
class Deblurrer:
    noise: Noise
    """As identified under the blur."""
    radar: SpeckleModel | None
    photons: PhotonLevel | None
    varied: Array
    """Which bands have any detail. The others come back as they are."""
    centre: Array
    level: CoarseMap
    """The scene is divided by this, which is smooth enough to commute with the blur, so that its noise is even."""
    flaws: tuple[Flaws, ...]
    bands: tuple[Deconvolution, ...]
    rotation: BandRotation | None
    components: tuple[Deconvolution, ...]
    halo: int
    # One pixel of the coarsest grid that any step uses.
    alignment: int = 16

    @classmethod
    def fit(cls, sample: Array, corners: Array, found: Noise, given: Noise, blur: Blur, kernel_error: float) -> Self:
        """`sample` is `(band, window, row, col)`, at `corners`. `found` is identified without regard to the blur."""
        given = given.for_bands(len(sample))
        speckled = found.units and (given.kind == "speckle" or np.median(np.asarray(found.looks)) < MAX_LOOKS)
        radar = speckle_model(found, sample) if speckled else None
        sample = np.stack([_additive(window, found, radar) for window in sample.swapaxes(0, 1)], axis=1)
        photons = PhotonLevel.fit(sample, found) if found.kind == "poisson" else None
        # Speckle is spiky by nature.
        flaws, level = [Flaws() if radar else Flaws.fit(band, blur) for band in sample], joint_level(found)
        local = at_windows(level, corners, sample)
        for band, flaw in zip(sample, flaws, strict=True):
            _drop_spoiled(band, flaw, local)
        centre = typical(sample)
        sample = (sample - centre[..., None]) / local
        if radar:
            given = Noise(sigma=np.sqrt(np.maximum(radar.variance, MIN_VARIANCE)), correlation=found.correlation)
        elif photons and given.gain is not None:
            given = Noise(sigma=np.sqrt(given.gain * photons.mean), correlation=given.correlation)
        spectra = [Spectra.fit(band, blur, kernel_error, given.band(n), found.band(n)) for n, band in enumerate(sample)]
        noise = found if radar else replace(_gaussian(spectra), level=found.level)
        noise = photons.described(noise) if photons else noise
        varied = np.array([band.power > 0 for band in spectra])
        bands = tuple(Deconvolution(blur, *band.standardised()) for band in spectra if band.power > 0)
        centre, rotation, components = centre[varied], None, bands
        if len(bands) > 1:
            standard = sample[varied] / per_band([band.unit for band in bands])[..., None]
            rotation = BandRotation.fit(standard, np.eye(len(bands)), ROTATION_SCALE)
            components = _components(standard, rotation, bands, kernel_error)
        halo = max((component.halo for component in components), default=0)
        # The kernel's error is the same everywhere.
        share = np.mean([band.spectra.variance for band in bands] or 0, dtype=np.float32)
        level = replace(level, values=np.sqrt(1 + share * (np.square(level.values) - 1)))
        flaws, photons = list(compress(flaws, varied)), photons and photons.bands(varied, float(share))
        return cls(noise, radar, photons, varied, centre, level, tuple(flaws), bands, rotation, components, halo)

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The estimate and its standard deviation. The latter is NaN wherever a pixel is left as it was."""
        values = _additive(tile, self.noise, self.radar)[self.varied]
        image, std, known = tile.copy(), np.full_like(tile, np.nan), np.isfinite(values)
        if known.any():
            level = self.level.at(origin, tile.shape[1:])
            unit, centre = per_band([band.unit for band in self.bands]) * level, self.centre
            local = self.photons.at(values, known) if self.photons else None
            noisiness = level[0] if local is None else level[0] * local
            found = [flaws.find(band, noisiness) for flaws, band in zip(self.flaws, values, strict=True)]
            spoiled, lamps = map(np.stack, zip(*found, strict=True))
            sound = known & ~spoiled
            sharp, variance = self._sharpened(np.where(sound, (values - centre) / unit, 0), sound, origin, local)
            sharp, spread = centre + unit * sharp, unit * np.sqrt(variance)
            if lamps.any():
                # What lies behind a lamp is known no better than where the lamp itself is.
                glare = np.where(lamps, np.maximum(values - sharp, 0), 0)
                sharp, spread = sharp + glare, spread + glare
            if self.radar:
                sharp, spread = self.radar.bands(self.varied).invert(sharp, spread)
            largest = np.finfo(tile.dtype).max
            image[self.varied] = np.where(known, np.clip(sharp, -largest, largest), tile[self.varied])
            std[self.varied] = np.where(known, np.minimum(spread, largest), np.nan)
        missing = ~np.isfinite(tile)
        image[missing] = std[missing] = np.nan
        return image, std

    def _sharpened(
        self, bands: Array, known: Array, origin: tuple[int, int], level: Array | None
    ) -> tuple[Array, Array]:
        if self.rotation is None:
            sharp, variance = self.bands[0](bands[0], known[0], origin, level)
            return sharp[None], variance[None]
        anywhere = known.any(axis=0)
        for n in np.flatnonzero((known != anywhere).any(axis=(1, 2))).tolist():
            bands[n] = self.bands[n].completed(bands[n], known[n])
        sharp, variance = np.empty((2, *bands.shape), np.float32)
        for n, (component, image) in enumerate(zip(self.components, mix(self.rotation.forward, bands), strict=True)):
            sharp[n], variance[n] = component(image / component.unit, np.asarray(anywhere), origin, level)
        backward = self.rotation.backward * np.array([component.unit for component in self.components], np.float32)
        return mix(backward, sharp), mix(np.square(backward), variance)


def _additive(bands: Array, noise: Noise, radar: SpeckleModel | None) -> Array:
    """Values in which the noise adds, and NaN for areas filled with zeros, whose edges no blur has softened."""
    bands = np.where(filled_zeros(bands, noise), np.nan, bands)
    if radar is None:
        return bands
    return np.asarray(np.where(radar.intensity(bands) > 0, radar.stabilise(bands), np.nan) - per_band(radar.bias))


def _drop_spoiled(windows: Array, flaws: Flaws, levels: Array) -> None:
    """As one tall image. That finds some false flaws where windows meet, at no cost."""
    level = np.broadcast_to(levels, windows.shape).reshape(-1, windows.shape[-1])
    windows[flaws.find(windows.reshape(level.shape), level)[0].reshape(windows.shape)] = np.nan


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
