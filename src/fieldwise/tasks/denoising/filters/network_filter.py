"""The U-Nets, applied to the minimum noise fraction (MNF) components of the bands."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fieldwise.core.bands import per_band, stack
from fieldwise.core.threads import spread
from fieldwise.core.types import Array
from fieldwise.nn.denoising import DenoisingNetwork, Name
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters import similar_patches
from fieldwise.tasks.denoising.filters.lone_pixels import widen_at_lone_pixels
from fieldwise.tasks.denoising.filters.shared_detail import GUIDES, shared_detail
from fieldwise.tasks.denoising.filters.unit_filter import component_correlations, shares
from fieldwise.transforms import wavelet
from fieldwise.transforms.mnf import BandRotation, mix

# Components after this many are nearly all noise, and the smallest network does as well on them.
STRONG_COMPONENTS = 8
# Unless there are two rotations, and for the coarse one of two, bands are compared on means of this many pixels a side.
COARSE_SCALE = 4
# Bands agree differently in coarse detail than in fine, above all where some were resampled. From this many on, they
# are filtered again at half the resolution, in components of their own, and that estimate has this weight.
MIN_TWO_SCALE_BANDS, COARSE_WEIGHT = 4, 0.5
# The noise's correlation is followed this far: to lag 2 at half the resolution, and the wavelet's reach beyond.
LAGS = np.arange(13)
MAX_WHITE_CORRELATION = 0.1
# Speckle that is more correlated than this at lag 2 was enlarged, which only the additive networks have learnt.
MAX_SPECKLE_REACH = 0.55
# An estimate from half the resolution has about this share of the variance that the network states there: its noise is
# a quarter of a pixel's if white, and it misses the finest detail.
HALVED_VARIANCE = 0.7


@dataclass(frozen=True)
class Networks:
    """The design of a `NetworkFilter`."""

    additive: Name
    speckle: Name
    guided: Name | None

    def fit(self, sample: Array, noise: Noise) -> "NetworkFilter":
        two_scales = self.guided and len(sample) >= MIN_TWO_SCALE_BANDS
        rotation = BandRotation.fit(sample, np.asarray(noise.band_correlation), 1 if two_scales else COARSE_SCALE)
        correlations = component_correlations(rotation, noise, LAGS)
        if noise.looks is not None and correlations[..., 2].min() < MAX_SPECKLE_REACH:
            log_std = speckle.log_variance(np.asarray(noise.looks).item()) ** 0.5
            return NetworkFilter(rotation, correlations, self.speckle, None, log_std)
        non_local = bool(self.guided) and len(correlations) > 1 and correlations[..., 1].max() < MAX_WHITE_CORRELATION
        fine = NetworkFilter(rotation, correlations, self.additive, self.guided, non_local=non_local)
        if not two_scales:
            return fine
        std, halved = _halved_noise(correlations)
        means = mix(rotation.forward, sample) / std[..., None]
        turn = BandRotation.fit(means, np.eye(len(std)), COARSE_SCALE)
        coarse = NetworkFilter(turn, np.tensordot(shares(turn.forward), halved, 1), self.additive, self.guided)
        return replace(fine, coarse=(coarse, std))

    def fit_halved(self, sample: Array, noise: Noise) -> "HalvedFilter":
        rotation = BandRotation.fit(sample, np.asarray(noise.band_correlation), COARSE_SCALE)
        std, halved = _halved_noise(component_correlations(rotation, noise, LAGS))
        return HalvedFilter(NetworkFilter(rotation, halved, self.additive, self.guided, strong=len(halved)), std)


@dataclass(frozen=True, eq=False)
class NetworkFilter:
    """Unless a guide is given, the estimate of the strongest component guides the others."""

    rotation: BandRotation
    correlations: Array
    """Those of the noise, as `(component, axis, lag)`."""
    plain: Name
    guided: Name | None
    log_std: float = 0
    strong: int = STRONG_COMPONENTS
    non_local: bool = False
    """Whether to end with a step on groups of similar patches, which needs white noise."""
    coarse: "tuple[NetworkFilter, Array] | None" = None
    """The filter of the components at half the resolution, and the standard deviation of their noise there."""

    @property
    def halo(self) -> int:
        """The networks see further, but with this tiles change a result by under 0.05 dB. A guide doubles the reach."""
        return 32 if len(self.correlations) == 1 else 64

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        components, seen = mix(self.rotation.forward, bands), np.asarray(known.any(axis=0))
        noise, variance = self.filtered(components, seen, origin, guide)
        if len(components) > 1:
            noise -= shared_detail(components[:GUIDES] - noise[:GUIDES], noise)
        if self.non_local and guide is None:
            similar_patches.refine(components, noise, origin)
        if self.coarse:
            coarse, std = self.coarse
            halved = stack([wavelet.reduce(image) for image in components]) / std
            corner, guide = (origin[0] // 2, origin[1] // 2), None if guide is None else wavelet.reduce(guide)
            for fine, other in zip(noise, std * coarse(halved, seen[None, ::2, ::2], corner, guide)[0], strict=True):
                fine += COARSE_WEIGHT * wavelet.expand(other - wavelet.reduce(fine), fine.shape)
        del components
        return mix(self.rotation.backward, noise), mix(np.square(self.rotation.backward), variance)

    def filtered(
        self, components: Array, known: Array, origin: tuple[int, int], guide: Array | None
    ) -> tuple[Array, Array]:
        def denoised(number: int, guide: Array | None) -> tuple[Array, Array]:
            name = self._name(number, has_guide=guide is not None)
            network = DenoisingNetwork(name, tuple(self.correlations[number, :, 1:3].ravel()), self.log_std)
            noise, variance = network(components[number], known, origin, guide if name == self.guided else None)
            widen_at_lone_pixels(components[number] - noise, variance)
            return noise, variance

        results = [denoised(0, None)] if guide is None else []
        if others := range(len(results), len(components)):
            results += spread(partial(denoised, guide=components[0] - results[0][0] if results else guide), others)
        return stack([noise for noise, _ in results]), stack([variance for _, variance in results])

    def _name(self, component: int, has_guide: bool) -> Name:
        if component >= self.strong:
            return "additive-fast"
        return self.guided if has_guide and self.guided else self.plain


@dataclass(frozen=True, eq=False)
class HalvedFilter:
    """The components at half the resolution, for a quarter of the work. Finer detail counts as noise."""

    networks: NetworkFilter
    std: Array
    """That of each component's noise at half the resolution."""
    halo: int = 32

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        rotation, seen = self.networks.rotation, np.asarray(known[:, ::2, ::2].any(axis=0))
        components = mix(rotation.forward, wavelet.reduce(bands)) / self.std
        corner, guide = (origin[0] // 2, origin[1] // 2), None if guide is None else wavelet.reduce(guide)
        noise, variance = self.networks.filtered(components, seen, corner, guide)
        noise = bands - wavelet.expand(mix(rotation.backward, (components - noise) * self.std), bands.shape)
        variance = mix(HALVED_VARIANCE * np.square(rotation.backward), variance)
        return noise, variance.repeat(2, 2).repeat(2, 1)[:, : bands.shape[1], : bands.shape[2]]


def _halved_noise(correlations: Array) -> tuple[Array, Array]:
    """The standard deviation of each component's noise after `wavelet.reduce`, and its correlations up to lag 2."""
    overlap = np.correlate(wavelet.ANALYSIS_LOW, wavelet.ANALYSIS_LOW, "full")
    lags = np.abs(np.add.outer([0, 2, 4], np.arange(len(overlap)) - len(overlap) // 2))
    covariances = correlations[..., lags] @ overlap
    return per_band(np.sqrt(covariances[..., 0].prod(axis=1))).astype(np.float32), covariances / covariances[..., :1]
