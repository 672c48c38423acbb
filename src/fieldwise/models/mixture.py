"""The cluster-based probability model: one Gaussian for each cell of a clustered sample."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed

# Whitened values held at once while scoring: 4 MB, which stays in cache.
SCORING_BLOCK = 2**19
# A cell is split on its leading principal axes; further ones add noise to the choice, not structure.
SPLIT_AXES = 8
# Passes of reassignment after each round of splits. More gain little until the last round.
PASSES_BETWEEN_SPLITS = 3
MAX_PASSES = 10_000
# The default floor, and the least that rounding leaves a covariance positive under, as shares of the samples' variance.
USUAL_FLOOR, MIN_FLOOR = 1e-6, 1e-12


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """The density p(x) = sum_m w_m N(x; mu_m, C_m).

    Parameters
    ----------
    weights : array of shape (m,)
        The w, each above zero.
    means : array of shape (m, d)
        The mu.
    covariances : array of shape (m, d, d)
        The C, each symmetric and positive definite.

    References
    ----------
    .. [1] Popat and Picard (1997), "Cluster-based probability model and its application to image and texture
       processing", IEEE Transactions on Image Processing 6(2), 268-284.

    Examples
    --------
    >>> truth = GaussianMixture(np.array([0.25, 0.75]), np.array([[-5.0], [5.0]]), np.ones((2, 1, 1)))
    >>> found = GaussianMixture.fit(truth.sample(4000, rng=0), 2)
    >>> np.sort(found.means.ravel()).round().tolist()
    [-5.0, 5.0]
    """

    weights: Array
    means: Array
    covariances: Array

    def __post_init__(self) -> None:
        for name in ("weights", "means", "covariances"):
            object.__setattr__(self, name, checks.finite(name, getattr(self, name), checks.LARGEST_VARIANCE))
        shape = self.means.shape
        if len(shape) != 2 or (self.weights.shape, self.covariances.shape) != (shape[:1], (*shape, shape[1])):
            raise InputError("Give weights of shape (m,), means of (m, d) and covariances of (m, d, d).")
        if not (self.means.size and np.all(self.weights > 0)):
            raise InputError("A mixture needs at least one component and one dimension, and weights above zero.")

    @classmethod
    def fit(
        cls,
        samples: Array,
        components: int,
        *,
        separable: bool = False,
        zero_mean: bool = False,
        floor: float | None = None,
        passes: int = 10,
    ) -> "GaussianMixture":
        """Fit a Gaussian to each cell of a divisive clustering, by splitting cells and reassigning samples.

        Parameters
        ----------
        samples : array of shape (count, dimension)
            All finite.
        components : int
            The most cells. Few or identical samples give fewer.
        separable : bool
            Keep the covariances diagonal.
        zero_mean : bool
            Tell cells apart by their covariances alone.
        floor : float, optional
            A variance added to every cell, under which differences do not count. By default, a millionth of each
            coordinate's own.
        passes : int
            Rounds of reassignment after the last split.

        Returns
        -------
        GaussianMixture
        """
        samples, units = checks.finite("samples", samples), np.ones(1)
        if samples.ndim != 2 or not samples.size:
            raise InputError(f"Give samples of shape (count, dimension), not {samples.shape}.")
        components = checks.whole("components", components, 1, checks.MAX_SAMPLE_VALUES)
        passes = checks.whole("passes", passes, 0, MAX_PASSES)
        if floor is None:
            units = _units(samples)
            samples, floor = samples / units, USUAL_FLOOR
        floor = checks.positive("floor", floor)
        largest = np.max(np.square(samples).mean(axis=0) if zero_mean else samples.var(axis=0))
        clustering = _Clustering(samples, separable, zero_mean, max(floor, MIN_FLOOR * largest))
        cells = [np.arange(len(samples))]
        while (before := len(cells)) < components:
            cells = clustering.split(cells, min(components - before, (before + 1) // 2))
            cells = clustering.reassign(cells, PASSES_BETWEEN_SPLITS)
            if len(cells) <= before:
                break
        found = clustering.mixture(clustering.reassign(cells, passes))
        return cls(found.weights, found.means * units, found.covariances * np.outer(units, units))

    def score(self, samples: Array) -> NDArray[np.floating]:
        """The log density of each sample.

        Parameters
        ----------
        samples : array of shape (count, dimension)
            A sample with a NaN is missing.

        Returns
        -------
        array of shape (count,)
            In nats, and NaN for a missing sample.
        """
        return np.asarray(logsumexp(self.log_joint(samples), axis=1))

    def responsibilities(self, samples: Array) -> NDArray[np.floating]:
        """The posterior probability of each component.

        Parameters
        ----------
        samples : array of shape (count, dimension)
            A sample with a NaN is missing.

        Returns
        -------
        array of shape (count, m)
            Each row adds up to 1.
        """
        return np.asarray(softmax(self.log_joint(samples), axis=1))

    def log_joint(self, samples: Array) -> NDArray[np.floating]:
        """The log of the joint density of each sample and component: log w_m + log N(x; mu_m, C_m).

        Parameters
        ----------
        samples : array of shape (count, dimension)
            A sample with a NaN is missing.

        Returns
        -------
        array of shape (count, m)
        """
        constants = np.log(self.weights) - self.log_volumes - self.means.shape[1] / 2 * np.log(2 * np.pi)
        return np.asarray(constants - self.distances(self.checked(samples).T).T / 2)

    def distances(self, points: Array) -> NDArray[np.floating]:
        """The squared Mahalanobis distance from each component to each point.

        Parameters
        ----------
        points : array of shape (dimension, count)
            Floating point. They are not checked.

        Returns
        -------
        array of shape (m, count)
            In the points' precision.
        """
        components, dimension = self.means.shape
        stacked = self.whiteners.reshape(-1, dimension).astype(points.dtype)
        centres = (self.whiteners @ self.means[..., None]).reshape(-1, 1).astype(points.dtype)
        distances = np.empty((components, points.shape[1]), points.dtype)
        step = max(1, SCORING_BLOCK // centres.size)
        for start in range(0, points.shape[1], step):
            white = np.dot(stacked, points[:, start : start + step])
            white -= centres
            white = white.reshape(components, dimension, -1)
            np.einsum("mdn,mdn->mn", white, white, out=distances[:, start : start + step])
        return distances

    @property
    def log_volumes(self) -> NDArray[np.floating]:
        """Half the log determinant of each covariance."""
        return np.asarray(-np.log(self.whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1))

    @cached_property
    def whiteners(self) -> NDArray[np.floating]:
        """The inverse of each covariance's Cholesky factor."""
        return np.asarray(np.linalg.inv(self._roots))

    @cached_property
    def _roots(self) -> Array:
        with suppress(np.linalg.LinAlgError):
            roots = np.linalg.cholesky(self.covariances)
            spreads = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))[..., None]
            if np.all(np.abs(self.covariances - self.covariances.mT) <= USUAL_FLOOR * spreads * spreads.mT):
                return np.asarray(roots)
        raise InputError("Every covariance must be symmetric and positive definite.")

    def checked(self, samples: Any) -> NDArray[np.floating]:
        """Samples as the other methods take them.

        Parameters
        ----------
        samples : array_like of shape (count, dimension)
            Any other shape is refused.

        Returns
        -------
        array of shape (count, dimension)
            In double precision, and NaN where masked or infinite.
        """
        values = checks.real("samples", samples)
        if values.shape[1:] != self.means.shape[1:]:
            raise InputError(f"Give samples of shape (count, {self.means.shape[1]}), not {values.shape}.")
        return values.astype(float, copy=False)

    def marginal(self, dimension: int) -> Self:
        """The distribution of the first coordinates.

        Parameters
        ----------
        dimension : int
            How many to keep.

        Returns
        -------
        GaussianMixture
        """
        dimension = checks.whole("dimension", dimension, 1, self.means.shape[1])
        return replace(self, means=self.means[:, :dimension], covariances=self.covariances[:, :dimension, :dimension])

    def sample(self, count: int, *, rng: Seed = None) -> NDArray[np.floating]:
        """Draw independent samples.

        Parameters
        ----------
        count : int
            How many to draw.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of shape (count, dimension)
        """
        count = checks.whole("count", count, 0, checks.MAX_SAMPLE_VALUES // self.means.size)
        return self.sample_given(np.empty((count, 0)), rng=rng)

    def sample_given(self, known: Array, *, rng: Seed = None) -> NDArray[np.floating]:
        """Draw the last coordinates from their conditional distribution, given the first.

        Parameters
        ----------
        known : array of shape (count, k)
            The first k coordinates of each sample.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of shape (count, dimension - k)
        """
        rng, known = np.random.default_rng(rng), checks.finite("known", known)
        if known.ndim != 2 or known.shape[1] > self.means.shape[1]:
            raise InputError(f"Give known as rows of up to {self.means.shape[1]} coordinates, not {known.shape}.")
        count, split = known.shape
        odds = self.marginal(split).log_joint(known) if split else np.log(self.weights)
        chosen = np.argmax(odds + rng.gumbel(size=(count, len(self.weights))), axis=1)
        drawn = rng.standard_normal((count, self.means.shape[1] - split))
        for component, (mean, root) in enumerate(zip(self.means, self._roots, strict=True)):
            rows = chosen == component
            white = np.linalg.solve(root[:split, :split], (known[rows] - mean[:split]).T).T
            drawn[rows] = mean[split:] + np.hstack([white, drawn[rows]]) @ root[split:].T
        return drawn


def _units(samples: Array) -> Array:
    """Each coordinate's standard deviation or, if it is constant, its size."""
    ranges = np.ptp(samples, axis=0)
    sizes = np.where(ranges, ranges, np.where(samples[0], np.abs(samples[0]), 1))
    checks.workable("A coordinate's range", sizes.min())
    return np.where(ranges, samples.std(axis=0), sizes)


@dataclass(frozen=True)
class _Clustering:
    """Divisive clustering by likelihood. A cell is an array of sample numbers."""

    samples: Array
    separable: bool
    zero_mean: bool
    floor: float

    def moments(self, cell: Array) -> tuple[Array, Array]:
        points = self.samples[cell]
        mean = np.zeros(points.shape[1]) if self.zero_mean else points.mean(axis=0)
        points -= mean
        scatter = np.diag(np.square(points).sum(axis=0)) if self.separable else points.T @ points
        return mean, scatter / len(cell) + self.floor * np.eye(len(mean))

    def mixture(self, cells: list[Array]) -> GaussianMixture:
        means, covariances = zip(*map(self.moments, cells), strict=True)
        sizes = np.array([len(cell) for cell in cells])
        return GaussianMixture(sizes / sizes.sum(), np.array(means), np.array(covariances))

    def reassign(self, cells: list[Array], passes: int) -> list[Array]:
        for _ in range(passes):
            mixture = self.mixture(cells)
            # The expected score if the samples carried the floor as noise, which is what the cells are fitted to.
            blur = self.floor * np.trace(np.linalg.inv(mixture.covariances), axis1=1, axis2=2) / 2
            labels = np.argmax(mixture.log_joint(self.samples) - blur, axis=1)
            cells = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        return cells

    def split(self, cells: list[Array], count: int) -> list[Array]:
        """Halve the `count` cells that gain most by it."""
        halves = [min(self.halvings(cell), key=self.cost, default=[cell]) for cell in cells]
        gains = [self.cost([cell]) - self.cost(parts) for cell, parts in zip(cells, halves, strict=True)]
        best = set(np.argsort(gains)[-count:])
        return [part for n, cell in enumerate(cells) for part in (halves[n] if n in best else [cell])]

    def cost(self, cells: list[Array]) -> float:
        return sum(len(cell) * float(np.linalg.slogdet(self.moments(cell)[1])[1]) for cell in cells)

    def halvings(self, cell: Array) -> Iterator[list[Array]]:
        """Ways to halve a cell: by position, by energy, and by the direction that the energy takes."""
        mean, covariance = self.moments(cell)
        variances, axes = np.linalg.eigh(covariance)
        white = (self.samples[cell] - mean) @ (axes / np.sqrt(variances))
        leading = white[:, -SPLIT_AXES:]
        products = np.einsum("ni,nj->nij", leading, leading).reshape(len(cell), -1)
        products /= 1 + np.square(leading).sum(axis=1, keepdims=True)
        products -= products.mean(axis=0)
        direction = products @ np.linalg.eigh(products.T @ products)[1][:, -1]
        sides = [np.log1p(np.square(white).sum(axis=1)), direction, *([] if self.zero_mean else leading.T)]
        for side in sides:
            above = side > side.mean()
            # A cell with no more points than dimensions has a singular covariance.
            if min(above.sum(), (~above).sum()) > len(mean):
                yield [cell[above], cell[~above]]
