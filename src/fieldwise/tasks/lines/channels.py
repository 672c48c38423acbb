"""An image as a few channels whose noise adds to the scene, and has a known spectrum."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.averages import smooth_known
from fieldwise.core.bands import typical
from fieldwise.core.gaps import fill
from fieldwise.core.quantiles import quantile
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array
from fieldwise.models.spectrum import axis_correlation
from fieldwise.noise.description import CoarseMap, Noise
from fieldwise.noise.level_map import joint_level
from fieldwise.noise.models import NoiseModel, SpeckleModel, noise_model
from fieldwise.transforms.oriented import GRID

# Speckle is averaged this far before its log is taken: the log of a single look has 1.6 times the variance.
MULTILOOK = 0.8
# A principal component with less than this share of the first one's variance is rounding, or fringes of colour.
MIN_VARIANCE = 0.02
# The lag of the steps from which the components are found, in pixels.
LAG = 4
# A sample of more values than this, as of a hyperspectral cube, is thinned for them.
MAX_VALUES = 2**21
# In units of the usual step. Anything beyond it is a fault, whose square would overflow.
LARGEST = 1e6


@dataclass(frozen=True, eq=False)
class Channels:
    """The leading principal components of the stabilised bands. Each rises with their mean."""

    model: NoiseModel
    centre: Array
    mixing: Array
    spectra: Array
    """Each channel's noise variance, shared out over the frequencies of an `Atom`'s transfer function."""
    level: CoarseMap

    @classmethod
    def fit(cls, sample: Array, noise: Noise, most: int) -> Self:
        model = noise_model(noise, sample)
        bands = _stabilised(model, sample)
        if not np.isfinite(bands).all(axis=0).any():
            raise checks.no_valid_pixel()
        stride = 1 + int(np.sqrt(bands.size / MAX_VALUES))
        later, earlier = slice(LAG, None, stride), slice(None, -LAG, stride)
        steps = np.hstack([bands[..., later, later] - bands[..., *at] for at in ((earlier, later), (later, earlier))])
        steps = steps.reshape(len(bands), -1)
        steps = steps[:, np.isfinite(steps).all(axis=0)]
        # So that a few wild values, or a band in other units, do not choose the components.
        sizes = np.array([quantile(abs(row[row != 0]), 0.9) if row.any() else 1 for row in steps])
        steps = np.clip(steps / sizes[:, None], -5, 5)
        variances, axes = (part[..., ::-1][..., :most] for part in np.linalg.eigh(steps @ steps.T))
        axes = (axes * np.where(axes.sum(axis=0) < 0, -1, 1)).T[variances >= MIN_VARIANCE * variances[0]]
        mixing = axes / sizes
        return cls(model, typical(bands), mixing, _spectra(model, mixing), joint_level(noise))

    @property
    def blur(self) -> float:
        """The deviation of the Gaussian by which the channels are smoother than the image."""
        return MULTILOOK if isinstance(self.model, SpeckleModel) else 0

    def __call__(self, tile: Array) -> tuple[Array, Array]:
        """The channels with their gaps filled, and where every band is known."""
        with np.errstate(over="ignore", invalid="ignore"):
            bands = _stabilised(self.model, tile) - self.centre.astype(tile.dtype)
            known = np.isfinite(bands).all(axis=0)
            mixed = np.nan_to_num(np.tensordot(self.mixing.astype(bands.dtype), bands, 1), copy=False)
        channels = np.clip(mixed, -LARGEST, LARGEST).astype(np.float32, copy=False)
        return fill(channels, np.broadcast_to(known, channels.shape)), known


def _stabilised(model: NoiseModel, bands: Array) -> Array:
    known = np.isfinite(bands)
    if not isinstance(model, SpeckleModel):
        return model.stabilise(bands if known.all() else np.where(known, bands, np.nan))
    intensity = np.clip(model.intensity(bands), 0, 1 / model.darkest**2)
    mean = smooth_known(intensity, known, gaussian(MULTILOOK))
    return np.where(known, np.log(np.maximum(mean, np.float32(model.darkest))), np.nan)


def _spectra(model: NoiseModel, mixing: Array) -> Array:
    noise, speckled = model.noise, isinstance(model, SpeckleModel)
    if not noise.noisy.any():
        return np.zeros((len(mixing), GRID, GRID // 2 + 1))
    lags, frequencies = np.fft.fftfreq(GRID, 1 / GRID), 2 * np.pi * np.fft.fftfreq(GRID)
    down, across = (
        np.maximum(np.fft.fft(axis_correlation(rho, falloff, lags)).real, 0)
        * np.exp(-speckled * (MULTILOOK * frequencies) ** 2)
        for rho, falloff in zip(*noise.mean_shape, strict=True)
    )
    power = np.outer(down, across[: GRID // 2 + 1]) / GRID**2
    power[:, 1:-1] *= 2  # These stand for their mirror images too.
    weights = mixing * np.sqrt(1 / np.asarray(noise.looks) if speckled else model.variance)
    shared = np.eye(mixing.shape[1]) if noise.band_correlation is None else noise.band_correlation
    return np.asarray(np.sum(weights @ shared * weights, axis=1).clip(0)[:, None, None] * power)
