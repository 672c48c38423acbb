"""A Gibbs field as an exponential family, p(x) ~ exp(theta . statistics(x)): all that the estimators need of one."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwise.core.checks import checked_shape, positive, whole
from fieldwise.core.types import Array, Seed
from fieldwise.models.neighbour_fields.neighbourhoods import Offset


class Family(ABC):
    """A state is a `(row, col)` array on a torus. Estimators use only pixels whose neighbours do not wrap round."""

    offsets: list[Offset]
    """One of each opposite pair of neighbours."""
    start: Array
    """The `theta` of independent pixels."""
    # A Gaussian prior this wide on `theta` moves no real estimate, and keeps finite those that the data leaves open.
    spread = 10.0

    @property
    def reach(self) -> int:
        return int(np.abs(self.offsets).max())

    @abstractmethod
    def statistics(self, state: Array) -> Array: ...

    @abstractmethod
    def design(self, state: Array) -> Array:
        """For each pixel, what its distribution given its neighbours depends on: `(row, col, ...)`."""

    @abstractmethod
    def log_conditionals(self, theta: Array, design: Array) -> Array:
        """The log-likelihood of each of a list of pixels, given its neighbours."""

    @abstractmethod
    def derivatives(self, theta: Array, design: Array) -> tuple[Array, Array]:
        """The gradient of each pixel's log-likelihood, and the information of them all."""

    @abstractmethod
    def sweep(self, state: Array, free: Array, theta: Array, rng: np.random.Generator) -> None:
        """Draw each `free` pixel anew, in place."""

    @abstractmethod
    def named(self, theta: Array) -> dict[Any, float]:
        """The parameters as users know them."""

    @abstractmethod
    def model(self, theta: Array) -> Any: ...

    def feasible(self, theta: Array) -> Array:
        """Parameters near these that define a field."""
        return theta

    def log_probabilities(self, theta: Array, design: Array) -> Array:
        """`log_conditionals` in a form that compares across families."""
        return self.log_conditionals(theta, design)


class DiscreteField(ABC):
    """A field whose pixels take the values 0 to `levels` - 1."""

    levels: int

    @abstractmethod
    def natural(self) -> tuple[Family, Array]:
        """Its family, and its `theta` there."""

    def sample(
        self, shape: tuple[int, int], *, sweeps: int = 200, temperature: float = 1.0, rng: Seed = None
    ) -> NDArray[np.int32]:
        """Run the Gibbs sampler on a torus, from independent pixels.

        Parameters
        ----------
        shape : (int, int)
            Rows and columns.
        sweeps : int
            Passes over every pixel. A strongly coupled field needs more to reach equilibrium, of the order of its
            patches' area.
        temperature : float
            Divides the energy.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        int32 array of that shape
            With values from 0 to `levels` - 1.
        """
        (family, theta), generator = self.natural(), np.random.default_rng(rng)
        rows, cols = checked_shape(shape, 2)
        theta = theta / positive("temperature", temperature)
        # On a smaller torus a pixel would be its own neighbour.
        torus = np.maximum((rows, cols), 2 * family.reach + 1)
        state, free = generator.integers(self.levels, size=torus, dtype=np.int32), np.ones(torus, bool)
        for _ in range(whole("sweeps", sweeps, 0, 10**7)):
            family.sweep(state, free, theta, generator)
        return state[:rows, :cols]


def neighbour(state: Array, offset: Any) -> Array:
    """Each pixel's neighbour at this offset."""
    return np.roll(state, (-offset[0], -offset[1]), (0, 1))


def neighbour_sums(state: Array, offsets: list[Offset]) -> list[Array]:
    return [neighbour(state, offset) + neighbour(state, np.negative(offset)) for offset in offsets]


def pair_products(state: Array, offsets: list[Offset]) -> list[float]:
    return [float(np.vdot(state, neighbour(state, offset))) for offset in offsets]
