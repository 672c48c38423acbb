"""Monte Carlo maximum likelihood: Z(theta) / Z(t) is the mean of exp((theta - t) . statistics) over samples at t."""

import numpy as np
from scipy import special

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.gibbs.lattice import Lattice
from fieldwise.models.scoring import minimise

# Samples stand for another `theta` only while it is within about this many standard errors of their own.
TRUST_RADIUS = 1.5
# A chain may freeze, and then its variance bounds no step. So a share of the first estimate's information is added.
DAMPING = 0.1
MAX_ROUNDS = 40
# The share of a chain that is run first and thrown away.
BURN_IN = 0.2


def estimate(
    lattice: Lattice, theta: Array, covariance: Array, samples: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """From a first estimate, the `theta` under which the inner pixels are most probable given the others."""
    family, seen = lattice.family, lattice.family.statistics(lattice.state)
    prior, damping = np.eye(len(theta)) / family.spread**2, DAMPING * np.linalg.pinv(np.diag(np.diag(covariance)))

    def excesses(theta: Array) -> Array:
        state, statistics = lattice.state.copy(), []
        for _ in range(round((1 + BURN_IN) * samples)):
            family.sweep(state, lattice.inner, theta, rng)
            statistics.append(family.statistics(state))
        return np.asarray(statistics[-samples:] - seen)

    theta, step, last_gradient = family.feasible(theta), np.zeros_like(theta), np.zeros_like(theta)
    for _ in range(MAX_ROUNDS):
        trial = family.feasible(theta + step)
        gradient, information = _moments(excess := excesses(trial), np.zeros_like(theta))
        gradient, information = gradient + prior @ trial, information + prior
        if gradient @ np.linalg.solve(information, gradient) < TRUST_RADIUS**2:
            return _maximised(excess, trial, prior)
        # The trapezoid rule says whether the likelihood rose. It falls when a step crosses a phase transition.
        if (gradient + last_gradient) @ (trial - theta) > 0:
            step = (trial - theta) / 3
        else:
            theta, last_gradient, step = trial, gradient, -np.linalg.solve(information + damping, gradient)
    raise InputError(
        "The field's samples never came to look like the image: take more samples, or use the pseudo-likelihood."
    )


def _maximised(excess: Array, theta: Array, prior: Array) -> tuple[Array, Array]:
    """`excess` is the statistics of samples at `theta`, less the image's."""

    def cost(step: Array) -> float:
        return float(special.logsumexp(excess @ step) + (theta + step) @ prior @ (theta + step) / 2)

    def slopes(step: Array) -> tuple[Array, Array]:
        gradient, information = _moments(excess, step)
        return gradient + prior @ (theta + step), information + prior

    step = minimise(cost, slopes, np.zeros_like(theta))
    return theta + step, np.linalg.pinv(slopes(step)[1])


def _moments(excess: Array, step: Array) -> tuple[Array, Array]:
    """The mean and covariance that the samples would have, a `step` away."""
    weights = special.softmax(excess @ step)
    mean = weights @ excess
    return mean, (excess - mean).T * weights @ (excess - mean)
