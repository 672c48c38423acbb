"""Classes without training: start with too many, merge the closest, and keep the minimum description length (MDL)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification import surroundings
from fieldwise.tasks.classification.bands import measured
from fieldwise.tasks.classification.densities import ClassDensities, split_classes, within_class_correlation
from fieldwise.tasks.classification.fusion import MAX_CLUSTERS, Fusion
from fieldwise.tasks.classification.inputs import CORRELATION_POWER, Inputs, montage
from fieldwise.tasks.classification.model import Model

# The first clusters: this many, or this many more than were asked for.
FIRST_CLASSES, SPARE_CLASSES = 16, 6
# The prior while classes are sought. It only has to keep noise from being a class.
SEARCH_STRENGTH = 2.5
# Densities in more dimensions than this overstate their evidence in proportion, as fits to training show.
TRUSTED_DIMENSIONS = 4
POLISHING_ROUNDS = 3
# Residuals that are more alike than this are a trend, and no measure of how many samples are independent.
MAX_CORRELATION = 0.7


class Partition(NamedTuple):
    evidence: Array
    labels: Array
    """Classes from 0, and -1 where missing."""


def cluster(inputs: Inputs, sample: Array, count: int | None) -> Model:
    """`count` classes or, with None, as many as describe the sample most briefly. They are numbered from dark."""
    valid = measured(sample[: len(inputs.sensors[0])])
    if not valid[:, ::2, ::2].any():  # The search sees every second pixel, so it must be shown each one twice.
        sample = sample.repeat(2, axis=2).repeat(2, axis=3)
    views = [montage(view) for view in inputs.views(sample)]
    search = _Search([view[:, ::2, ::2].copy() for view in views], inputs.edge_weights(views[0], 2))
    labels = _first_labels(inputs, views[0], max(FIRST_CLASSES, (count or 0) + SPARE_CLASSES))
    partition = search.improved(search.improved(labels).labels)
    share = search.independent_share(partition.labels)
    best, least = partition, np.inf
    while True:
        if (nats := search.description_length(partition, share)) < least or count:
            best, least = partition, nats
        if partition.labels.max() < (count or 1):
            break
        partition = search.improved(_merged(partition))
    for _ in range(POLISHING_ROUNDS):
        polished = search.improved(best.labels)
        best = polished if polished.labels.max() == best.labels.max() else best
    known = best.labels >= 0
    brightness = np.bincount(best.labels[known], search.views[0][0][known]) / np.bincount(best.labels[known])
    # Several clusters to a class follow its skew, such as that of one-look speckle.
    fusion = search.fitted(np.where(known, np.argsort(np.argsort(brightness))[best.labels], -1), MAX_CLUSTERS)
    # Under a weaker prior than the one they were found with, the classes would be speckled with each other.
    least = SEARCH_STRENGTH * inputs.correlation_factor**CORRELATION_POWER
    strength = max(inputs.strength(fusion, sample), least) if len(brightness) > 1 else 0.0
    return Model(np.arange(1, len(brightness) + 1), inputs, fusion, strength)


@dataclass(frozen=True, eq=False)
class _Search:
    """Every second pixel of a sample."""

    views: list[Array]
    edge_weights: Array

    def fitted(self, labels: Array, clusters: int = 1) -> Fusion:
        classes, count = labels[labels >= 0], int(labels.max()) + 1
        points = [view[:, labels >= 0] for view in self.views]
        densities = tuple(
            ClassDensities.fit(each, classes, count, split_classes(each, classes, clusters)) for each in points
        )
        weights = [min(1, TRUSTED_DIMENSIONS / len(view)) for view in self.views]
        return Fusion(densities, np.arange(len(densities)), np.tile(weights, (2 ** (len(densities) - 1), 1)))

    def improved(self, labels: Array) -> Partition:
        """Fit the densities to the labels, and the labels to the densities. A class that wins no pixel is dropped."""
        evidence = self.fitted(labels).evidence(self.views)
        winners = potts.marginals(evidence, SEARCH_STRENGTH, self.edge_weights).argmax(axis=0)
        labels = labels.copy()
        alive, labels[labels >= 0] = np.unique(winners[labels >= 0], return_inverse=True)
        return Partition(evidence[alive], labels)

    def independent_share(self, labels: Array) -> float:
        """How much of a fresh sample each pixel is, from how alike neighbours are within classes."""
        correlation = min(within_class_correlation(self.views[0][0], labels), MAX_CORRELATION)
        return float((1 - correlation) / (1 + correlation))

    def description_length(self, partition: Partition, independent_share: float) -> float:
        """The nats of the pixels given their classes, of the densities, and of the map."""
        labels, known = partition.labels, partition.labels >= 0
        pixels = -np.take_along_axis(partition.evidence, labels[None], 0)[0][known].sum(dtype=float)
        numbers = sum(len(view) * (len(view) + 3) / 2 * min(1, TRUSTED_DIMENSIONS / len(view)) for view in self.views)
        parameters = numbers * np.log1p(independent_share * np.bincount(labels[known])).sum() / 2
        return float(independent_share * pixels + parameters + _map_length(labels))


def _first_labels(inputs: Inputs, components: Array, count: int) -> Array:
    """Clusters of field means, in which classes stand apart that noise would blur together."""
    means = surroundings.field_means(inputs, components)[:, ::2, ::2]
    known = np.isfinite(components[0, ::2, ::2])
    labels = np.full(known.shape, -1)
    cells = split_classes(means[:, known], np.zeros(known.sum(), int), count)
    labels[known] = np.unique(cells, return_inverse=True)[1]
    return labels


def _merged(partition: Partition) -> Array:
    """Join the two classes whose pixels lose least under a density between theirs."""
    labels, known = partition.labels, partition.labels >= 0
    sizes = np.bincount(labels[known])
    scores = np.array([np.bincount(labels[known], evidence[known]) for evidence in partition.evidence]) / sizes
    losses = scores.diagonal() - scores
    costs = (losses + losses.T) / np.add.outer(1 / sizes, 1 / sizes)
    costs[np.tril_indices(len(sizes))] = np.inf
    kept, lost = np.unravel_index(costs.argmin(), costs.shape)
    return np.asarray(np.where(labels == lost, kept, labels - (labels > lost)))


def _map_length(labels: Array) -> float:
    """Each label is coded as the one above, the one to the left, or another, given whether those two agree."""
    here, above, left = labels[1:, 1:], labels[:-1, 1:], labels[1:, :-1]
    known = (here >= 0) & (above >= 0) & (left >= 0)
    codes = 3 * (above == left) + np.where(here == above, 0, np.where(here == left, 1, 2))
    counts = np.bincount(codes[known], minlength=6).reshape(2, 3)
    choices = entr(counts).sum() - entr(counts.sum(axis=1)).sum()
    return float(choices + counts[:, 2].sum() * np.log(max(labels.max(), 1)))
