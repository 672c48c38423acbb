"""From bands to the few channels whose means tell regions apart."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.bands import broadcasting, typical
from fieldwise.core.types import Array
from fieldwise.models.spectrum import LAGS, axis_correlation
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.noise.models import NoiseModel, SpeckleModel, noise_model
from fieldwise.tasks.segmentation.grid.costs import COUNTS, GAMMA, GAUSSIAN
from fieldwise.transforms.mnf import mnf

# Up to this many radar bands keep their own gamma distributions. More, and all other bands, become principal
# components.
MAX_GAMMA_BANDS = 4
MAX_COMPONENTS = 6
# A small scene cannot fix the covariance of more radar layers than this, so they are first reduced by PCA.
MAX_WHITENED_BANDS = 12
# The gamma distribution is applied to this power of intensity. At a power of 1, bright targets claim most of the
# regions.
POWER = 0.6
# Added to intensity, relative to its median: darker ground is the sensor's noise, and holds no regions.
PEDESTAL = 0.02
# Correlation is counted over a region of this side.
REGION_SIDE = 24
# Texture is measured by Haar details of this scale, in this share of places: elsewhere small fields would count.
HAAR_SCALE, FLAT_SHARE = 4, 0.3
# In an optical scene busy places count by this share too, or a town beside smooth forest or water is shattered.
BUSY_SHARE = 0.5
# The texture's covariance is shrunk by this much, so that no faint mix of bands is magnified.
SHRINKAGE = 0.15
# An image with no noise is taken to have this share of its own variance.
MIN_NOISE = 1e-4
# Channels are held within this, so that an untagged fill value cannot swamp the sums.
MAX_CONTRAST = 1e3
# A root suits a scene with under this share of negative pixels, since it takes them all to zero.
MAX_NEGATIVE = 0.01
# Flat ground measures the noise only roughly, so it shows texture only if it varies this many times more.
TEXTURED = 1.5


def pixels_per_sample(noise: Noise) -> Array:
    """For each band, how many times greater the variance of a region's mean is than if the noise were white."""
    rho, falloff = (np.asarray(values)[..., None] for values in (noise.correlation, noise.falloff))
    overlaps = np.maximum(1 - np.abs(LAGS) / REGION_SIDE, 0)
    return np.asarray((axis_correlation(rho, falloff, LAGS) @ overlaps).prod(axis=1))


def in_noise_units(channels: Array, families: Array) -> Array:
    """Channels scaled to noise of about unit variance. Each row of `families` is a distribution and a weight."""
    out = np.empty(channels.shape, np.float32)
    for n, (family, weight) in enumerate(families):
        if family == GAMMA:
            out[n] = np.log(np.maximum(channels[n], 1e-6))
        else:
            out[n] = 2 * np.sqrt(np.abs(channels[n])) if family == COUNTS else channels[n]
        out[n] *= np.sqrt(weight)
    return out


@dataclass(frozen=True, eq=False)
class ChannelTransform:
    model: NoiseModel
    square_root: bool = False
    centre: Array | None = None
    projection: Array | None = None
    """From stabilised bands to Gaussian channels with noise of unit variance. None keeps radar gamma distributed."""

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        transform = cls(noise_model(noise, sample))
        if noise.kind == "speckle" and len(sample) <= MAX_GAMMA_BANDS and noise.noisy.all():
            return transform
        stabilised = transform.stabilised(sample).astype(float)
        variances = transform.model.variance * pixels_per_sample(noise)
        if len(sample) > MAX_WHITENED_BANDS and noise.kind == "speckle":
            basis = _principal_axes(stabilised, variances)
            reduced, variances = np.tensordot(basis, stabilised, 1), np.square(basis) @ variances
            whitening = _principal_whitening(reduced, _flat_covariance(reduced), variances, np.eye(len(basis)))
            return replace(transform, centre=typical(stabilised).ravel(), projection=whitening @ basis)
        texture = _flat_covariance(stabilised)
        # An optical scene's texture outweighs its noise and grows with brightness, which a square root stabilises.
        if (
            noise.kind == "gaussian"
            and np.median(texture.diagonal() - 2 * variances) > 0
            and np.mean(sample < 0) < MAX_NEGATIVE
        ):
            transform = replace(transform, square_root=True)
            stabilised, variances = transform.stabilised(sample), 0 * variances
            texture = _flat_covariance(stabilised, BUSY_SHARE)
        projection = _principal_whitening(stabilised, texture, variances, np.asarray(noise.band_correlation))
        return replace(transform, centre=typical(stabilised).ravel(), projection=projection)

    @property
    def noise(self) -> Noise:
        return self.model.noise

    @property
    def families(self) -> Array:
        """A family and a weight for each channel."""
        if self.projection is not None:
            return np.tile([GAUSSIAN, 1.0], (len(self.projection), 1))
        variances = [POWER**2 * speckle.power_covariance(n, POWER, np.ones(1))[0] for n in np.asarray(self.noise.looks)]
        # Bands that share their speckle share one vote.
        votes = np.abs(np.asarray(self.noise.band_correlation)).sum(axis=1)
        return np.column_stack([np.full(len(votes), GAMMA), 1 / (variances * pixels_per_sample(self.noise) * votes)])

    @property
    def stabilised_noise(self) -> Noise:
        """The noise of the stabilised bands, as if it were Gaussian. Where texture outweighs it, it does not count."""
        return replace(self.model.stabilised_noise, sigma=np.sqrt(self.model.variance) * (not self.square_root))

    @property
    def channel_noise(self) -> Noise:
        """Likewise for their mixtures."""
        assert self.projection is not None
        bands, count = self.stabilised_noise, len(self.projection)
        projection = self.projection * bands.sigma
        covariance = projection @ np.asarray(bands.band_correlation) @ projection.T
        sigma = np.sqrt(covariance.diagonal())
        between = np.clip(covariance / np.maximum(np.outer(sigma, sigma), 1e-300), -1, 1)
        np.fill_diagonal(between, 1)
        correlation, falloff = bands.mean_shape
        level = bands.level and replace(bands.level, values=np.stack([bands.level.values.mean(axis=0)] * count))
        noise = Noise(sigma=sigma, correlation=correlation, falloff=falloff, band_correlation=between, level=level)
        return noise.for_bands(count)

    def channels(self, stabilised: Array) -> Array:
        if self.projection is None:
            return np.exp(POWER * stabilised, dtype=np.float32)
        channels = np.tensordot(self.projection, stabilised - broadcasting(self.centre, stabilised.ndim), 1)
        # BLAS skips a band whose weight is zero, as a constant one's is, and so would lose its gaps.
        channels[:, ~np.isfinite(stabilised).all(axis=0)] = np.nan
        return np.asarray(np.clip(channels, -MAX_CONTRAST, MAX_CONTRAST), np.float32)

    def stabilised(self, bands: Array) -> Array:
        """The bands on a scale on which their noise does not depend on their level."""
        if isinstance(self.model, SpeckleModel):
            return np.asarray(np.log(with_pedestal(self.model.intensity(bands)), dtype=np.float32))
        bands = bands.astype(float)
        return np.sqrt(np.maximum(bands, 0)) if self.square_root else self.model.stabilise(bands)


