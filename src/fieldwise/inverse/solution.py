"""What the solvers return."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """Estimated parameters, and how far to trust them."""

    parameters: Array
    covariance: Array = field(repr=False)
    """Of the parameters' errors. One that the data do not determine has infinite variance."""
    residuals: Array = field(repr=False)
    """The data less the model, NaN where a datum is missing."""
    scale: float
    """The noise that the residuals show: its standard deviation or, if `sigma` was given, its ratio to that."""
    freedom: float
    """The degrees of freedom of the noise level in the covariance: infinite if `sigma` was given."""

    @property
    def std(self) -> Array:
        return np.asarray(np.sqrt(self.covariance.diagonal().real))

    def covers(self, values: Any, level: float = 0.95, *, of: Any = slice(None)) -> bool:
        """Whether the confidence ellipsoid of all parameters, or of those that `of` indexes, holds these values."""
        chosen = np.atleast_1d(np.arange(len(self.parameters))[of])
        if np.size(values) != len(chosen) or not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"Give {len(chosen)} values, and a level between 0 and 1.")
        bounded = np.isfinite(self.std[chosen])
        error, chosen = (np.ravel(values) - self.parameters[chosen])[bounded], chosen[bounded]
        std = self.std[chosen]
        if not len(chosen) or not std.all():
            found = self.parameters[chosen]
            return bool(np.allclose(found + error, found, atol=1e-8 * np.abs(self.parameters).max()))
        correlation = self.covariance[np.ix_(chosen, chosen)] / np.outer(std, std)
        distance = np.vdot(error / std, np.linalg.lstsq(correlation, error / std)[0]).real
        # A complex number counts twice, with half the variance each time.
        parts = 2 if np.iscomplexobj(self.parameters) else 1
        if np.isinf(self.freedom):
            return bool(special.chdtr(parts * len(chosen), parts * distance) <= level)
        return bool(special.fdtr(parts * len(chosen), parts * self.freedom, distance / len(chosen)) <= level)
