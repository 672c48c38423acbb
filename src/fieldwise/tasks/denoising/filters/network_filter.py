"""The U-Nets, applied to the minimum noise fraction (MNF) components of the bands."""

from dataclasses import dataclass

import numpy as np

from fieldwise.core.bands import stack
from fieldwise.core.types import Array
from fieldwise.models.spectrum import axis_correlation
from fieldwise.nn.denoising import DenoisingNetwork, Name
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters.shared_detail import GUIDES, shared_detail
from fieldwise.tasks.denoising.filters.unit_filter import component_shares
from fieldwise.transforms.mnf import BandRotation, mix

# Components after this many are nearly all noise, and the smallest network does as well on them.
STRONG_COMPONENTS = 8
# Bands are compared on means of this many pixels a side.
ROTATION_SCALE = 2
LAGS = np.array([1, 2])


@dataclass(frozen=True)
class Networks:
    """The design of a `NetworkFilter`."""

    additive: Name
    speckle: Name
    guided: Name | None

    def fit(self, sample: Array, noise: Noise) -> "NetworkFilter":
        rotation = BandRotation.fit(sample, np.asarray(noise.band_correlation), ROTATION_SCALE)
        rho, falloff = (np.asarray(values)[..., None] for values in (noise.correlation, noise.falloff))
        correlations = component_shares(rotation) @ axis_correlation(rho, falloff, LAGS).reshape(len(sample), 4)
        if noise.looks is None:
            return NetworkFilter(rotation, correlations, self.additive, self.guided)
        log_std = speckle.log_variance(np.asarray(noise.looks).item()) ** 0.5
        return NetworkFilter(rotation, correlations, self.speckle, self.guided, log_std)


@dataclass(frozen=True, eq=False)
class NetworkFilter:
    """Unless a guide is given, the estimate of the strongest component guides the others."""

    rotation: BandRotation
    correlations: Array
    plain: Name
    guided: Name | None
    log_std: float = 0
    # The networks see further, but with this halo tiles change a result by under 0.02 dB.
    halo: int = 64

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        components, seen = mix(self.rotation.forward, bands), np.asarray(known.any(axis=0))
        noises, variances = [], []
        for number, image in enumerate(components):
            name = self._name(number, has_guide=guide is not None)
            network = DenoisingNetwork(name, tuple(self.correlations[number]), self.log_std)
            noise, variance = network(image, seen, origin, guide if name == self.guided else None)
            noises.append(noise)
            variances.append(variance)
            if guide is None and len(components) > 1:
                guide = image - noise
        noise, variance = stack(noises), stack(variances)
        del noises, variances
        if len(components) > 1:
            noise -= shared_detail(components[:GUIDES] - noise[:GUIDES], noise)
        return mix(self.rotation.backward, noise), mix(np.square(self.rotation.backward), variance)

    def _name(self, component: int, has_guide: bool) -> Name:
        if component >= STRONG_COMPONENTS:
            return "additive-fast"
        return self.guided if has_guide and self.guided else self.plain
