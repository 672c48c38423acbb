"""The Wiener filter of one autoregressive field for each component of the bands."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np
from scipy import fft

from fieldwise.core import gaps
from fieldwise.core.bands import stack
from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root, Roots
from fieldwise.models.autoregressive.smoothing import reach
from fieldwise.models.doubly_stochastic.windows import cosine_powers
from fieldwise.models.spectrum import LAGS, Spectrum
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.filters.pyramid_filter import NoiseShape
from fieldwise.transforms.mnf import BandRotation, mix

ROOTS = [Root(rho, m) for m, rho in product((1, 2, 3), (0, 0.3, 0.5, 0.65, 0.75, 0.82, 0.88, 0.92, 0.95, 0.97, 0.985))]
VARIANCES = 2.0 ** np.arange(-12, 24, 0.5)
# A halo holds all but this share of a filter's weight, up to this many pixels.
TAIL, MAX_HALO = 5e-3, 256


@dataclass(frozen=True, eq=False)
class StationaryFilter:
    """Removes stationary noise of unit variance from every band."""

    rotation: BandRotation
    noise_spectrum: Spectrum
    fields: list[tuple[Roots, float]]
    """The roots and variance of each component."""
    means: Array

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        """`sample` is `(band, window, row, col)`, in units of the noise."""
        rotation = BandRotation.fit(sample, np.asarray(noise.band_correlation), 1)
        spectrum = NoiseShape.usual(noise).spectrum()
        means = np.array([band[np.isfinite(band)].mean() if np.isfinite(band).any() else 0 for band in sample])
        centred = (sample - means[:, None, None, None]).astype(np.float32)
        known = np.isfinite(centred)
        filled = np.stack([gaps.fill(centred[:, n], known[:, n]) for n in range(sample.shape[1])], axis=1)
        power = np.square(fft.dctn(mix(rotation.forward, filled), axes=(2, 3), norm="ortho")).mean(axis=1)
        noise_powers = _noise_powers(spectrum, sample.shape[2:])
        fields = [_least_risk(component / max(known.mean(), 0.01), noise_powers) for component in power]
        return cls(rotation, spectrum, fields, means.astype(np.float32)[:, None, None])

    @property
    def halo(self) -> int:
        reaches = (reach(roots, axis, variance, TAIL) for roots, variance in set(self.fields) for axis in (0, 1))
        return min(max(reaches), MAX_HALO)

    def __call__(
        self, bands: Array, known: Array, origin: tuple[int, int], guide: Array | None = None
    ) -> tuple[Array, Array]:
        rows, cols = bands.shape[1:]
        shape = tuple(fft.next_fast_len(side, real=True) for side in (rows, cols))
        noise_powers, removed, variances = _noise_powers(self.noise_spectrum, shape), [], []
        for image, (roots, variance) in zip(mix(self.rotation.forward, bands - self.means), self.fields, strict=True):
            axes = (
                root.spectrum(np.pi * np.arange(n) / n).astype(np.float32) for root, n in zip(roots, shape, strict=True)
            )
            share = noise_powers / (variance * np.outer(*axes) + noise_powers)
            padded = np.pad(image, ((0, shape[0] - rows), (0, shape[1] - cols)), "symmetric")
            removed.append(fft.idctn(share * fft.dctn(padded))[:rows, :cols])
            variances.append(np.mean(noise_powers * (1 - share)))
        variance_of_bands = np.square(self.rotation.backward) @ np.array(variances)
        spread = variance_of_bands[:, None, None].astype(np.float32) * np.ones_like(bands) * gaps.variance_factor(known)
        return mix(self.rotation.backward, stack(removed)), spread


def _noise_powers(noise: Spectrum, shape: tuple[int, ...]) -> Array:
    down, across = (np.cos(np.pi * np.outer(np.arange(n) / n, LAGS)) for n in shape)
    return np.asarray(np.maximum(down @ noise.covariance() @ across.T, noise.power.min()), np.float32)


def _least_risk(power: Array, noise: Array) -> tuple[Roots, float]:
    """The field whose filter has the least estimated error, by Stein's lemma, searched one parameter at a time.

    A real scene is not such a field, so the most likely one would filter it worse.
    """
    down, across = (_axis_powers(side) for side in power.shape)

    def risk(signals: Array) -> Array:
        share = noise / (signals + noise)
        return np.asarray((share * (share * power - 2 * noise)).sum(axis=(1, 2)))

    i = j = ROOTS.index(Root(0.82, 2))
    variance, levels = 1.0, VARIANCES.astype(np.float32)[:, None, None]
    for _ in range(4):
        variance = float(VARIANCES[np.argmin(risk(levels * np.outer(down[i], across[j])))])
        # Variance and root trade against each other, so each root is tried at a few variances.
        for axis in (0, 1):
            shapes = down[:, :, None] * across[j] if axis == 0 else down[i][:, None] * across[:, None]
            risks = np.array([risk(variance * factor * shapes) for factor in (0.5, 1, 2)])
            step, best = np.unravel_index(np.argmin(risks), risks.shape)
            variance *= 2.0 ** (int(step) - 1)
            i, j = (int(best), j) if axis == 0 else (i, int(best))
    return (ROOTS[i], ROOTS[j]), variance


@cache
def _axis_powers(side: int) -> Array:
    return np.array([cosine_powers(root, side) for root in ROOTS], np.float32)
