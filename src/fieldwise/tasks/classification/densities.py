"""What each class looks like to one source. Points are `(feature, count)`, NaN where the source is missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.mixture import GaussianMixture

# Degrees of freedom. A few training areas never show all of a class, so its tails must be heavy.
DEGREES_OF_FREEDOM = 4
# Steps towards the t distribution's own estimate, in up to this many dimensions. In more, they gain nothing for their
# cost.
REWEIGHTINGS, MAX_REWEIGHTED = 3, 4
# Every covariance takes at least this share from the pooled one, and this share of the pooled variances on top.
POOLED_SHARE, RIDGE = 0.1, 0.02
# A variance that keeps a class of identical pixels from being a spike. Features have noise of 1 or less.
MIN_VARIANCE = 1e-4
# A class is clustered on this many points for each cluster, and has a further cluster only for so many more.
CLUSTERING_POINTS, POINTS_PER_CLUSTER = 150, 10
# Each class is taken to have met every category as if in this share of its training.
UNSEEN_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class ClassDensities:
    """The cluster-based model of each class, with Student's t in place of each Gaussian."""

    clusters: GaussianMixture
    """The weights add up to 1 within each class."""
    owners: Array
    """The class of each cluster, in order."""

    @classmethod
    def fit(cls, points: Array, classes: Array, count: int, cells: Array, weights: Array | None = None) -> Self:
        """`cells` splits each of `count` classes into clusters. A class with no point gets the density of them all."""
        points = points.astype(float)
        weights = np.ones(len(classes)) if weights is None else weights
        seen = np.isfinite(points[0])
        if not seen.any():
            points, seen = np.zeros_like(points), ~seen
        groups = [
            (owner, np.flatnonzero(members & (cells == cell)))
            for owner in range(count)
            for members in [seen & (classes == owner)]
            for cell in np.unique(cells[members])
        ]
        groups += [(owner, np.flatnonzero(seen)) for owner in set(range(count)) - {owner for owner, _ in groups}]
        groups.sort(key=lambda group: group[0])
        owners, sizes, masses = np.array([(owner, len(rows), weights[rows].sum()) for owner, rows in groups]).T
        means, scatters = map(np.array, zip(*(_moments(points[:, r], weights[r]) for _, r in groups), strict=True))
        identity = np.eye(len(points))
        # Large classes count for more, but not in proportion: their pixels are mostly each other's neighbours.
        pooled = np.average(scatters, axis=0, weights=np.sqrt(sizes)) + identity / seen.sum()
        borrowed = np.maximum(POOLED_SHARE, len(points) / (len(points) + sizes))[:, None, None]
        covariances = (1 - borrowed) * scatters + borrowed * pooled + (RIDGE * pooled + MIN_VARIANCE) * identity
        owners = owners.astype(int)
        return cls(GaussianMixture(masses / np.bincount(owners, masses)[owners], means, covariances), owners)

    def log_likelihood(self, points: Array) -> Array:
        """`(class, count)`, up to a constant."""
        scores = self.clusters.distances(points)
        scores += DEGREES_OF_FREEDOM
        np.log(scores, out=scores)
        scores *= -(DEGREES_OF_FREEDOM + len(points)) / 2
        scores += (np.log(self.clusters.weights) - self.clusters.log_volumes).astype(scores.dtype)[:, None]
        if len(self.owners) == self.owners[-1] + 1:
            return scores
        return np.stack([_log_sum(part) for part in np.split(scores, np.flatnonzero(np.diff(self.owners)) + 1)])


@dataclass(frozen=True, eq=False)
class CategoryDistributions:
    """How often each class lies on each category of a map, whose legend need not be ours."""

    categories: Array
    log_probabilities: Array
    """`(class, category)`, and a last column of zeros for categories that no training met."""

    @classmethod
    def fit(cls, points: Array, classes: Array, count: int, cells: Array, weights: Array | None = None) -> Self:
        seen = np.isfinite(points[0])
        categories, columns = np.unique(points[0, seen], return_inverse=True)
        table = np.zeros((count, len(categories)))
        np.add.at(table, (classes[seen], columns), 1 if weights is None else weights[seen])
        table = table / np.maximum(table.sum(axis=1, keepdims=True), 1e-30) + UNSEEN_SHARE / max(len(categories), 1)
        return cls(categories, np.pad(np.log(table / table.sum(axis=1, keepdims=True)), ((0, 0), (0, 1))))

    def log_likelihood(self, points: Array) -> Array:
        columns = np.searchsorted(self.categories, points[0])
        columns[np.append(self.categories, np.nan)[columns] != points[0]] = -1
        return np.asarray(self.log_probabilities.astype(np.float32)[:, columns])


def split_classes(points: Array, classes: Array, max_clusters: int) -> Array:
    """The cluster of each point within its class."""
    cells = np.zeros(len(classes), int)
    for owner in np.unique(classes) if max_clusters > 1 else ():
        rows = np.flatnonzero((classes == owner) & np.isfinite(points[0]))
        if (count := min(max_clusters, len(rows) // POINTS_PER_CLUSTER)) > 1:
            members, step = points[:, rows].T, 1 + len(rows) // (count * CLUSTERING_POINTS)
            centred = members - members[::step].mean(axis=0, dtype=float)
            # The centres of n clusters span n - 1 directions, and those are among the widest.
            leading = centred @ np.linalg.eigh(centred[::step].T @ centred[::step])[1][:, -count:]
            some = leading[::step]
            # The floor keeps a run of identical pixels from being a cluster.
            floor = float(some.var(axis=0).mean()) / (2 * count) ** 2 + MIN_VARIANCE
            mixture = GaussianMixture.fit(some, count, separable=True, floor=floor, passes=1)
            cells[rows] = mixture.log_joint(leading).argmax(axis=1)
    return cells


def within_class_correlation(values: Array, labels: Array) -> float:
    """How alike neighbours in a `(row, col)` image are once their classes' means are taken out, from 0 to 1."""
    known = np.isfinite(values)
    sums, sizes = (np.bincount(labels[known], each, labels.max() + 1) for each in (values[known], None))
    residuals = values - (sums / np.maximum(sizes, 1))[labels]
    products = np.concatenate([(each[1:] * each[:-1]).ravel() for each in (residuals, residuals.T)])
    products = products[np.isfinite(products)]
    return float(np.clip(products.mean() / max(np.mean(residuals[known] ** 2), 1e-9), 0, 1)) if products.size else 0.0


def _moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The centre and scatter of Student's t, by reweighting.

    A plain mean lies off the peak of a skewed class, such as one-look speckle, whose pixels then favour the next class.
    """
    dimension, shares = len(points), weights / weights.sum()
    for remaining in reversed(range(1 + REWEIGHTINGS * (dimension <= MAX_REWEIGHTED))):
        mean = points @ shares
        centred = points - mean[:, None]
        scatter = centred * shares @ centred.T
        if remaining:
            precision = np.linalg.inv(scatter + (RIDGE * scatter + MIN_VARIANCE) * np.eye(dimension))
            shares = weights / (DEGREES_OF_FREEDOM + np.einsum("dn,dn->n", precision @ centred, centred))
            shares /= shares.sum()
    return mean, scatter


def _log_sum(scores: Array) -> Array:
    """Unlike scipy's, this is quick in single precision."""
    best = scores.max(axis=0)
    return np.asarray(best + np.log(np.exp(np.maximum(scores - best, -30)).sum(axis=0)))
