"""Soft nearest neighbours under time warping, in a metric that is learned from the examples.

Features come as (sign, 2, frame, feature): each sign as it was made, and its mirror image.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, special

from fieldwise.apps.signs.warping import warping_distances
from fieldwise.core.types import Array

DIMENSIONS = 96
# The identity's weight in the within-class covariance, as a part of its own mean variance.
SHRINKAGE = 0.3
# The examples of a gloss that are within about this distance of the nearest also count.
SOFTNESS = 0.06
# An example's distance from other glosses is the mean of so many, among a cohort of at most so many.
NEIGHBOURS, MAX_COHORT = 15, 700


@dataclass(frozen=True)
class Matcher:
    centre: Array
    projection: Array
    templates: Array
    """(example, frame, dimension)."""
    labels: Array
    offsets: Array
    """What is taken off each example's distances."""
    sharpness: float = 1.0
    """The inverse of the softmax's temperature."""

    @classmethod
    def fit(cls, examples: Array, labels: Array) -> Self:
        chosen = _in_one_handedness(examples, labels)
        centre = chosen.mean(axis=(0, 1))
        matcher = cls(centre, _discriminants(chosen - centre, labels), chosen, labels, np.zeros(len(labels)))
        templates = matcher.embedded(chosen)
        return replace(matcher, templates=templates, offsets=_hubness(templates, labels))

    def embedded(self, features: Array) -> Array:
        """Frames are drawn halfway to the unit sphere, so that a badly tracked one is not far from everything."""
        projected = (features - self.centre) @ self.projection
        return np.asarray(projected / np.sqrt(np.linalg.norm(projected, axis=-1, keepdims=True) + 1e-12), np.float32)

    def scores(self, signs: Array, glosses: int) -> Array:
        """(sign, gloss): minus the distance in the likelier handedness. Minus infinity for a gloss with no example."""
        queries = self.embedded(signs.reshape(-1, *signs.shape[2:]))
        distances = (warping_distances(queries, self.templates) - self.offsets).reshape(len(signs), 2, -1)
        order = np.argsort(self.labels, kind="stable")
        known, starts, counts = np.unique(self.labels[order], return_index=True, return_counts=True)
        pooled = np.logaddexp.reduceat(-distances[..., order].astype(float) / SOFTNESS, starts, axis=-1) - np.log(
            counts
        )
        scores = np.full((len(signs), glosses), -np.inf)
        scores[:, known] = SOFTNESS * special.logsumexp(pooled, axis=1)
        return scores


def evenly(places: Array, most: int) -> Array:
    """All of them, or so many at even steps."""
    return np.asarray(places[np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)])


def _in_one_handedness(examples: Array, labels: Array) -> Array:
    """Each example or its mirror image, whichever is nearer to the others of its gloss."""
    means, flipped = examples.mean(axis=2), np.zeros(len(labels), int)
    typical = means[:, 0].mean(axis=0)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        total = typical + means[members, 0].sum(axis=0)
        # One at a time, or two opposite examples would change places for ever.
        for member in np.tile(members, 2):
            total -= means[member, flipped[member]]
            flipped[member] = np.linalg.norm(means[member] - total / len(members), axis=1).argmin()
            total += means[member, flipped[member]]
    return np.asarray(examples[np.arange(len(labels)), flipped])


def _discriminants(centred: Array, labels: Array) -> Array:
    """Regularised linear discriminant analysis (LDA), with a class for each frame of each gloss.

    With one example of each gloss it is principal component analysis. The projected frames have unit total variance.
    """
    width = centred.shape[-1]
    residuals = centred.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= centred[labels == label].mean(axis=0)
    total, within = (
        rows.T @ rows / len(rows) for rows in (a.reshape(-1, width).astype(float) for a in (centred, residuals))
    )
    # The second term is one example's worth of prior belief that all features vary alike.
    ridge = (SHRINKAGE * np.trace(within) + np.trace(total) / len(labels)) / width + 1e-9
    variances, axes = linalg.eigh(total, within + ridge * np.eye(width))
    return np.asarray(axes[:, -DIMENSIONS:] / np.sqrt(variances[-DIMENSIONS:].sum() + 1e-9), np.float32)


def _hubness(templates: Array, labels: Array) -> Array:
    """Cross-domain similarity local scaling (CSLS): a bland example, which is near to everything, is moved away."""
    cohort = evenly(np.arange(len(labels)), MAX_COHORT)
    distances = np.where(labels[:, None] == labels[cohort], np.inf, warping_distances(templates, templates[cohort]))
    nearest = np.ma.masked_invalid(np.sort(distances, axis=1)[:, :NEIGHBOURS]).mean(axis=1)
    return np.asarray(np.ma.filled(nearest - nearest.mean(), 0) / 2, np.float32)
