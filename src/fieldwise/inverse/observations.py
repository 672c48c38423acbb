"""Data with their noise, as both solvers take them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array


def numbers(values: Any, name: str) -> Array:
    """In double precision, real or complex, with NaN where masked."""
    try:
        array: Any = np.ma.asarray(values.toarray() if hasattr(values, "toarray") else values)
        return np.asarray(
            array.astype(complex if array.dtype.kind == "c" else float, casting="same_kind").filled(np.nan)
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None


@dataclass(frozen=True, eq=False)
class Observations:
    data: Array
    known: Array
    """A mask over the flattened data."""
    root: Array
    """Of the known data's noise: standard deviations, or the Cholesky factor of a covariance."""
    absolute: bool
    """Whether the noise level is given, and not left to the residuals."""

    @classmethod
    def of(cls, data: Any, sigma: Any) -> Self:
        data = numbers(data, "data")
        known = np.isfinite(data).ravel()
        if not known.any():
            raise InputError("Every datum is missing: give some that are finite.")
        noise = numbers(1 if sigma is None else sigma, "sigma")
        try:
            if noise.shape == (data.size, data.size) != data.shape:
                noise = noise[np.ix_(known, known)]
                root, sound = linalg.cholesky(noise, lower=True), linalg.ishermitian(noise, rtol=1e-8)
            else:
                root = np.broadcast_to(noise, data.shape).ravel()[known]
                sound = np.isrealobj(root) and np.all((root > 0) & (root < np.inf))
        except ValueError:
            sound = False
        if not sound:
            raise InputError("sigma must be positive: one number, one for each datum, or the data's covariance matrix.")
        checks.workable("The largest datum", data.ravel()[known])
        deviations = np.abs(root.diagonal() if root.ndim == 2 else root)
        for end in (deviations.min(), deviations.max()):
            checks.workable("sigma", end)
        return cls(data, known, root, sigma is not None)

    def whitened(self, rows: Array) -> Array:
        """The known rows of a vector or matrix over the flattened data, scaled so that their noise is white."""
        if self.root.ndim == 2:
            return np.asarray(linalg.solve_triangular(self.root, rows[self.known], lower=True, check_finite=False))
        return np.asarray((rows[self.known].T / self.root).T)

    def residuals(self, predicted: Array) -> Array:
        return np.where(self.known, self.data.ravel() - predicted.ravel(), np.nan).reshape(self.data.shape)
