"""The doubly stochastic filter over bands and time, which takes one frame at a time.

Each cosine of each window has a scalar Kalman filter. What a window gains from frame to frame is an autoregressive
field, whose roots and variance are tracked from the innovation: where nothing changes, frames are averaged, and where
much does, the past is forgotten. The running mean is then filtered in space for the noise that is left in it.
"""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.doubly_stochastic.local_filter import SIDE, STEP, LocalFilter
from fieldwise.models.doubly_stochastic.windows import Windows

# The variance of a window that has not been seen, in units of the noise's.
UNSEEN = 1e4
# Noise alone moves a window's mean by up to about this many variances, which is not taken for change.
STEADY_MEAN = 3.0
# Averaging over the bank finds about this share of change in pure noise, which is not taken for change either.
STEADY_SHARE = 0.12


class RunningFilter:
    """A `LocalFilter` that remembers the images that it was given."""

    def __init__(self, bank: LocalFilter) -> None:
        self._bank = bank
        self._mean: Array = np.zeros((), np.float32)
        # The variance of each mean's error, over that of one frame's noise.
        self._left: Array = np.full((), UNSEEN, np.float32)
        self.seen: Array = np.ones(())
        """How much of each pixel of the next image is measured, and not a fill value."""

    def __call__(self, image: Array, origin: tuple[int, int], with_variance: bool) -> list[Array]:
        bank, windows = self._bank, Windows(SIDE, STEP, image.shape, origin)
        innovation = windows.coefficients(image) - self._mean
        standard = innovation / np.sqrt(1 + self._left)
        changed = np.maximum(1 - bank.noise_shares(standard) - STEADY_SHARE, 0)
        change = changed / np.maximum(1 - STEADY_SHARE - changed, 1e-6)
        change[..., 0] = np.maximum(np.square(standard[..., 0]) / bank.noise[0] - STEADY_MEAN, 0)
        # A window counts by how much of it is measured, and fill values are no sign of change.
        seen = np.ones((), np.float32) if self.seen.min() > 0.999 else windows.coefficients(self.seen)[..., :1] / SIDE
        weight = np.maximum(seen, 0.01) ** 2
        predicted = self._left + weight * (1 + self._left) * change
        gain = predicted * weight / (predicted * weight + 1)
        self._mean, self._left = self._mean + gain * innovation, np.minimum(gain / weight, UNSEEN)
        kept = 1 - bank.noise_shares(self._mean / np.sqrt(self._left))
        variances = (kept * self._left) @ (bank.noise / SIDE**2).astype(np.float32)
        results = (
            image - windows.blended(kept * self._mean, 1 / variances),
            windows.blended_levels(variances, 1 / variances),
        )
        return list(results[: 1 + with_variance])
