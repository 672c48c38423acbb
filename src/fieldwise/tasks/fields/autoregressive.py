"""The autoregressive field with multiple roots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed
from fieldwise.models.autoregressive import filters, sampling, theory
from fieldwise.models.autoregressive.identification import identify
from fieldwise.models.autoregressive.root import Root, Roots, outer
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.fields.result import restoration_of

Filter = Callable[[Roots, Array, float], tuple[Array, Array]]


@dataclass(frozen=True, init=False)
class AutoregressiveField:
    """A zero-mean Gaussian field. Each axis has the characteristic polynomial (1 - rho / z)^multiplicity.

    Give a root and a multiplicity for each axis; a single number serves for all, and two single numbers make a
    sequence. Multiplicity (1, 1) is Habibi's three-point model, and (2, 2) the eight-point model. After Vasil'ev and
    Andriyanov (2020).

    >>> model = AutoregressiveField(rho=(0.9, 0.8), multiplicity=2)
    >>> truth = model.sample((200, 200), rng=0)
    >>> result = model.smooth(truth + np.random.default_rng(1).normal(size=truth.shape), noise_variance=1)
    >>> round(float(np.std(result.image - truth)), 1), round(model.error_variance(1) ** 0.5, 1)
    (0.2, 0.2)
    """

    rho: tuple[float, ...]
    multiplicity: tuple[int, ...]
    variance: float
    _roots: Roots = field(repr=False, compare=False)

    def __init__(
        self, rho: float | Sequence[float], multiplicity: int | Sequence[int] = 1, variance: float = 1.0
    ) -> None:
        roots = tuple(map(Root, *checks.per_axis(rho=rho, multiplicity=multiplicity)))
        object.__setattr__(self, "rho", tuple(float(root.rho) for root in roots))
        object.__setattr__(self, "multiplicity", tuple(int(root.multiplicity) for root in roots))
        object.__setattr__(self, "variance", checks.positive("variance", variance))
        object.__setattr__(self, "_roots", tuple(map(Root, self.rho, self.multiplicity)))

    @classmethod
    def from_interval(
        cls, interval: float | Sequence[float], multiplicity: int | Sequence[int] = 1, variance: float = 1.0
    ) -> Self:
        """The field whose correlation falls to 1/e at these lags."""
        roots = list(map(Root.with_interval, *checks.per_axis(interval=interval, multiplicity=multiplicity)))
        return cls([root.rho for root in roots], [root.multiplicity for root in roots], variance)

    @classmethod
    def fit(
        cls,
        image: Any,
        multiplicity: int | Sequence[int] | None = None,
        method: Literal["likelihood", "yule-walker"] = "likelihood",
    ) -> "FittedField":
        """Identify the roots, the variances of field and white noise and, unless given, multiplicities of 1 to 4.

        The Yule-Walker equations give a first answer, and Whittle's likelihood refines it.
        """
        checks.choice("method", method, ("likelihood", "yule-walker"))
        values = checks.centred(image)
        mean = float(np.nanmean(checks.observed(image), dtype=float))
        given = None if multiplicity is None else cls([0] * values.ndim, multiplicity).multiplicity
        if given and len(given) != values.ndim:
            raise InputError(f"Give one multiplicity, or one for each of the image's {values.ndim} axes.")
        scale = float(np.nanstd(values))
        found = identify(values / scale, given, method == "likelihood")
        rho, multiplicities = zip(*((root.rho, root.multiplicity) for root in found.roots), strict=True)
        return FittedField(cls(rho, multiplicities, found.variance * scale**2), found.noise_variance * scale**2, mean)

    @property
    def interval(self) -> tuple[float, ...]:
        """Along each axis, the lag at which the correlation has fallen to 1/e."""
        return tuple(root.interval for root in self._roots)

    @property
    def coefficients(self) -> Array:
        """The a[j] of x[i] = sum a[j] x[i - j] + white noise of `innovation_variance`. The one at the origin is 0."""
        coefficients = -outer(root.polynomial for root in self._roots)
        coefficients.flat[0] = 0
        return coefficients

    @property
    def innovation_variance(self) -> float:
        return self.variance * float(np.prod([root.innovation_variance for root in self._roots]))

    def covariance(self, *lags: Any) -> Array:
        """At a lag along each axis. Arrays broadcast together."""
        return self._product(Root.correlation, lags)

    def spectrum(self, *frequencies: Any) -> Array:
        """At a frequency along each axis, in radians a pixel. Its mean over all frequencies is the variance."""
        return self._product(Root.spectrum, frequencies)

    def sample(self, shape: tuple[int, ...], *, rng: Seed = None) -> Array:
        """A sample that is stationary from the first pixel."""
        shape = checks.checked_shape(shape, len(self.rho))
        return sampling.sample(self._roots, self.variance, shape, np.random.default_rng(rng))

    def smooth(self, image: Any, noise_variance: float) -> Restoration:
        """The optimal estimate from every pixel, exact at borders and in gaps. For a sequence, the Kalman smoother."""
        return self._restored(filters.optimal, image, noise_variance)

    def filter(self, image: Any, noise_variance: float) -> Restoration:
        """The Kalman filter: the optimal estimate of each row from itself and those before it."""
        return self._restored(filters.row_by_row, image, noise_variance)

    def wiener(self, image: Any, noise_variance: float) -> Restoration:
        """The Wiener filter S / (S + v), which equals `smooth` away from the borders."""
        return self._restored(filters.wiener, image, noise_variance)

    def cascade(self, image: Any, noise_variance: float) -> Restoration:
        """A Kalman smoother along the rows, then along the columns, tuned to make the pair as good as it can be."""
        return self._restored(filters.cascade, image, noise_variance)

    def error_variance(
        self, noise_variance: float, method: Literal["smooth", "filter", "wiener", "cascade"] = "smooth"
    ) -> float:
        """That of the method of this name, far from any border, in closed form."""
        noise = checks.noise_share(noise_variance, self.variance)
        if checks.choice("method", method, ("smooth", "filter", "wiener", "cascade")) == "cascade":
            return self.variance * theory.best_cascade(self._roots, noise)[1]
        error = theory.causal_error if method == "filter" else theory.smoothing_error
        return self.variance * error(self._roots, noise)

    def _restored(self, estimator: Filter, image: Any, noise_variance: float) -> Restoration:
        values = checks.observed(image, len(self.rho))
        estimate, variance = estimator(self._roots, values, checks.noise_share(noise_variance, self.variance))
        std = np.sqrt(variance, out=variance)
        std *= self.variance**0.5
        return restoration_of(image, values, estimate, std, noise_variance)

    def _product(self, factor: Callable[[Root, Any], Array], arguments: tuple[Any, ...]) -> Array:
        places = checks.places(arguments, len(self.rho))
        return np.asarray(self.variance * math.prod(map(factor, self._roots, places)))


@dataclass(frozen=True)
class FittedField:
    model: AutoregressiveField
    noise_variance: float
    mean: float
    """The image's, which the zero-mean model leaves out."""
