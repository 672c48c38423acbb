"""Several sources' evidence as one: a sum of log-likelihoods, weighted by how each does on held-out training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fieldwise.core.types import Array
from fieldwise.tasks.classification.densities import CategoryDistributions, ClassDensities, split_classes
from fieldwise.tasks.classification.examples import ALWAYS_KEPT, Examples

# Classes get up to this many clusters each, if that cuts the held-out log loss to this share and by this many nats.
MAX_CLUSTERS, CLUSTERS_SHARE, CLUSTERS_GAIN = 3, 0.85, 0.02
# Weights are scored on this many pixels of each class.
SCORED_PIXELS = 300
# No source may put a class further behind than this, in nats, so that one stray patch does not set its weight.
MIN_LOG_ODDS = -60
# The ridge penalty that holds each weight to its default. It decides where the classes are separable, and the data
# cannot.
RIDGE = 0.01
# A source counts at most as much as its likelihood says.
MAX_WEIGHT = 1.0


class Source(NamedTuple):
    """One set of features."""

    input: int
    """What it is made from: 0 for the image, and from 1 on for the further inputs, which may have gaps."""
    categorical: bool = False


@dataclass(frozen=True, eq=False)
class Fusion:
    densities: tuple[ClassDensities | CategoryDistributions, ...]
    inputs: Array
    """The input of each source."""
    weights: Array
    """`(pattern, source)`. Bit n - 1 of a pattern says that input n is there, so that others make up for a gap."""

    def evidence(self, features: Sequence[Array]) -> Array:
        """The `(class, ...)` evidence of each source's `(feature, ...)` values, NaN where the image is missing."""
        points = [values.reshape(len(values), -1) for values in features]
        patterns = _patterns(points, self.inputs) if len(self.weights) > 1 else 0
        total: Array = np.zeros((), np.float32)
        for n, (densities, values, weights) in enumerate(zip(self.densities, points, self.weights.T, strict=True)):
            if n == 0 or weights.any():
                scores = densities.log_likelihood(values)
                scores *= weights.astype(np.float32)[patterns]
                total = scores if n == 0 else total + (np.nan_to_num(scores) if self.inputs[n] else scores)
        return total.reshape(-1, *features[0].shape[1:])

    def refitted(self, points: Sequence[Array], classes: Array, weights: Array) -> Self:
        """The same weights on densities from other examples."""
        count, densities = int(classes.max()) + 1, []
        for old, values in zip(self.densities, points, strict=True):
            max_clusters = int(np.bincount(old.owners).max()) if isinstance(old, ClassDensities) else 1
            densities.append(old.fit(values, classes, count, split_classes(values, classes, max_clusters), weights))
        return replace(self, densities=tuple(densities))


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A fusion, and the same without each fold of its training."""

    whole: Fusion
    without: dict[int, Fusion]

    @classmethod
    def run(cls, sources: Sequence[Source], points: Sequence[Array], examples: Examples) -> Self:
        """`points` are each source's `(feature, example)` values."""
        scored = examples.thinned(SCORED_PIXELS)
        scored = scored[examples.folds[scored] != ALWAYS_KEPT]
        tried = [_try_source(*pair, examples, scored) for pair in zip(sources, points, strict=True)]
        inputs = np.array([source.input for source in sources])
        scores = np.stack([scores for _, scores in tried])
        defaults = np.array([1 / np.sqrt(len(values)) for values in points]) / len(points)
        patterns = _patterns([values[:, scored] for values in points], inputs)
        weights = np.zeros((2 ** inputs.max(), len(sources)))
        for pattern, row in enumerate(weights):
            used, able = (2 * pattern + 1) >> inputs & 1 == 1, patterns & pattern == pattern
            row[used] = _weigh(scores[used][..., able], defaults[used], examples, scored[able])[0]
        fusions = {
            fold: Fusion(tuple(densities[fold] for densities, _ in tried), inputs, weights) for fold in tried[0][0]
        }
        return cls(fusions[ALWAYS_KEPT], fusions)

    def held_out(self, points: Sequence[Array], folds: Array) -> Array:
        """The evidence of each point under the densities that never saw its fold."""
        order = np.argsort(folds, kind="stable")
        parts = [self.without[fold].evidence([p[:, folds == fold] for p in points]) for fold in np.unique(folds)]
        return np.hstack(parts)[:, np.argsort(order)]


def _try_source(
    source: Source, points: Array, examples: Examples, scored: Array
) -> tuple[dict[int, ClassDensities | CategoryDistributions], Array]:
    """The densities without each fold, and the scored pixels' log odds, with one cluster for a class or several."""
    kind = CategoryDistributions if source.categorical else ClassDensities
    best, bar = None, np.inf
    for max_clusters in (1,) if source.categorical else (1, MAX_CLUSTERS):
        if bar <= 0:
            break
        cells = split_classes(points, examples.classes, max_clusters)
        densities: dict[int, ClassDensities | CategoryDistributions] = {}
        scores = np.empty((examples.count, len(scored)), np.float32)
        for fold in {ALWAYS_KEPT, *np.unique(examples.folds).tolist()}:
            kept, held = (examples.folds != fold) | (fold == ALWAYS_KEPT), examples.folds[scored] == fold
            densities[fold] = kind.fit(points[:, kept], examples.classes[kept], examples.count, cells[kept])
            scores[:, held] = densities[fold].log_likelihood(points[:, scored[held]])
        scores = np.nan_to_num(np.maximum(scores - scores.max(axis=0), MIN_LOG_ODDS))
        log_loss = _weigh(scores[None], np.array([1 / np.sqrt(len(points))]), examples, scored)[1]
        if log_loss < bar:
            best, bar = (densities, scores), min(CLUSTERS_SHARE * log_loss, log_loss - CLUSTERS_GAIN)
    assert best
    return best


def _weigh(scores: Array, defaults: Array, examples: Examples, scored: Array) -> tuple[Array, float]:
    """The weights of least log loss, and that loss, from the `(source, class, pixel)` log odds of `scored`."""
    if not len(scored):
        return defaults, 0.0
    classes = examples.classes[scored]
    truth, log_priors = classes == np.arange(examples.count)[:, None], examples.log_priors[:, None]
    shares = np.exp(examples.log_priors)[classes] / np.bincount(classes)[classes]
    shares /= shares.sum()
    scores, ridge = scores.astype(float), RIDGE + 1 / len(scored)

    def log_loss(weights: Array) -> tuple[float, Array]:
        log_posterior = log_softmax(np.tensordot(weights, scores, 1) + log_priors, axis=0)
        slope = np.tensordot(scores, (np.exp(log_posterior) - truth) * shares, 2)
        away = weights - defaults
        return ridge * away @ away - (log_posterior * truth).sum(axis=0) @ shares, slope + 2 * ridge * away

    found = minimize(log_loss, defaults, jac=True, bounds=[(0, MAX_WEIGHT)] * len(defaults), tol=1e-5)
    return found.x, float(found.fun)


def _patterns(points: Sequence[Array], inputs: Array) -> Array:
    patterns = np.zeros(points[0].shape[1], int)
    for values, number in zip(points, inputs, strict=True):
        if number:
            patterns |= np.isfinite(values[0]) << (number - 1)
    return patterns
