"""The classifying task: fitted once, then applied tile by tile."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from fieldwise.core.averages import smooth_known
from fieldwise.core.separable import gaussian, interpolate, smooth
from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification import fragmentation, surroundings
from fieldwise.tasks.classification.decision import decide, normalised, temperature_scaled
from fieldwise.tasks.classification.densities import ClassDensities
from fieldwise.tasks.classification.fusion import Fusion
from fieldwise.tasks.classification.inputs import Inputs

# The strength of the prior on the coarse grid. What varies from scene to scene is the weight of the evidence.
COARSE_STRENGTH = 4.0
# No place's surroundings put a class further behind than this, in nats.
MIN_LOG_ODDS = -30
# Training lies in the middles of typical places, so odds that are right for it are twice too strong elsewhere.
ODDS_TEMPERATURE = 2
# The coarse map multiplies its class's odds by this for each independent vote that it pools, away from borders.
TRUST, BORDER = 1.0, gaussian(2)
# In fragmented land, the weight of the log of the pixels' votes on the coarse grid, and their share of the probability.
VOTES_WEIGHT, VOTES_SHARE = 8.0, 0.25
# Ground is as likely as not to be of no known class where it lies this many standard deviations from the nearest, in
# each component. The log odds rise this fast with the log of the squared distance.
NOVEL, NOVELTY_SLOPE = 5.5, 5
# The nearest class stays the likeliest.
MAX_NOVELTY = 0.98
LINEAR = np.array([0.5, 1, 0.5])


@dataclass(frozen=True, eq=False)
class Context:
    """A coarse map from the surroundings, on every second pixel, which settles what single pixels cannot."""

    fusion: Fusion
    log_priors: Array
    weight: float
    """Of its evidence against the prior. It is less where the evidence is patchy, and so more is smoothed away."""
    tolerance: Array
    """`(class, class)`: how far a pixel may be one class where the coarse map has another, from 0 to 1."""
    fragmentation: float = 0.0
    """How far the land is in patches too small for their surroundings, from 0 to 1."""

    def odds(self, features: list[Array]) -> Array:
        """Log posterior odds against each place's best class, from its surroundings alone."""
        evidence = self.fusion.evidence(features) + self.log_priors.astype(np.float32)[:, None, None]
        return np.asarray(np.maximum(evidence - evidence.max(axis=0), MIN_LOG_ODDS))

    def belief(self, odds: Array, edge_weights: Array) -> Array:
        return potts.marginals(np.float32(self.weight) * odds, COARSE_STRENGTH, edge_weights)

    def probability(self, odds: Array, belief: Array) -> Array:
        """Beliefs are nearly all 0 or 1. The odds know which places are uncertain, and borders always are."""
        support = smooth(np.nan_to_num(belief), BORDER)
        return normalised(np.exp(odds / ODDS_TEMPERATURE) * (1 + np.float32(TRUST / self.weight) * support))

    def map(self, features: list[Array], evidence: Array, edge_weights: Array) -> tuple[Array, Array]:
        """The belief and the probability. In fragmented land, the pixels' own `evidence` has a vote in both."""
        odds = self.odds(features)
        if not self.fragmentation:
            belief = self.belief(odds, edge_weights)
            return belief, self.probability(odds, belief)
        votes, share = fragmentation.votes(evidence, self.log_priors), VOTES_SHARE * self.fragmentation
        belief = self.belief(odds + VOTES_WEIGHT * self.fragmentation / self.weight * np.log(votes), edge_weights)
        return belief, (1 - share) * self.probability(odds, belief) + share * votes


@dataclass(frozen=True, eq=False)
class Model:
    numbers: Array
    """The label of each class."""
    inputs: Inputs
    pixels: Fusion
    strength: float
    error_rate: float = 0.0
    """The share of held-out training that pixels alone got wrong."""
    context: Context | None = None
    # One pixel of the texture's coarsest level.
    alignment = 8

    @property
    def halo(self) -> int:
        return 2 * potts.HALO if self.context else potts.HALO

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """The labels, 0 where the image is missing, and the probabilities, NaN there."""
        views = self.inputs.views(tile)
        evidence, edge_weights = self.pixels.evidence(views), self.inputs.edge_weights(views[0])
        if not (context := self.context):
            belief = potts.marginals(evidence, self.strength, edge_weights)
            probability = temperature_scaled(belief, self.inputs.correlation_factor, self.error_rate)
            return decide(belief, self._with_novelty(probability, views[0]), self.numbers)
        features, coarse_edge_weights = (
            surroundings.describe(self.inputs, views),
            self.inputs.coarse_edge_weights(views[0]),
        )
        coarse, probability = (
            _doubled(part, tile.shape[1:]) for part in context.map(features, evidence[:, ::2, ::2], coarse_edge_weights)
        )
        allowed = np.tensordot(context.tolerance.astype(np.float32), coarse, 1)
        belief = potts.marginals(evidence + np.log(allowed), self.strength, edge_weights)
        # A feature that the coarse map does not show is as probable as its own pixels make it.
        agreement = (belief * coarse).sum(axis=0)
        probability = agreement * probability + (1 - agreement) * softmax(evidence, axis=0)
        return decide(belief, self._with_novelty(probability, views[0]), self.numbers)

    def novelty(self, components: Array) -> Array:
        """The probability that each place is of no known class, by how far it lies from the nearest."""
        densities = self.pixels.densities[0]
        assert isinstance(densities, ClassDensities)
        nearest = densities.clusters.distances(components.reshape(len(components), -1)).min(axis=0)
        logs = np.log1p(nearest / len(components)).reshape(components.shape[1:])
        return np.asarray(expit(NOVELTY_SLOPE * (smooth_known(logs, np.isfinite(logs), BORDER) - np.log1p(NOVEL**2))))

    def _with_novelty(self, probability: Array, components: Array) -> Array:
        """Ground unlike every class may be any of them, however much nearer it is to one."""
        novelty = interpolate(self.novelty(components[:, ::2, ::2]), (LINEAR, LINEAR), probability.shape[1:])
        return np.asarray(probability + novelty.clip(0, MAX_NOVELTY) * (1 / len(probability) - probability))


def _doubled(probability: Array, shape: tuple[int, ...]) -> Array:
    """From every second pixel to all. A missing one has no opinion."""
    return normalised(interpolate(np.nan_to_num(probability), (LINEAR, LINEAR), shape) + np.float32(1e-6))
