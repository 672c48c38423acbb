"""The patch filter applied through a wavelet pyramid, each level given the estimate of the coarser one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np

from fieldwise.core.bands import stack
from fieldwise.core.separable import smooth
from fieldwise.core.types import Array
from fieldwise.models.spectrum import Spectrum, correlation_kernel, response
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters import similar_patches
from fieldwise.tasks.denoising.filters.shared_detail import GUIDES, shared_detail
from fieldwise.transforms import wavelet
from fieldwise.transforms.mnf import BandRotation, mix

# Only the lower frequencies of a coarse estimate are passed on, since its upper ones ring at edges.
HANDOVER = np.array([0.25, 0.5, 0.25])
# The share of the noise power that is left, as error, in the frequencies passed on.
COARSE_ERROR = 0.1
# Filtering a level smooths those frequencies a second time, so they are drawn this far back to the coarse estimate.
COARSE_TRUST = 0.8
# Components after this many are nearly all noise, and gain nothing from more than the least effort.
STRONG_COMPONENTS = 8
# Components whose noise correlations agree to this share one filter.
CORRELATION_STEP = 0.1
# The mixture's posterior variance knows nothing of a wrong component or of the coarser levels' error.
# With this factor, 95% intervals hold the truth at over 90% of pixels, on edges too.
VARIANCE_CALIBRATION = 1.8

LevelFilter = Callable[[Array, tuple[int, int], bool], list[Array]]
"""From an image and its origin, the noise in it and, if asked, the variance of that estimate's error."""
LevelDesign = Callable[[Spectrum], LevelFilter]
Covariance = Callable[[Array], Array]
"""Maps the correlation that a `Noise` states to the covariance of the quantity that is filtered."""


@dataclass(frozen=True, eq=False)
class PyramidFilter:
    """Removes stationary noise of unit variance from every band. Each level has its own principal components."""

    rotation: BandRotation
    filters: tuple[LevelFilter, ...]
    coarser: "PyramidFilter | None"
    non_local: bool
    # A cell of the coarsest level spans 64 pixels. With this halo, tiles change a result by under 0.02 dB.
    halo: int = 64

    def __call__(self, bands: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The noise in each band, and the variance of its error. `origin` is a whole pixel of the coarsest level."""
        components = mix(self.rotation.forward, bands)
        noise, variance = self._filter(components, origin, with_variance=True)
        if len(components) > 1:
            # Only the strongest are needed from here on, and hundreds of bands make each copy large.
            components = components[: max(GUIDES, similar_patches.COMPONENTS)].copy()
            noise -= shared_detail(components - noise[: len(components)], noise)
            if self.non_local:
                similar_patches.refine(components, noise, origin)
        variance *= VARIANCE_CALIBRATION
        noise = mix(self.rotation.backward, noise)
        return noise, mix(np.square(self.rotation.backward), variance)

    def noise(self, bands: Array, origin: tuple[int, int]) -> Array:
        """The noise alone, for a first pass or a coarser level."""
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

    levels: tuple[LevelDesign, ...]
    """The finest first."""
    weak: LevelDesign
    """For the components after `STRONG_COMPONENTS`."""
    non_local: bool = False
    """Whether several bands in white noise end with a step on groups of similar patches."""

    @property
    def depth(self) -> int:
        return len(self.levels)

    def fit(
        self, sample: Array, rotations: list[BandRotation], noise: Noise, covariance: Covariance | None
    ) -> PyramidFilter:
        falloff = tuple(noise.mean_shape[1].round(2))
        non_local = self.non_local and not np.any(np.asarray(noise.correlation))
        # Hundreds of components share a few filters, though maybe more than the cache across calls holds.
        design, pyramid = cache(_level_filter), None
        for level in reversed(range(self.depth)):
            filters = tuple(
                design(
                    NoiseShape(tuple(correlation), falloff, covariance, level, level + 1 < self.depth),
                    self.levels[level] if component < STRONG_COMPONENTS else self.weak,
                )
                for component, correlation in enumerate(_correlations(rotations[level], np.asarray(noise.correlation)))
            )
            pyramid = PyramidFilter(rotations[level], filters, pyramid, non_local and not level)
        assert pyramid
        return pyramid


def fit_rotations(sample: Array, noise: Noise, levels: int) -> list[BandRotation]:
    """One for each level, since bands agree less in fine detail than in coarse. The sample is in noise units."""
    return [BandRotation.fit(sample, np.asarray(noise.band_correlation), 2**level) for level in range(levels)]


def _hand_over(coarse: Array, shape: tuple[int, ...]) -> Array:
    return wavelet.expand(smooth(coarse, (HANDOVER, HANDOVER)), shape)


def _correlations(rotation: BandRotation, of_bands: Array) -> Array:
    """The spatial correlation of each component's noise, in steps from the bands' mean."""
    shares, usual = np.square(rotation.forward, dtype=float), of_bands.mean(axis=0)
    steps = np.round((shares @ of_bands / shares.sum(axis=1, keepdims=True) - usual) / CORRELATION_STEP)
    return np.asarray(np.clip(usual + CORRELATION_STEP * steps, 0, 0.95).round(3))


@dataclass(frozen=True)
class NoiseShape:
    """The noise that one level meets, in a form that can key a cache."""

    correlation: tuple[float, float]
    falloff: tuple[float, float]
    covariance: Covariance | None
    level: int
    has_coarser: bool

    @classmethod
    def usual(cls, noise: Noise, covariance: Covariance | None = None) -> Self:
        """That of the bands on average, with no pyramid."""
        correlation, falloff = map(tuple, noise.mean_shape)
        return cls(correlation, falloff, covariance, 0, False)

    def spectrum(self) -> Spectrum:
        kernel = correlation_kernel(self.correlation, self.falloff)
        kernel = self.covariance(kernel) if self.covariance else kernel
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
