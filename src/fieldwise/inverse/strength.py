"""How strongly to regularise, judged from the data's components along the singular vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize

from fieldwise.core.types import Array

# Strengths are tried from this far under the least singular value to this far over the greatest.
MARGIN = 1e4
# Either score may have several minima, so the search starts on a grid, with this many points to a factor of e.
GRID_DENSITY = 3
# A fit that leaves less than this share of the data free can pass through the noise, and win cross-validation by luck.
MIN_FREE_SHARE = 0.1
# One component of noise may by luck lower the cross-validation score by this much over the number of data. Dividing
# it by a tiny singular value would ruin the solution, so a stronger minimum that comes this close is preferred.
GCV_TOLERANCE = 8
TINY = np.finfo(float).tiny


@dataclass(frozen=True, eq=False)
class Projection:
    values: Array
    """The singular values that rounding does not hide."""
    coefficients: Array
    outside: float
    """The squared length of the data that no parameters could explain."""
    count: int
    absolute: bool
    """Whether the noise is known to have a variance of 1."""

    @classmethod
    def of(cls, matrix: Array, data: Array, unpenalised: int, absolute: bool) -> tuple[Self, Array]:
        """Also the right singular vectors, as columns. `unpenalised` components are already out of the data."""
        left, values, right = linalg.svd(matrix, full_matrices=False)
        count = len(data) - unpenalised
        rank = min(int(np.sum(values > values[0] * max(matrix.shape) * np.finfo(float).eps)), count)
        coefficients = left[:, :rank].conj().T @ data
        outside = float(linalg.norm(data - left[:, :rank] @ coefficients) ** 2) if rank < count else 0.0
        return cls(values[:rank], coefficients, outside, count, absolute), right[:rank].conj().T

    def factors(self, strength: float, truncated: bool = False) -> Array:
        """The share of each component that is kept."""
        return np.asarray(self.values > strength if truncated else 1 / (1 + (strength / self.values) ** 2), float)

    def misfit(self, factors: Array) -> float:
        return float(self.outside + np.sum(np.abs((1 - factors) * self.coefficients) ** 2))

    def strengths(self, rule: str | float, truncated: bool) -> tuple[float, float]:
        """The strength, and the ratio of the noise to the prior's standard deviation, which is 0 if there is none."""
        if not isinstance(rule, str):
            return float(rule), self._best(self._negative_log_evidence) if truncated and rule else float(rule)
        if rule == "gcv" and not truncated:
            best = self._best(
                lambda strength: self._cross_validation(self.factors(strength)), GCV_TOLERANCE / max(self.count, 1)
            )
            return best, best
        balance = self._best(self._negative_log_evidence)
        if rule == "gcv":
            cuts = [*self.values.tolist(), 0.0]
            scores = [self._cross_validation(self.factors(cut, truncated=True)) for cut in cuts]
            return cuts[_first_minimum(scores, GCV_TOLERANCE / max(self.count, 1))], balance
        return balance, balance

    def _negative_log_evidence(self, strength: float) -> float:
        """Minus twice the log evidence, up to a constant. A component's variance is 1 + (value / strength)^2 noises."""
        ratios = (self.values / strength) ** 2
        energy = self.outside + np.sum(np.abs(self.coefficients) ** 2 / (1 + ratios))
        return float(np.log1p(ratios).sum() + (energy if self.absolute else self.count * np.log(energy + TINY)))

    def _cross_validation(self, factors: Array) -> float:
        free = self.count - factors.sum()
        if free <= MIN_FREE_SHARE * self.count:
            return float(np.finfo(np.float32).max)
        return float(np.log(self.misfit(factors) / free**2 + TINY))

    def _best(self, score: Callable[[float], float], tolerance: float = 0) -> float:
        if not len(self.values):
            return 0.0
        least, most = np.log(self.values[-1] / MARGIN), np.log(self.values[0] * MARGIN)
        grid = np.linspace(most, least, int(GRID_DENSITY * (most - least)))
        best = _first_minimum([score(strength) for strength in np.exp(grid)], tolerance)
        bounds = grid[min(best + 1, len(grid) - 1)], grid[max(best - 1, 0)]
        return float(np.exp(optimize.minimize_scalar(lambda log: score(np.exp(log)), bounds=bounds).x))


def _first_minimum(scores: list[float], tolerance: float) -> int:
    """The place of the first local minimum that is within `tolerance` of the least."""
    place = int(np.argmax(np.less_equal(scores, min(scores) + tolerance)))
    while place + 1 < len(scores) and scores[place + 1] < scores[place]:
        place += 1
    return place
