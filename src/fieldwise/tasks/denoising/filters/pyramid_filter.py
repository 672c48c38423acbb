"""The patch filter applied through a wavelet pyramid, each level given the estimate of the coarser one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Self

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.bands import stack
from fieldwise.core.separable import smooth
from fieldwise.core.types import Array
from fieldwise.models.spectrum import Spectrum, correlation_kernel, response
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters.shared_detail import GUIDES, shared_detail
from fieldwise.tasks.denoising.filters.unit_filter import component_correlations
from fieldwise.transforms import wavelet
from fieldwise.transforms.mnf import BandRotation, mix

# A fourth level gains nothing.
LEVELS = 3
# Only the lower frequencies of a coarse estimate are passed on, since its upper ones ring at edges.
HANDOVER = np.array([0.25, 0.5, 0.25])
# The share of the noise power that is left, as error, in the frequencies passed on.
COARSE_ERROR = 0.1
# Filtering a level smooths those frequencies a second time, so they are drawn this far back to the coarse estimate.
COARSE_TRUST = 0.8
# Components whose noise correlations agree to this share one filter.
CORRELATION_STEP = 0.1
# The mixture's posterior variance knows nothing of a wrong component or of the coarser levels' error.
# With this factor, 95% intervals hold the truth at over 90% of pixels, on edges too.
VARIANCE_CALIBRATION = 1.8

LevelFilter = Callable[[Array, tuple[int, int], bool], list[Array]]
"""From an image and its origin, the noise in it and, if asked, the variance of that estimate's error."""
LevelDesign = Callable[[Spectrum], LevelFilter]


@dataclass(frozen=True, eq=False)
class PyramidFilter:
    """Removes stationary noise of unit variance from every band. Each level has its own principal components."""

    rotation: BandRotation
    filters: tuple[LevelFilter, ...]
    coarser: "PyramidFilter | None"
    # A cell of the coarsest level spans 64 pixels. With this halo, tiles change a result by under 0.02 dB.
    halo: int = 64

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        """`origin` is a whole pixel of the coarsest level."""
        components = mix(self.rotation.forward, bands)
        noise, variance = self._filter(components, origin, with_variance=True)
        if len(components) > 1:
            noise -= shared_detail(components[:GUIDES] - noise[:GUIDES], noise)
        variance *= VARIANCE_CALIBRATION
        noise = mix(self.rotation.backward, noise)
        return noise, mix(np.square(self.rotation.backward), variance) * gaps.variance_factor(known)

    def noise(self, bands: Array, origin: tuple[int, int]) -> Array:
        """The noise alone, for a coarser level."""
        (noise,) = self._filter(mix(self.rotation.forward, bands), origin, with_variance=False)
        return mix(self.rotation.backward, noise)

    def _filter(self, components: Array, origin: tuple[int, int], with_variance: bool) -> list[Array]:
        if self.coarser is None:
            filtered = [
                patches(image, origin, with_variance) for patches, image in zip(self.filters, components, strict=True)
            ]
            return [stack(planes) for planes in zip(*filtered, strict=True)]
        halved = mix(self.rotation.backward, stack([wavelet.reduce(image) for image in components]))
        coarse_noise = mix(self.rotation.forward, self.coarser.noise(halved, (origin[0] // 2, origin[1] // 2)))
        results = [np.empty_like(components) for _ in range(1 + with_variance)]
        for n, (patches, image, coarse) in enumerate(zip(self.filters, components, coarse_noise, strict=True)):
            slow = _hand_over(coarse, image.shape)
            noise, *variance = patches(image - slow, origin, with_variance)
            noise += slow
            np.add(noise, _hand_over(COARSE_TRUST * (coarse - wavelet.reduce(noise)), image.shape), out=results[0][n])
            if with_variance:
                results[1][n] = variance[0]
        return results


@dataclass(frozen=True)
class Pyramid:
    """The design of a `PyramidFilter`."""

    level: LevelDesign

    def fit(self, sample: Array, noise: Noise) -> PyramidFilter:
        usual = NoiseShape.usual(noise)
        # Hundreds of components share a few filters, though maybe more than the cache across calls holds.
        design, pyramid = cache(_level_filter), None
        for level in reversed(range(LEVELS)):
            # Bands agree less in fine detail than in coarse.
            rotation = BandRotation.fit(sample, np.asarray(noise.band_correlation), 2**level)
            shape = replace(usual, level=level, has_coarser=pyramid is not None)
            correlations = _correlations(rotation, noise)
            filters = tuple(design(replace(shape, correlation=tuple(each)), self.level) for each in correlations)
            pyramid = PyramidFilter(rotation, filters, pyramid)
        assert pyramid
        return pyramid


def _hand_over(coarse: Array, shape: tuple[int, ...]) -> Array:
    return wavelet.expand(smooth(coarse, (HANDOVER, HANDOVER)), shape)


def _correlations(rotation: BandRotation, noise: Noise) -> Array:
    """The spatial correlation of each component's noise, in steps from the bands' mean."""
    usual = noise.mean_shape[0]
    steps = np.round((component_correlations(rotation, noise, np.ones(1))[..., 0] - usual) / CORRELATION_STEP)
    return np.asarray(np.clip(usual + CORRELATION_STEP * steps, 0, 0.95).round(3))


@dataclass(frozen=True)
class NoiseShape:
    """The noise that one level meets, in a form that can key a cache."""

    correlation: tuple[float, float]
    falloff: tuple[float, float]
    looks: float | None
    """If it is the log of speckle, whose correlation is stated for the intensity."""
    level: int
    has_coarser: bool

    @classmethod
    def usual(cls, noise: Noise) -> Self:
        """That of the bands on average, with no pyramid."""
        correlation, falloff = (tuple(pair.round(3)) for pair in noise.mean_shape)
        looks = None if noise.looks is None else float(np.median(noise.looks))
        return cls(correlation, falloff, looks, 0, False)

    def spectrum(self) -> Spectrum:
        kernel = correlation_kernel(self.correlation, self.falloff)
        kernel = speckle.power_covariance(self.looks, 0, kernel) if self.looks else kernel
        spectrum = Spectrum.from_covariance(kernel / kernel[0, 0])
        for _ in range(self.level):
            spectrum = spectrum.decimated(wavelet.ANALYSIS_LOW)
        if not self.has_coarser:
            return spectrum
        handed_over = response(wavelet.ANALYSIS_LOW) * response(wavelet.SYNTHESIS_LOW / 2)
        kept = (1 - handed_over * response(np.insert(HANDOVER, [1, 2], 0))) ** 2
        return spectrum.scaled(kept + COARSE_ERROR * (1 - kept))


@lru_cache(maxsize=12)
def _level_filter(shape: NoiseShape, design: LevelDesign) -> LevelFilter:
    return design(shape.spectrum())
