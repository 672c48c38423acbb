"""The tiled part of segmentation: from bands to channels, both as observed and denoised."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core import gaps
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.noise.description import Noise
from fieldwise.tasks.denoising.denoiser import Denoiser
from fieldwise.tasks.segmentation.channel_transform import ChannelTransform, in_noise_units, pixels_per_sample
from fieldwise.tasks.segmentation.grid.costs import COUNTS
from fieldwise.tasks.segmentation.step_densities import differing_steps

# The shares of steps are averaged over this width, in place of denoising.
STEP_SMOOTHING = gaussian(2)
# Under correlated noise, outlines cannot be placed more finely than its correlation length, yet are charged for as if
# they could.
# Weighing the pixels by this power of the correlation area, up to this area, makes up for it.
CORRELATION_POWER, MAX_CORRELATION_AREA = 0.35, 4.0
# More bands than this are reduced to channels first, and those are denoised.
MAX_DENOISED_BANDS = 8


@dataclass(frozen=True, eq=False)
class Channels:
    transform: ChannelTransform
    steps: Array | None
    """If regions differ in the shape of their distribution: the bounds of the steps that replace the first channel."""
    denoiser: Denoiser
    # The denoised image only proposes where to start, so faint seams in it do no harm.
    halo: int = 32
    alignment: int = Denoiser.alignment

    @classmethod
    def fit(cls, sample: Array, noise: Noise) -> Self:
        transform = ChannelTransform.fit(sample, noise)
        stabilised = transform.stabilised(sample)
        first = in_noise_units(transform.channels(stabilised)[:1], transform.families[:1])[0]
        # A level that changes across the scene would pass for distributions of different shapes.
        steps = None if noise.level else differing_steps(first, pixels_per_sample(noise).mean())
        if len(sample) > MAX_DENOISED_BANDS:
            return cls(transform, steps, Denoiser.fit(transform.channels(stabilised), transform.channel_noise, "fast"))
        # Where texture outweighs the noise, the stabilised bands are said to have none.
        removed = transform.stabilised_noise if transform.square_root else noise
        return cls(transform, steps, Denoiser.fit(sample, removed, "fast"))

    @property
    def families(self) -> Array:
        """A family and a weight for each channel."""
        if self.steps is None:
            return self.transform.families
        step_family = COUNTS, 1 / pixels_per_sample(self.transform.noise).mean()
        return np.vstack([np.tile(step_family, (len(self.steps) + 1, 1)), self.transform.families[1:]])

    @property
    def correlation_weight(self) -> float:
        return float(min(pixels_per_sample(self.transform.noise).mean(), MAX_CORRELATION_AREA) ** CORRELATION_POWER)

    def weights(self, valid: Array, origin: tuple[int, int]) -> Array:
        """How much each pixel counts. Where the noise is stronger, that is less."""
        if (level := self.transform.noise.level) is None or self.transform.square_root:
            return valid
        variances = np.square(level.values).mean(axis=0, keepdims=True, dtype=np.float32)
        return np.asarray(valid / replace(level, values=variances).at(origin, valid.shape)[0])

    def observed(self, tile: Array) -> Array:
        """NaN where any band is missing."""
        return self._stepped(self.transform.channels(self._stabilised(tile)))

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The observed channels, and the denoised ones, with gaps filled."""
        valid, observed = np.isfinite(tile).all(axis=0), self.transform.channels(self._stabilised(tile))
        if len(tile) > MAX_DENOISED_BANDS:
            pilot = self.denoiser.apply(observed, origin)[0]
        else:
            pilot = self.transform.channels(self._stabilised(self.denoiser.apply(tile, origin)[0]))
        observed, pilot = self._stepped(observed), gaps.fill(pilot, np.broadcast_to(valid, pilot.shape))
        if self.steps is None:
            return observed, pilot
        shares = smooth(np.nan_to_num(observed[: len(self.steps) + 1]), STEP_SMOOTHING)
        shares /= np.maximum(shares.sum(axis=0), 1e-6)
        return observed, np.concatenate([shares, pilot[1:]])

    def _stabilised(self, tile: Array) -> Array:
        return self.transform.stabilised(np.where(np.isfinite(tile).all(axis=0), tile, np.nan))

    def _stepped(self, channels: Array) -> Array:
        if self.steps is None:
            return channels
        step = np.searchsorted(self.steps, in_noise_units(channels[:1], self.transform.families[:1])[0])
        counts = (step == np.arange(len(self.steps) + 1)[:, None, None]).astype(np.float32)
        return np.concatenate([np.where(np.isnan(channels[0]), np.nan, counts), channels[1:]])
