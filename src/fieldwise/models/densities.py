"""The kernel estimate of a density, and its summary by the cluster-based model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed
from fieldwise.models.mixture import SCORING_BLOCK, GaussianMixture

# The bandwidth is judged on this many points, each against all the others, so that the cost grows only linearly.
MAX_SCORED = 500
# The bandwidths searched, relative to Scott's rule, which suits one Gaussian and is too wide for anything else.
SEARCH = (0.02, 2.0)
# Outside these, rounding hides the kernel or the points.
BANDWIDTHS = (1e-12, 1e12)


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """The kernel density estimate (KDE) p(x) = (1/N) sum_n N(x; x_n, H).

    It keeps every point. `clustered` gives a mixture that is nearly as good, and costs a Gaussian for each cell in
    place of one for each point.

    Parameters
    ----------
    points : array of shape (count, dimension)
        The x_n.
    covariance : array of shape (dimension, dimension)
        H, the covariance of the kernel.

    References
    ----------
    .. [1] Parzen (1962), "On estimation of a probability density function and mode", Annals of Mathematical Statistics
       33(3), 1065-1076. doi:10.1214/aoms/1177704472
    .. [2] Popat and Picard (1997), "Cluster-based probability model and its application to image and texture
       processing", IEEE Transactions on Image Processing 6(2), 268-284.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(2000, 1))
    >>> density = KernelDensity.fit(points)
    >>> np.exp(density.score([[0.0]])).round(1).tolist()
    [0.4]
    >>> len(density.clustered(4, separable=True).weights)
    4
    """

    points: Array
    covariance: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", checks.finite("points", self.points).copy())
        if self.points.ndim != 2 or not self.points.size:
            raise InputError(f"Give points of shape (count, dimension), not {self.points.shape}.")
        object.__setattr__(self, "covariance", self._kernel.covariances[0])

    @cached_property
    def _kernel(self) -> GaussianMixture:
        return GaussianMixture(np.ones(1), np.zeros_like(self.points[:1]), np.asarray(self.covariance)[None])

    @classmethod
    def fit(cls, samples: Array, *, bandwidth: float | None = None, separable: bool = False) -> Self:
        """Make H the square of a bandwidth times the covariance of the samples.

        Parameters
        ----------
        samples : array of shape (count, dimension)
            All finite.
        bandwidth : float, optional
            By default it maximises the leave-one-out likelihood. A point's exact copies are left out with it, or
            rounded data would shrink the kernel to nothing.
        separable : bool
            Keep only the diagonal of the covariance.

        Returns
        -------
        KernelDensity
        """
        spread = GaussianMixture.fit(samples, 1, separable=separable, passes=0).covariances[0]
        unit = cls(samples, spread)
        if bandwidth is None:
            bandwidth = _best_bandwidth(unit._whitened(unit.points))
        bandwidth = checks.number("bandwidth", bandwidth, *BANDWIDTHS)
        return replace(unit, covariance=bandwidth**2 * spread)

    def score(self, samples: Array) -> NDArray[np.float64]:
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
        samples = self._kernel.checked(samples)
        centres = self._whitened(self.points)
        blocks = np.array_split(self._whitened(samples), 1 + len(samples) * len(centres) // SCORING_BLOCK)
        sums = np.concatenate([logsumexp(-cdist(block, centres, "sqeuclidean") / 2, axis=1) for block in blocks])
        return np.asarray(sums - np.log(len(centres)) - np.linalg.slogdet(2 * np.pi * self.covariance)[1] / 2)

    def sample(self, count: int, *, rng: Seed = None) -> NDArray[np.float64]:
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
        rng = np.random.default_rng(rng)
        jitter = self._kernel.sample(count, rng=rng)
        return np.asarray(rng.choice(self.points, count) + jitter)

    def clustered(self, components: int, *, separable: bool = False) -> GaussianMixture:
        """The cluster-based model of the same points.

        Parameters
        ----------
        components : int
            The most clusters.
        separable : bool
            Keep the covariances diagonal.

        Returns
        -------
        GaussianMixture
        """
        return GaussianMixture.fit(self.points, components, separable=separable)

    def _whitened(self, samples: Array) -> Array:
        return np.asarray((samples - self.points[0]) @ self._kernel.whiteners[0].T)


def _best_bandwidth(white: Array) -> float:
    count, dimension = white.shape
    scott = float(count ** (-1 / (dimension + 4)))
    if not np.ptp(white, axis=0).any():
        return scott
    scored = white[np.random.default_rng(0).permutation(count)[:MAX_SCORED]]
    blocks = np.array_split(scored, 1 + len(scored) * count // SCORING_BLOCK)

    def leave_one_out_loss(log_width: float) -> float:
        total = 0.0
        for block in blocks:
            squares = cdist(block, white, "sqeuclidean")
            total += logsumexp(np.where(squares > 0, squares, np.inf) * (-np.exp(-2 * log_width) / 2), axis=1).sum()
        return float(dimension * log_width - total / len(scored))

    best = minimize_scalar(leave_one_out_loss, bounds=np.log(SEARCH) + np.log(scott), options={"xatol": 0.02})
    return float(np.exp(best.x))
