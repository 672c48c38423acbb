"""One axis of a field: a process of unit variance with the characteristic polynomial (1 - rho / z)^multiplicity.

It is computed as a cascade of first-order stages, each scaled by 1 - rho^2. Then every formula is a sum of positive
terms, and stays accurate for roots near 1, where the polynomial's own coefficients cancel.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from math import comb
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy  # Its optimisers are slow to load, and load on first use.
from scipy import linalg

from fieldwise.core.checks import positive, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.kalman import StateSpace

MAX_MULTIPLICITY = 8
MAX_ROOT = 1 - 1e-6
# Every correlation is zero long before this lag, whose powers do not yet overflow.
MAX_LAG = 1e12


@dataclass(frozen=True)
class Root:
    rho: float
    multiplicity: int

    def __post_init__(self) -> None:
        if not (isinstance(self.rho, Real) and 0 <= self.rho <= MAX_ROOT):
            raise InputError(f"rho must be at least 0 and under 1, not {self.rho!r}.")
        whole("multiplicity", self.multiplicity, 1, MAX_MULTIPLICITY)

    @classmethod
    def with_interval(cls, interval: float, multiplicity: int) -> Self:
        def excess(rho: float) -> float:
            return float(cls(rho, multiplicity).correlation(interval) - 1 / np.e)

        if not 0.5 <= positive("interval", interval) <= 1e5:
            raise InputError(f"interval must be from 0.5 to 100,000 pixels, not {interval}.")
        return cls(scipy.optimize.brentq(excess, 0, MAX_ROOT, xtol=1e-15), multiplicity)

    @cached_property
    def interval(self) -> float:
        """The lag at which the correlation has fallen to 1/e."""
        farthest = 4 * self.multiplicity / (1 - self.rho)
        return (
            float(scipy.optimize.brentq(lambda lag: self.correlation(lag) - 1 / np.e, 0, farthest)) if self.rho else 0.0
        )

    @property
    def polynomial(self) -> Array:
        return np.array([comb(self.multiplicity, n) * (-self.rho) ** n for n in range(self.multiplicity + 1)])

    @cached_property
    def start(self) -> Array:
        """The Cholesky factor of the stages' stationary covariance, scaled so that the last has unit variance."""
        stages = range(self.multiplicity)
        factor = np.array([[comb(stage, n) * self.rho**n for n in stages] for stage in stages], float)
        return np.asarray(factor / np.linalg.norm(factor[-1]))

    @property
    def innovation_variance(self) -> float:
        return float(self.start[0, 0] ** 2 * (1 - self.rho**2) ** (2 * self.multiplicity - 1))

    def correlation(self, lags: Any) -> Array:
        lags = np.minimum(np.abs(np.asarray(lags, float)), MAX_LAG)
        total, binomial = np.zeros_like(lags), np.ones_like(lags)
        for n, link in enumerate((self.start @ self.start[-1])[::-1]):
            total += binomial * link * (1 - self.rho**2) ** n
            binomial *= (lags + n) / (n + 1)
        return np.asarray(total * self.rho**lags)

    def spectrum(self, frequencies: Any) -> Array:
        """At these radians a pixel. Its mean is 1."""
        distance = (1 - self.rho) ** 2 + 4 * self.rho * np.sin(np.asarray(frequencies) / 2) ** 2
        return np.asarray(self.innovation_variance / distance**self.multiplicity)

    def matrix(self, length: int) -> Array:
        return np.asarray(linalg.toeplitz(self.correlation(np.arange(length))))

    def quadrature(self, points: int) -> tuple[Array, Array]:
        """The spectrum at frequencies that crowd towards its peak, and their weights in a mean over all frequencies."""
        half, crowding = (np.arange(points) + 0.5) * np.pi / 2 / points, np.sqrt((1 - self.rho) / (1 + self.rho))
        weights = 1 / (np.cos(half) ** 2 + (crowding * np.sin(half)) ** 2)
        return self.spectrum(2 * np.arctan(crowding * np.tan(half))), weights / weights.sum()

    @cached_property
    def state_space(self) -> StateSpace:
        stages = np.arange(self.multiplicity)
        feeds = np.tril((1 - self.rho**2) ** np.abs(stages[:, None] - stages))
        entry = feeds[:, 0] * self.start[0, 0]
        return StateSpace(self.rho * feeds, (1 - self.rho**2) * np.outer(entry, entry), self.start @ self.start.T)


Roots = tuple[Root, ...]


def outer(factors: Iterable[Array]) -> Array:
    return np.asarray(reduce(np.multiply.outer, factors))
