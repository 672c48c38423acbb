"""What the solvers return."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fieldwise.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Solution:
    """Estimated parameters, and how far to trust them.

    Attributes
    ----------
    parameters : array of shape (n,)
        Real or complex.
    covariance : array of shape (n, n)
        Of the parameters' errors. One that the data do not determine has infinite variance.
    residuals : array
        The data less the model, NaN where a datum is missing.
    scale : float
        The noise that the residuals show: its standard deviation or, if `sigma` was given, its ratio to that.
    freedom : float
        The degrees of freedom of the noise level in the covariance: infinite if `sigma` was given.
    """

    parameters: NDArray[np.inexact]
    covariance: NDArray[np.inexact] = field(repr=False)
    residuals: NDArray[np.inexact] = field(repr=False)
    scale: float
    freedom: float

    @property
    def std(self) -> NDArray[np.float64]:
        """The standard error of each parameter."""
        return np.asarray(np.sqrt(self.covariance.diagonal().real))

    def covers(self, values: Any, level: float = 0.95, *, of: Any = slice(None)) -> bool:
        """Whether the confidence ellipsoid holds some values.

        Parameters
        ----------
        values : array_like
            One for each parameter that is tested.
        level : float
            The confidence, between 0 and 1.
        of : int, slice or array of int
            The parameters to test. By default, all.

        Returns
        -------
        bool
        """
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
