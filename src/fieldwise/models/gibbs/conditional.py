"""Estimators that need no partition function, since they use only each pixel's conditional distribution."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.gibbs.family import Family, neighbour_sums
from fieldwise.models.gibbs.lattice import Lattice
from fieldwise.models.scoring import minimise

# Pixels taken at a time, so that the working arrays stay in cache.
CHUNK = 2**13


def maximise(family: Family, design: Array, start: Array, nats: float = 1e-6) -> Array:
    """The `theta` under which these pixels are most probable, each given its neighbours, to within some `nats`."""
    precision = 1 / family.spread**2

    def cost(theta: Array) -> float:
        fit = sum(family.log_conditionals(theta, part).sum() for part in chunks(design))
        return float(precision * theta @ theta / 2 - fit)

    def slopes(theta: Array) -> tuple[Array, Array]:
        scores, information = _derivatives(family, theta, design)
        return precision * theta - scores.sum(axis=0), information

    return minimise(cost, slopes, start, nats)


def estimate(lattice: Lattice, groups: list[Array]) -> tuple[Array, Array]:
    """The mean of the estimates from each group of pixels, and its covariance.

    The scores of two pixels are uncorrelated unless they are neighbours, which gives the covariance as a sum.
    """
    family, design = lattice.family, lattice.family.design(lattice.state)
    influence, estimates = np.zeros((*lattice.state.shape, len(family.start))), [family.start]
    for group in groups:
        estimates.append(maximise(family, design[group], estimates[-1]))
        scores, information = _derivatives(family, estimates[-1], design[group])
        influence[group] = scores @ np.linalg.pinv(information) / len(groups)
    shared = influence + sum(neighbour_sums(influence, [offset])[0] for offset in family.offsets)
    return np.mean(estimates[1:], axis=0), np.tensordot(influence, shared, ((0, 1), (0, 1)))


def codings(lattice: Lattice) -> list[Array]:
    """Sets of pixels of which no two are neighbours, so that they are independent given the rest."""
    rows, cols = np.ix_(*map(range, lattice.state.shape))
    period = lattice.family.reach + 1
    colours = (rows + cols) % 2 if len(lattice.family.offsets) == 2 else rows % period * period + cols % period
    return [lattice.inner & (colours == colour) for colour in np.unique(colours[lattice.inner])]


def chunks(design: Array) -> list[Array]:
    return [design[first : first + CHUNK] for first in range(0, len(design), CHUNK)]


def _derivatives(family: Family, theta: Array, design: Array) -> tuple[Array, Array]:
    scores, information = zip(*(family.derivatives(theta, part) for part in chunks(design)), strict=True)
    return np.concatenate(scores), np.sum(information, axis=0) + np.eye(len(theta)) / family.spread**2
