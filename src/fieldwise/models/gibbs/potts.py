"""The Potts field, p(labels) ~ exp(strength sum_{i~j} w_ij [label_i = label_j]): to sample, to fit, and as a prior.

Log-likelihoods are `(class, row, col)`. A pixel with a NaN among them is missing: it has no evidence of its own,
but its neighbours still pass messages through it. Edge weights are `(2, row, col)`: each pixel's weight to the pixel
below, then to the one on its right.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy  # Its optimisers are slow to load, and load on first use.
from numpy.typing import NDArray

from fieldwise.core.checks import coefficients, number, observed, whole
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.gibbs import sweeps
from fieldwise.models.gibbs.belief_propagation import messages
from fieldwise.models.gibbs.family import DiscreteField, Family
from fieldwise.models.gibbs.labels import PAIRS, CliqueFamily

# A round is exact along every column and then every row. Labels hardly change after four.
ROUNDS = 4
# Pixels to read around a tile. Influence has no strict limit, but beyond this it decides only near ties.
HALO = 32
# Four neighbours at this strength already outvote odds of ten billion to one.
MAX_STRENGTH = 6.0
# Worse log odds are raised to this, which keeps single precision clear of its slow subnormal numbers.
MIN_LOG_ODDS = -50.0


@dataclass(frozen=True)
class PottsField(DiscreteField):
    """Labels with p(x) ~ exp(strength * the number of neighbouring pairs that agree).

    Two levels give the Ising model at an inverse temperature of strength / 2. With 4 neighbours, one label takes over
    above a strength of log(1 + sqrt(levels)). Sampling includes Swendsen-Wang cluster updates, and so stays quick
    there.

    Parameters
    ----------
    levels : int
        The number of labels, from 2 to 16.
    strength : float
        The log odds that each agreeing neighbour adds.
    order : {1, 2}
        For 4 neighbours or 8.

    References
    ----------
    .. [1] Swendsen and Wang (1987), "Nonuniversal critical dynamics in Monte Carlo simulations", Physical Review
       Letters 58(2), 86-88. doi:10.1103/PhysRevLett.58.86

    Examples
    --------
    >>> labels = PottsField(levels=3, strength=0.9).sample((64, 64), rng=0)
    >>> bool(np.mean(labels[1:] == labels[:-1]) > 0.55)
    True
    """

    levels: int
    strength: float
    order: int = 1

    def __post_init__(self) -> None:
        self.natural()

    def natural(self) -> tuple[Family, Array]:
        return PottsFamily(self.levels, self.order), coefficients("strength", [self.strength])

    def marginals(self, log_likelihood: Any) -> NDArray[np.float32]:
        """The posterior probability of each label under this prior, by loopy belief propagation.

        It is exact on one row or column, and overconfident on a grid. The field must be of order 1.

        Parameters
        ----------
        log_likelihood : array of shape (levels, row, col)
            Of each pixel's data under each label. A pixel with a NaN is missing.

        Returns
        -------
        float32 array of shape (levels, row, col)
            NaN where the pixel is missing.
        """
        values = observed(log_likelihood, 3)
        if len(values) != self.levels or self.order != 1:
            raise InputError(f"Give a field of order 1, and log-likelihoods of shape ({self.levels}, row, col).")
        return marginals(values, number("strength", self.strength, 0, 2 * MAX_STRENGTH))


class PottsFamily(CliqueFamily):
    gain = 1

    def __init__(self, levels: int, order: int) -> None:
        super().__init__(levels, order, [PAIRS[: 2 * whole("order", order, 1, 2)]])

    def sweep(self, state: Array, free: Array, theta: Array, rng: np.random.Generator) -> None:
        if theta[0] > 0:
            bonds = rng.random((len(self.offsets), *state.shape), np.float32) < -np.expm1(-theta[0])
            colours = rng.integers(self.levels, size=state.size, dtype=np.int32)
            sweeps.recolour_clusters(state, free, np.array(self.offsets), bonds, colours)
        super().sweep(state, free, theta, rng)

    def named(self, theta: Array) -> dict[Any, float]:
        return {"strength": float(theta[0])}

    def model(self, theta: Array) -> PottsField:
        return PottsField(self.levels, float(theta[0]), self.order)


def marginals(log_likelihood: Array, strength: float, weights: Array | None = None, *, rounds: int = ROUNDS) -> Array:
    """The posterior probability of each class at each pixel by belief propagation, NaN where missing.

    It is exact on one row or column. On a grid it counts evidence again around loops, and so is overconfident.

    >>> evidence = np.log([[[0.9, 0.4, 0.9]], [[0.1, 0.6, 0.1]]])
    >>> marginals(evidence, 0.0).argmax(axis=0).tolist(), marginals(evidence, 1.0).argmax(axis=0).tolist()
    ([[0, 1, 0]], [[0, 0, 0]])
    """
    evidence, missing = _evidence(log_likelihood)
    belief = messages(evidence, strength, weights, rounds)
    belief *= evidence
    belief /= belief.sum(axis=0)
    belief[:, missing] = np.nan
    return belief


def estimate_strength(log_likelihood: Array, weights: Array | None = None) -> float:
    """The strength under which each pixel's data is best predicted from all the others'.

    This is the pseudo-likelihood with the labels summed out. It costs about ten calls of `marginals`, so give it
    a sample of a large scene. Noise that neighbours share passes for agreement, and raises the estimate.
    """
    cost = partial(_negative_log_pseudo_likelihood, _evidence(log_likelihood)[0], weights)
    return float(scipy.optimize.minimize_scalar(cost, bounds=(0, MAX_STRENGTH), options={"xatol": 0.05}).x)


def pseudo_likelihood(log_likelihood: Array, strength: float, weights: Array | None = None) -> float:
    """The log of what `estimate_strength` maximises, by which other choices can be compared too."""
    evidence, missing = _evidence(log_likelihood)
    best = float(log_likelihood.max(axis=0)[~missing].sum(dtype=float))
    return best - _negative_log_pseudo_likelihood(evidence, weights, strength)


def contrasts(guide: Array) -> Array:
    """The squared steps of a `(band, row, col)` image along the edges; NaN off the image and beside missing pixels."""
    steps = np.full((2, *guide.shape[1:]), np.nan, np.float32)
    steps[0, :-1] = np.square(np.diff(guide, axis=1)).sum(axis=0)
    steps[1, :, :-1] = np.square(np.diff(guide, axis=2)).sum(axis=0)
    return steps


def edge_weights(steps: Array, typical: float) -> Array:
    """Contrast-sensitive edge weights: 1 / (1 + step / typical), for `steps` from `contrasts`.

    Take `typical` once for a scene, such as a few times the median step, so that all its tiles agree.
    """
    return np.asarray(np.nan_to_num(1 / (1 + steps / np.float32(max(typical, 1e-30))), nan=1.0))


def _evidence(log_likelihood: Array) -> tuple[Array, Array]:
    """Likelihoods relative to each pixel's best, and where there are none."""
    best = log_likelihood.max(axis=0)
    missing = ~np.isfinite(best)
    odds = np.maximum(log_likelihood - np.where(missing, 0, best), MIN_LOG_ODDS).astype(np.float32, "C", copy=False)
    odds[:, missing] = 0
    return np.exp(odds, out=odds), missing


def _negative_log_pseudo_likelihood(evidence: Array, weights: Array | None, strength: float) -> float:
    support = messages(evidence, strength, weights, ROUNDS)
    return -float(np.log((support * evidence).sum(axis=0) / support.sum(axis=0)).sum(dtype=float))
