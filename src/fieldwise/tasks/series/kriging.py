"""Estimates for dates that were never seen, from a covariance in time that is fitted to those that were."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from fieldwise.core.types import Array

YEAR = 365.25
# Tried: the time over which a scene forgets, in usual steps between dates; the share of the variance that is each
# date's own; and the share of the rest that returns every year.
MEMORIES = (1, 2, 4, 8, 16, 64)
NUGGETS = (0.003, 0.02, 0.08, 0.3)
SEASONAL_SHARES = (0, 0.5, 0.9)
# The yearly part keeps its likeness over about this many days either way.
SEASON = 45.0
# A date that is half filled in has this share of the variance more as its own: clouds spoil the pixels near them.
FILLED_NUGGET = 0.15
# The covariance is chosen on a run of at most this many dates.
MAX_DATES = 200


@dataclass(frozen=True, eq=False)
class Kriging:
    weights: Array
    """`(wanted date, seen date)`"""
    variance: Array

    @classmethod
    def fit(cls, seen: Array, values: Array, coverage: Array, wanted: Array) -> Self:
        """`values` are `(pixel, seen date)` with their gaps filled, all but `coverage` of each. Dates are in days."""
        if len(seen) == 1:
            return cls(np.ones((len(wanted), 1)), np.full(len(wanted), values.var()))
        distinct = np.unique(seen)
        step = np.median(np.diff(distinct)) if len(distinct) > 1 else 1.0
        run = np.argsort(seen)[:MAX_DATES]
        centred = values[:, run] - values[:, run].mean(axis=1, keepdims=True)
        moments = centred.T @ centred / len(values)
        shares = SEASONAL_SHARES if np.ptp(seen[run]) > YEAR else (0,)
        shapes = list(product(step * np.array(MEMORIES), NUGGETS, shares))
        _, scale, shape = min(
            (*_left_out(_system(seen[run], coverage[run], *shape), moments, coverage[run]), shape) for shape in shapes
        )
        links = np.vstack([_covariance(seen, wanted, *shape), np.ones(len(wanted))])
        solved = np.linalg.solve(_system(seen, coverage, *shape), links)
        return cls(solved[:-1].T, scale * (1 - np.sum(solved * links, axis=0)))


def _covariance(one: Array, other: Array, memory: float, nugget: float, seasonal: float) -> Array:
    lags = np.abs(np.subtract.outer(one, other))
    yearly = np.exp(-0.5 * np.square(YEAR / np.pi * np.sin(np.pi * lags / YEAR) / SEASON))
    return np.asarray((1 - nugget) * (seasonal * yearly + (1 - seasonal) * np.exp(-lags / memory)))


def _system(days: Array, coverage: Array, memory: float, nugget: float, seasonal: float) -> Array:
    """The covariance, bordered so that weights sum to one, since each pixel has a level of its own."""
    own = nugget + FILLED_NUGGET * (1 - coverage) / coverage
    system = np.pad(_covariance(days, days, memory, nugget, seasonal) + np.diag(own), (0, 1), constant_values=1)
    system[-1, -1] = 0
    return system


def _left_out(system: Array, moments: Array, coverage: Array) -> tuple[float, float]:
    """The error of predicting the clearer dates from the others, and the scale that makes the error bars right."""
    precision = np.linalg.inv(system)[:-1, :-1]
    misses = np.sum(precision @ moments * precision, axis=1) / precision.diagonal() ** 2
    scale = float(np.average(misses * precision.diagonal(), weights=coverage))
    return float(misses @ coverage**4), max(scale, 0)
