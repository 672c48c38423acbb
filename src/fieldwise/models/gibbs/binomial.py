"""The auto-binomial field of grey levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fieldwise.core.checks import coefficients, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.gibbs import sweeps
from fieldwise.models.gibbs.family import DiscreteField, Family, neighbour_sums, pair_products
from fieldwise.models.neighbour_fields.neighbourhoods import Offset, checked_weights

MAX_LEVELS = 2**16
# The smallest sample is drawn on a torus of twice this side.
MAX_REACH = 256


@dataclass(frozen=True)
class AutoBinomialField(DiscreteField):
    """Grey levels that, given the others, are each binomial in m = `levels` - 1 trials.

    The log odds of a trial are bias + sum w (x[s + r] + x[s - r] - m) / m. Without a bias the mean is m / 2, until the
    weights sum to about 2 and the field turns black or white.

    Parameters
    ----------
    levels : int
        The number of grey levels, from 2 to 65,536.
    weights : mapping from (int, int) to float
        The w at each offset r, which also stands for the opposite one.
    bias : float
        The log odds among neighbours of middle grey.

    References
    ----------
    .. [1] Besag (1974), "Spatial interaction and the statistical analysis of lattice systems", Journal of the Royal
       Statistical Society B 36(2). doi:10.1111/j.2517-6161.1974.tb00999.x
    .. [2] Datcu, Seidel and Schwarz (1999), "Information mining in remote sensing image archives".

    Examples
    --------
    >>> grey = AutoBinomialField(levels=16, weights={(0, 1): 1.5, (1, 0): 0.2}).sample((64, 64), rng=0)
    >>> bool(np.std(np.diff(grey, axis=1)) < 0.9 * np.std(np.diff(grey, axis=0)))
    True
    """

    levels: int
    weights: Mapping[Offset, float]
    bias: float = 0.0

    def __post_init__(self) -> None:
        offsets = np.array(list(checked_weights(self.weights)))
        if offsets.shape[1] != 2 or np.abs(offsets).max() > MAX_REACH:
            raise InputError(f"Offsets must be a row and a column, such as (0, 1), each up to {MAX_REACH} in size.")
        self.natural()

    def natural(self) -> tuple[Family, Array]:
        theta = coefficients("The bias", [self.bias, *self.weights.values()])
        return BinomialFamily(self.levels, list(self.weights)), theta


class BinomialFamily(Family):
    def __init__(self, levels: int, offsets: list[Offset]) -> None:
        self._trials = whole("levels", levels, 2, MAX_LEVELS) - 1
        self.offsets, self.start = offsets, np.zeros(1 + len(offsets))
        counts = np.arange(levels)
        self._log_ways = -np.log(levels) - special.betaln(counts + 1, levels - counts)

    def statistics(self, state: Array) -> Array:
        products = pair_products(state - self._trials / 2, self.offsets)
        return np.array([state.sum(), *np.divide(products, self._trials)])

    def design(self, state: Array) -> Array:
        """The pixel, and then what each parameter multiplies in its log odds."""
        sums = neighbour_sums(state / self._trials - 0.5, self.offsets)
        return np.stack([state, np.ones(state.shape), *sums], axis=-1)

    def log_conditionals(self, theta: Array, design: Array) -> Array:
        values, odds = design[:, 0], design[:, 1:] @ theta
        return np.asarray(self._log_ways[values.astype(int)] + values * odds - self._trials * np.logaddexp(0, odds))

    def derivatives(self, theta: Array, design: Array) -> tuple[Array, Array]:
        values, terms = design[:, :1], design[:, 1:]
        chance = special.expit(terms @ theta)[:, None]
        return (values - self._trials * chance) * terms, terms.T @ (self._trials * chance * (1 - chance) * terms)

    def sweep(self, state: Array, free: Array, theta: Array, rng: np.random.Generator) -> None:
        uniform = np.asarray(rng.random(state.shape))
        sweeps.draw_binomials(state, free, np.array(self.offsets), theta, self._log_ways, uniform)

    def named(self, theta: Array) -> dict[Any, float]:
        return dict(zip(["bias", *self.offsets], theta.tolist(), strict=True))

    def model(self, theta: Array) -> AutoBinomialField:
        weights = dict(zip(self.offsets, theta[1:].tolist(), strict=True))
        return AutoBinomialField(self._trials + 1, weights, float(theta[0]))
