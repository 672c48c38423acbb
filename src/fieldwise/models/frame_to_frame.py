"""The frame-to-frame model: each frame is a linear map of the one before, plus noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from fieldwise.errors import InputError
from fieldwise.models import checks
from fieldwise.results import Array, Seed


@dataclass(frozen=True, eq=False)
class FrameToFrameField:
    """x[t] = transition x[t - 1] + drive xi[t], for white standard xi.

    A frame is a vector: a row of an image, the bands of a pixel, or a small image flattened.

    >>> model = FrameToFrameField(transition=[[0.8, 0.1], [0, 0.5]], drive=np.eye(2))
    >>> FrameToFrameField.fit(model.sample(20_000, rng=0)).transition[0].round(1)
    array([0.8, 0.1])
    """

    transition: Array
    drive: Array

    def __post_init__(self) -> None:
        for name in ("transition", "drive"):
            object.__setattr__(self, name, checks.observed(getattr(self, name), 2).astype(float))
        size = len(self.drive)
        if self.transition.shape != (size, size) or np.isnan(self.transition.sum() + self.drive.sum()):
            raise InputError("transition must be a square matrix of numbers, and drive one with as many rows.")
        if np.abs(np.linalg.eigvals(self.transition)).max() >= 1:
            raise InputError("This transition gives no stationary field: its eigenvalues must be under 1 in size.")

    @cached_property
    def _stationary(self) -> Array:
        return np.asarray(linalg.solve_discrete_lyapunov(self.transition, self.drive @ self.drive.T))

    def covariance(self, lag: int = 0) -> Array:
        """Between a frame and the one `lag` before it."""
        covariance = np.linalg.matrix_power(self.transition, abs(lag)) @ self._stationary
        return np.asarray(covariance if lag >= 0 else covariance.T)

    def sample(self, frames: int, *, rng: Seed = None) -> Array:
        """`(frame, element)`, stationary from the first frame."""
        rng = np.random.default_rng(rng)
        out = rng.standard_normal(checks.checked_shape((frames, self.drive.shape[1]), 2)) @ self.drive.T
        out[0] = _root(self._stationary) @ rng.standard_normal(len(self.drive))
        for frame in range(1, frames):
            out[frame] += self.transition @ out[frame - 1]
        return out

    @classmethod
    def fit(cls, series: Any) -> Self:
        """By least squares on `(frame, element)` values, less each element's mean. Frames with gaps are left out."""
        values = checks.observed(series, 2).astype(float)
        whole = np.isfinite(values).all(axis=1)
        pairs, size = np.flatnonzero(whole[:-1] & whole[1:]), values.shape[1]
        if len(pairs) <= 2 * size:
            raise InputError(f"Frames of {size} elements need over {2 * size} whole pairs, and there are {len(pairs)}.")
        values -= values[whole].mean(axis=0)
        transition = np.linalg.lstsq(values[pairs], values[pairs + 1])[0].T
        residuals = values[pairs + 1] - values[pairs] @ transition.T
        return cls(transition, _root(residuals.T @ residuals / (len(pairs) - size)))


def _root(covariance: Array) -> Array:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
