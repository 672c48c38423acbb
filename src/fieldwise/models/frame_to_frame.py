"""The frame-to-frame model: each frame is a linear map of the one before, plus noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed

# The span of frames after which any eigenvalue that rounding can tell from 1 has died out, as a power of two.
MAX_DOUBLINGS = 60


@dataclass(frozen=True, eq=False)
class FrameToFrameField:
    """The vector autoregression x[t] = transition x[t - 1] + drive xi[t], for white standard xi.

    A frame is a vector: a row of an image, the bands of a pixel, or a small image flattened.

    Parameters
    ----------
    transition : array of shape (n, n)
        With every eigenvalue under 1 in size.
    drive : array of shape (n, k)
        From k white noises to the innovation.

    Examples
    --------
    >>> model = FrameToFrameField(transition=[[0.8, 0.1], [0, 0.5]], drive=np.eye(2))
    >>> FrameToFrameField.fit(model.sample(20_000, rng=0)).transition[0].round(1)
    array([0.8, 0.1])
    """

    transition: Array
    drive: Array

    def __post_init__(self) -> None:
        for name in ("transition", "drive"):
            object.__setattr__(self, name, checks.finite(name, getattr(self, name), checks.LARGEST_VARIANCE).copy())
        if self.drive.ndim != 2 or not self.drive.size or self.transition.shape != (len(self.drive),) * 2:
            raise InputError("transition must be a square matrix of numbers, and drive one with as many rows.")
        if np.abs(np.linalg.eigvals(self.transition)).max() >= 1:
            raise InputError(
                "The transition gives no stationary field: keep its eigenvalues under 1 in size, or take the trend out "
                "of a series before fitting it."
            )

    @cached_property
    def _stationary(self) -> Array:
        """The sum of the drive's covariance over all earlier frames, by doubling, which suits elements in any units."""
        total, power = self.drive @ self.drive.T, self.transition
        for _ in range(MAX_DOUBLINGS):
            if np.array_equal(total, total := total + power @ total @ power.T):
                break
            power = power @ power
        return np.asarray(total)

    def covariance(self, lag: int = 0) -> NDArray[np.float64]:
        """The stationary covariance between a frame and an earlier one.

        Parameters
        ----------
        lag : int
            How many frames earlier.

        Returns
        -------
        array of shape (n, n)
        """
        lag = checks.whole("lag", lag, -(2**62), 2**62)
        covariance = np.linalg.matrix_power(self.transition, abs(lag)) @ self._stationary
        return np.asarray(covariance if lag >= 0 else covariance.T)

    def sample(self, frames: int, *, rng: Seed = None) -> NDArray[np.float64]:
        """Draw a series that is stationary from the first frame.

        Parameters
        ----------
        frames : int
            Its length.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of shape (frames, n)
        """
        rng = np.random.default_rng(rng)
        out = rng.standard_normal(checks.checked_shape((frames, self.drive.shape[1]), 2)) @ self.drive.T
        out[0] = _root(self._stationary) @ rng.standard_normal(len(self.drive))
        for frame in range(1, frames):
            out[frame] += self.transition @ out[frame - 1]
        return out

    @classmethod
    def fit(cls, series: Any) -> Self:
        """Fit by least squares, after taking out each element's mean.

        Parameters
        ----------
        series : array of shape (frames, n)
            Frames with a NaN are left out.

        Returns
        -------
        FrameToFrameField
        """
        values = checks.observed(series, 2).astype(float)
        whole = np.isfinite(values).all(axis=1)
        pairs, size = np.flatnonzero(whole[:-1] & whole[1:]), values.shape[1]
        if len(pairs) <= 2 * size:
            raise InputError(f"Frames of {size} elements need over {2 * size} whole pairs, and there are {len(pairs)}.")
        values -= values[whole].mean(axis=0)
        ranges = np.ptp(values[whole], axis=0)
        checks.workable("An element's range", ranges.min(where=ranges > 0, initial=1))
        # Each element in its own units, or least squares would take the smaller ones for rounding.
        units = np.where(ranges, ranges, np.inf)
        transition = np.linalg.lstsq(values[pairs] / units, values[pairs + 1])[0].T / units
        residuals = values[pairs + 1] - values[pairs] @ transition.T
        return cls(transition, _root(residuals.T @ residuals / (len(pairs) - size)))


def _root(covariance: Array) -> Array:
    """A matrix R with R R' = covariance, even if that is singular."""
    spreads = np.sqrt(covariance.diagonal())[:, None]
    units = np.where(spreads, spreads, 1)
    variances, axes = np.linalg.eigh(covariance / units / units.T)
    return np.asarray(spreads * axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
