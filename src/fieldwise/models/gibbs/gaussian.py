"""The Gauss-Markov field as a Gibbs field, for an image in units of its standard deviation about its mean."""

from typing import Any

import numpy as np
from scipy import special

from fieldwise.core.types import Array
from fieldwise.models.gibbs import sweeps
from fieldwise.models.gibbs.family import Family, neighbour_sums, pair_products
from fieldwise.models.neighbour_fields.neighbourhoods import Offset
from fieldwise.models.neighbour_fields.noncausal import GaussMarkovField


class GaussianFamily(Family):
    """`theta` is the precision of a pixel given the others, and then that times its intercept and its weights."""

    # The precision of a smooth image is in the thousands.
    spread = 1e6

    def __init__(self, offsets: list[Offset], scale: float, rounded: bool) -> None:
        self.offsets, self.start = offsets, np.eye(2 + len(offsets))[0]
        self._scale, self._rounded = scale, rounded

    def statistics(self, state: Array) -> Array:
        return np.array([-np.square(state).sum() / 2, state.sum(), *pair_products(state, self.offsets)])

    def design(self, state: Array) -> Array:
        """The pixel, and then what it is regressed on."""
        return np.stack([state, np.ones(state.shape), *neighbour_sums(state, self.offsets)], axis=-1)

    def log_conditionals(self, theta: Array, design: Array) -> Array:
        if theta[0] <= 0:
            return np.full(len(design), -np.inf)
        errors = design[:, 0] - design[:, 1:] @ theta[1:] / theta[0]
        return np.asarray((np.log(theta[0] / (2 * np.pi * self._scale**2)) - theta[0] * np.square(errors)) / 2)

    def log_probabilities(self, theta: Array, design: Array) -> Array:
        """Whole grey levels get the probability of their cell, since a density could pass one."""
        if not self._rounded:
            return self.log_conditionals(theta, design)
        errors = np.abs(design[:, 0] - design[:, 1:] @ theta[1:] / theta[0])
        near, far = (special.log_ndtr((half / self._scale - errors) * np.sqrt(theta[0])) for half in (0.5, -0.5))
        return np.asarray(near + np.log(-np.expm1(np.minimum(far - near, -1e-300))))

    def derivatives(self, theta: Array, design: Array) -> tuple[Array, Array]:
        values, terms = design[:, 0], design[:, 1:]
        means, variance = terms @ theta[1:] / theta[0], 1 / theta[0]
        scores = np.column_stack([(means**2 + variance - values**2) / 2, (values - means)[:, None] * terms])
        slopes = np.column_stack([-means, terms])
        information = variance * slopes.T @ slopes
        information[0, 0] += len(design) * variance**2 / 2
        return scores, information

    def sweep(self, state: Array, free: Array, theta: Array, rng: np.random.Generator) -> None:
        noise = theta[1] / theta[0] + rng.standard_normal(state.shape) / np.sqrt(theta[0])
        sweeps.draw_gaussians(state, free, np.array(self.offsets), theta[2:] / theta[0], noise)

    def feasible(self, theta: Array) -> Array:
        precision = max(theta[0], 1e-3)
        weights = GaussMarkovField.shrunk(self.offsets, theta[2:] / precision)
        return np.concatenate([[precision, theta[1]], precision * weights])

    def named(self, theta: Array) -> dict[Any, float]:
        weights = dict(zip(self.offsets, (theta[2:] / theta[0]).tolist(), strict=True))
        return weights | {"innovation_variance": float(self._scale**2 / theta[0])}

    def model(self, theta: Array) -> GaussMarkovField:
        weights = self.named(theta)
        variance = weights.pop("innovation_variance")
        return GaussMarkovField(weights, variance)
