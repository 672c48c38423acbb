"""The autoregressive field with multiple roots."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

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

    A single number serves for all axes, and single numbers for both arguments make a sequence. Multiplicity (1, 1) is
    Habibi's three-point model, and (2, 2) the eight-point model.

    Parameters
    ----------
    rho : float or sequence of float
        The root along each axis, from 0 to under 1.
    multiplicity : int or sequence of int
        That of each root, from 1 to 8.
    variance : float
        Of the field.

    References
    ----------
    .. [1] Andriyanov and Vasiliev (2018), "Use autoregressions with multiple roots of the characteristic equations to
       image representation and filtering", CEUR Workshop Proceedings 2210, 273-281.

    Examples
    --------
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
        """The field whose correlation falls to 1/e at given lags.

        Parameters
        ----------
        interval : float or sequence of float
            The lag along each axis, from 0.5 to 100,000 pixels.
        multiplicity : int or sequence of int
            That of each root, from 1 to 8.
        variance : float
            Of the field.

        Returns
        -------
        AutoregressiveField
        """
        roots = list(map(Root.with_interval, *checks.per_axis(interval=interval, multiplicity=multiplicity)))
        return cls([root.rho for root in roots], [root.multiplicity for root in roots], variance)

    @classmethod
    def fit(
        cls,
        image: Any,
        multiplicity: int | Sequence[int] | None = None,
        method: Literal["likelihood", "yule-walker"] = "likelihood",
    ) -> "FittedField":
        """Identify the roots, and the variances of the field and of white noise, from one image.

        Parameters
        ----------
        image : array
            At least 8 pixels along each axis. NaN or a mask marks missing pixels.
        multiplicity : int or sequence of int, optional
            That of each root. By default, the best from 1 to 4.
        method : {"likelihood", "yule-walker"}
            The Yule-Walker equations give a first answer, which Whittle's likelihood refines.

        Returns
        -------
        FittedField

        References
        ----------
        .. [1] Whittle (1954), "On stationary processes in the plane", Biometrika 41(3-4), 434-449.
           doi:10.1093/biomet/41.3-4.434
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
    def coefficients(self) -> NDArray[np.float64]:
        """The a[j] of x[i] = sum a[j] x[i - j] + white noise of `innovation_variance`. The one at the origin is 0."""
        coefficients = -outer(root.polynomial for root in self._roots)
        coefficients.flat[0] = 0
        return coefficients

    @property
    def innovation_variance(self) -> float:
        """The variance of the white noise that drives the field."""
        return self.variance * float(np.prod([root.innovation_variance for root in self._roots]))

    def covariance(self, *lags: Any) -> NDArray[np.float64]:
        """The stationary covariance.

        Parameters
        ----------
        *lags : float or array
            One for each axis. They broadcast together.

        Returns
        -------
        array
        """
        return self._product(Root.correlation, lags)

    def spectrum(self, *frequencies: Any) -> NDArray[np.float64]:
        """The power spectrum, whose mean over all frequencies is the variance.

        Parameters
        ----------
        *frequencies : float or array
            One for each axis, in radians a pixel. They broadcast together.

        Returns
        -------
        array
        """
        return self._product(Root.spectrum, frequencies)

    def sample(self, shape: tuple[int, ...], *, rng: Seed = None) -> NDArray[np.float64]:
        """Draw a sample that is stationary from the first pixel.

        Parameters
        ----------
        shape : tuple of int
            The length of each axis.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of that shape
        """
        shape = checks.checked_shape(shape, len(self.rho))
        return sampling.sample(self._roots, self.variance, shape, np.random.default_rng(rng))

    def smooth(self, image: Any, noise_variance: float) -> Restoration:
        """The posterior mean given every pixel, exact at borders and in gaps. For a sequence, the Kalman smoother.

        Parameters
        ----------
        image : array
            A zero-mean field in white noise, with an axis for each root. NaN or a mask marks missing pixels.
        noise_variance : float
            That of the white noise in the image.

        Returns
        -------
        Restoration
            The estimate as `.image`, and the standard deviation of its error as `.std`.
        """
        return self._restored(filters.optimal, image, noise_variance)

    def filter(self, image: Any, noise_variance: float) -> Restoration:
        """The Kalman filter: the optimal estimate of each row from itself and those before it.

        Parameters
        ----------
        image : array
            A zero-mean field in white noise, with an axis for each root. NaN or a mask marks missing pixels.
        noise_variance : float
            That of the white noise in the image.

        Returns
        -------
        Restoration
            The estimate as `.image`, and the standard deviation of its error as `.std`.
        """
        return self._restored(filters.row_by_row, image, noise_variance)

    def wiener(self, image: Any, noise_variance: float) -> Restoration:
        """The Wiener filter S / (S + v), which equals `smooth` away from the borders.

        Parameters
        ----------
        image : array
            A zero-mean field in white noise, with an axis for each root. No pixel may be missing.
        noise_variance : float
            That of the white noise in the image.

        Returns
        -------
        Restoration
            The estimate as `.image`, and the standard deviation of its error as `.std`.
        """
        return self._restored(filters.wiener, image, noise_variance)

    def cascade(self, image: Any, noise_variance: float) -> Restoration:
        """Kalman smoothers along the rows, then along the columns, summed so as to lose under 10% on the optimum.

        Parameters
        ----------
        image : array
            A zero-mean field in white noise, with an axis for each root. No pixel may be missing.
        noise_variance : float
            That of the white noise in the image.

        Returns
        -------
        Restoration
            The estimate as `.image`, and the standard deviation of its error as `.std`.
        """
        return self._restored(filters.cascade, image, noise_variance)

    def error_variance(
        self, noise_variance: float, method: Literal["smooth", "filter", "wiener", "cascade"] = "smooth"
    ) -> float:
        """The variance of an estimator's error far from any border, in closed form.

        Parameters
        ----------
        noise_variance : float
            That of the white noise in the image.
        method : {"smooth", "filter", "wiener", "cascade"}
            The estimator, by the name of its method.

        Returns
        -------
        float
        """
        noise = checks.noise_share(noise_variance, self.variance)
        if checks.choice("method", method, ("smooth", "filter", "wiener", "cascade")) == "cascade":
            return self.variance * theory.best_cascade(self._roots, noise).error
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
    """What `AutoregressiveField.fit` returns.

    Attributes
    ----------
    model : AutoregressiveField
        The field without its noise.
    noise_variance : float
        That of the white noise.
    mean : float
        The image's, which the zero-mean model leaves out.
    """

    model: AutoregressiveField
    noise_variance: float
    mean: float