def with_pedestal(intensity: Array) -> Array:
    """Relative intensity, kept above zero and within range."""
    return np.asarray(np.clip(intensity, 0, MAX_CONTRAST) + PEDESTAL)


def _haar_details(sample: Array) -> tuple[Array, Array]:
    """Orthonormal details at every whole place: the diagonal one `(band, place)`, and the others `(band, 2, place)`."""
    bands, windows, rows, cols = sample.shape
    blocks = sample.reshape(bands, windows, rows // HAAR_SCALE, HAAR_SCALE, cols // HAAR_SCALE, HAAR_SCALE)
    means, halves = HAAR_SCALE / 2 * blocks.mean(axis=(3, 5)), (slice(None, -1), slice(1, None))
    a, b, c, d = (means[..., down, across].reshape(bands, -1) for down in halves for across in halves)
    whole = np.isfinite(a + b + c + d).all(axis=0)
    return (a - b - c + d)[:, whole], np.stack([a + b - c - d, a - b + c - d], axis=1)[..., whole]


def _flat_covariance(sample: Array, busy_share: float = 0) -> Array:
    """The covariance of noise and fine texture together, plus `busy_share` of that over all places."""
    diagonal, others = _haar_details(sample)
    if not diagonal.size:  # The image is too thin, or too full of gaps, for anything but steps between pixels.
        steps = np.hstack([np.diff(sample, axis=axis).reshape(len(sample), -1) for axis in (2, 3)])
        steps = steps[:, np.isfinite(steps).all(axis=0)]
        return np.asarray(steps @ steps.T / (2 * steps.shape[1] + 1e-9))
    energy = np.square(others).sum(axis=1)
    if not energy.any():
        return np.zeros((len(sample),) * 2)
    busy = (energy / (energy.mean(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
    # Constant places count as flat only where they are most of the image, as in a drawing; otherwise they are fill.
    counted = (busy > 0) | (np.mean(busy > 0) < 0.5)
    flat = diagonal[:, counted & (busy <= np.quantile(busy[counted], FLAT_SHARE))]
    return np.asarray(
        flat @ flat.T / flat.shape[1] + flat.any() * busy_share * diagonal @ diagonal.T / diagonal.shape[1]
    )


def _principal_whitening(sample: Array, texture: Array, variances: Array, correlation: Array) -> Array:
    """Whiten by the noise, or by the texture where that is greater, and keep the scene's strongest axes."""
    valid = [band[np.isfinite(band)] for band in sample]
    valid = [band if len(band) else np.zeros(1) for band in valid]
    spread = np.array([np.ptp(np.quantile(band, [0.001, 0.999])) ** 2 / 16 or np.var(band) for band in valid])
    variances = np.maximum(variances, MIN_NOISE * spread * (texture.diagonal() == 0) + 1e-300)
    shared = (1 - SHRINKAGE) * texture * np.any(texture.diagonal() > TEXTURED * variances)
    roots = np.sqrt(np.maximum(variances, texture.diagonal() * shared.any()))
    own = np.sqrt(roots**2 - shared.diagonal())
    covariance = (shared + correlation * own * own[:, None]) / roots / roots[:, None]
    scales = (spread > 0) / roots
    steps = scales[:, None] * _haar_details(sample)[1].reshape(len(sample), -1)
    return np.asarray(mnf(steps @ steps.T, covariance)[:MAX_COMPONENTS] * scales)


def _principal_axes(sample: Array, variances: Array) -> Array:
    """`(axis, band)`: those along which the scene varies most, for its noise."""
    scales = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
    values = np.nan_to_num(sample.reshape(len(sample), -1) - typical(sample)[:, 0]) * scales[:, None]
    return np.asarray(np.linalg.eigh(values @ values.T)[1].T[-MAX_COMPONENTS:] * scales)
