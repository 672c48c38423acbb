"""The doubly stochastic field."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from fieldwise.core import checks, masks
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, Seed
from fieldwise.models.doubly_stochastic import tracking
from fieldwise.models.doubly_stochastic.sampling import coloured
from fieldwise.models.doubly_stochastic.windows import Windows, stack_blended, stack_coefficients
from fieldwise.tasks.denoising.result import Restoration
from fieldwise.tasks.fields.autoregressive import AutoregressiveField
from fieldwise.tasks.fields.result import restoration_of

# The side of a window, and the width over which windows are pooled, as shares of the parameters' interval.
WINDOW_SHARE, POOLING_SHARE = 1 / 4, 1 / 10
MIN_SIDE, MAX_SIDE = 8, 32
# Gaps are filled with their own estimate this many times.
FILLING_ROUNDS = 12
# Windows work in single precision, which holds the squares of this many deviations of the noise.
MAX_DEVIATIONS = 1e12
# A window spans the whole of each axis before the rows.
MAX_AXES, MAX_LAYERS = 4, 512


@dataclass(frozen=True, eq=False)
class FieldParameters:
    """A doubly stochastic field's parameters at every pixel.

    Attributes
    ----------
    rho : array of shape (axis, row, col)
        The root along each axis. The last two are between rows, then between columns.
    variance : array of shape (row, col)
        Above zero.
    mean : array of shape (row, col)
    """

    rho: NDArray[np.float64]
    variance: NDArray[np.float64]
    mean: NDArray[np.float64]


@dataclass(frozen=True)
class DoublyStochasticField:
    """An autoregressive field whose roots, variance and mean are themselves smooth autoregressive fields.

    It is a plane, or a stack of three or four dimensions such as `(time, band, row, col)`. A stack has a root along
    each further axis too, which wanders over the plane as the others do. All its layers share the parameters.

    Parameters
    ----------
    rho : (float, float)
        The range over which each root wanders evenly.
    multiplicity : int or tuple of int
        That of the root along each axis.
    interval : float
        The pixels over which each parameter's correlation falls to 1/e.
    variance : float
        The median of the local variance.
    variance_spread : float
        The standard deviation of its log.
    mean_spread : float
        The standard deviation of the local mean, about zero.

    References
    ----------
    .. [1] Vasiliev and Andriyanov, "Synthesis and analysis of doubly stochastic models of images", CEUR Workshop
       Proceedings, volume 2005, 145-154.

    Examples
    --------
    >>> model = DoublyStochasticField(rho=(0.5, 0.99), multiplicity=2, interval=64)
    >>> truth = model.sample((256, 256), rng=0)
    >>> noisy = truth + np.random.default_rng(1).normal(0, 0.5, truth.shape)
    >>> bool(np.std(model.smooth(noisy, noise_variance=0.25).image - truth) < 0.25)
    True
    """

    rho: tuple[float, float] = (0.5, 0.99)
    multiplicity: int | tuple[int, ...] = 1
    interval: float = 64.0
    variance: float = 1.0
    variance_spread: float = 0.0
    mean_spread: float = 0.0

    def __post_init__(self) -> None:
        if checks.finite("rho", self.rho).shape != (2,) or np.diff(AutoregressiveField(self.rho).rho) < 0:
            raise InputError(f"rho must be the least root and the greatest, such as (0.5, 0.99), not {self.rho!r}.")
        self._multiplicity(max(np.size(self.multiplicity), 2))
        AutoregressiveField.from_interval(checks.positive("interval", self.interval))
        checks.number("variance_spread", self.variance_spread, 0, 5)
        checks.number("mean_spread", self.mean_spread, 0, checks.LARGEST)

    def _multiplicity(self, ndim: int) -> tuple[int, ...]:
        return AutoregressiveField([self.rho[0]] * ndim, self.multiplicity, self.variance).multiplicity

    def sample_parameters(self, shape: tuple[int, ...], *, rng: Seed = None) -> FieldParameters:
        """Draw the fields of roots, variance and mean.

        Parameters
        ----------
        shape : tuple of int
            Rows and columns, after any axes such as time and band.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        FieldParameters
        """
        rng, slow = np.random.default_rng(rng), AutoregressiveField.from_interval([self.interval] * 2, 2)
        shape = _checked_shape(shape)
        normal = np.array([slow.sample(shape[-2:], rng=rng) for _ in range(len(shape) + 2)])
        return self._parameters(special.ndtr(normal[:-1]), self.mean_spread * normal[-1])

    def sample(
        self, shape: tuple[int, ...], *, parameters: FieldParameters | None = None, rng: Seed = None
    ) -> NDArray[np.float64]:
        """Draw an image, each of whose pixels has exactly the mean and variance of its parameters.

        Parameters
        ----------
        shape : tuple of int
            Rows and columns, after any axes such as time and band.
        parameters : FieldParameters, optional
            By default, new ones are drawn.
        rng : int or numpy.random.Generator, optional
            The same seed gives the same result.

        Returns
        -------
        array of that shape
        """
        rng, shape = np.random.default_rng(rng), _checked_shape(shape)
        given = self.sample_parameters(shape, rng=rng) if parameters is None else _checked(parameters, shape)
        multiplicity = self._multiplicity(len(shape))
        field = rng.standard_normal(np.add(shape, multiplicity) - 1)
        for axis, (rho, count) in enumerate(zip(given.rho, multiplicity, strict=True)):
            field = coloured(field, np.broadcast_to(rho, shape), count, axis)
        return np.asarray(given.mean + np.sqrt(given.variance) * field)

    def track(
        self, image: Any, noise_variance: float, method: Literal["window", "gradient"] = "window"
    ) -> FieldParameters:
        """Estimate the parameters at every pixel.

        Parameters
        ----------
        image : array of shape (..., row, col)
            The field in white noise. NaN or a mask marks missing pixels.
        noise_variance : float
            That of the white noise in the image.
        method : {"window", "gradient"}
            By the likelihood in a sliding window, or by pseudo-gradient steps.

        Returns
        -------
        FieldParameters
        """
        checks.choice("method", method, ("window", "gradient"))
        values, unit = _observed(image), _noise_unit(noise_variance, self.variance)
        windows, known = self._windows(values.shape), np.isfinite(values)
        mean = _local_mean(values, self.interval / 3).reshape(-1, *values.shape[-2:]).mean(axis=0) * (
            self.mean_spread > 0
        )
        # Fill values with noise of their own keep the edges of gaps from passing for detail.
        fill_values = _local_mean(values, 1) + unit * np.random.default_rng(0).standard_normal(values.shape)
        power = np.square(stack_coefficients(windows, _in_units(np.where(known, values, fill_values) - mean, unit)))
        family, width = self._family(_sides(windows, values), unit**2), POOLING_SHARE * self.interval / windows.step
        if method == "window":
            quantiles = tracking.by_window(family, power, width, (windows.side / windows.step) ** 2)
        else:
            quantiles = tracking.by_gradient(family, power, width)
        even = np.ones(power.shape[:2], np.float32)
        maps = np.array([windows.blended_levels(plane, even) for plane in np.moveaxis(quantiles, -1, 0)], float)
        return self._parameters(maps, mean)

    def smooth(self, image: Any, noise_variance: float, *, parameters: FieldParameters | None = None) -> Restoration:
        """Estimate the field, by the Wiener filter of each window's parameters.

        Parameters
        ----------
        image : array of shape (..., row, col)
            The field in white noise. NaN or a mask marks missing pixels.
        noise_variance : float
            That of the white noise in the image.
        parameters : FieldParameters, optional
            By default, those of `track`.

        Returns
        -------
        Restoration
            The estimate as `.image`, and the standard deviation of its error as `.std`.
        """
        values, noise_variance = _observed(image), checks.positive("noise_variance", noise_variance)
        given = self.track(values, noise_variance) if parameters is None else _checked(parameters, values.shape)
        unit = _noise_unit(noise_variance, given.variance.max())
        windows, known = self._windows(values.shape, wider=2), np.isfinite(values)
        centres = np.ix_(
            *(np.clip(c, 0, n - 1).astype(int) for c, n in zip(windows.centres, windows.shape, strict=True))
        )
        rhos = np.linspace(given.rho.min(), given.rho.max(), tracking.TABLE_POINTS)
        roots, multiplicity = given.rho[:, centres[0], centres[1]], self._multiplicity(values.ndim)
        family = tracking.Family.of(rhos, multiplicity, np.ones(len(rhos)), _sides(windows, values))
        quantiles = (np.stack([*roots, roots[0]], axis=-1) - rhos[0]) / max(np.ptp(rhos), 1e-12)
        signal = family.powers(quantiles) * (given.variance[centres] / unit**2).astype(np.float32)[..., None]
        gain = signal / (signal + 1)
        even = np.ones(gain.shape[:2], np.float32)
        detail = estimate = _in_units(np.where(known, values, _local_mean(values, 1)) - given.mean, unit)
        for _ in range(1 if known.all() else FILLING_ROUNDS):
            filled = np.where(known, detail, estimate)
            estimate = stack_blended(windows, gain * stack_coefficients(windows, filled), values.shape)
        variance = np.full(values.shape, unit**2) * windows.blended_levels(gain.mean(axis=-1), even)
        if not known.all():
            variance = variance + _unexplained(known, given, multiplicity)
        estimate = given.mean + unit * estimate.astype(float)
        return restoration_of(image, values, estimate, np.sqrt(variance), noise_variance)

    def _windows(self, shape: tuple[int, ...], wider: int = 1) -> Windows:
        side = wider * 4 * round(float(np.clip(WINDOW_SHARE * self.interval, MIN_SIDE, MAX_SIDE / wider)) / 4)
        return Windows(side, side // 4, shape[-2:])

    def _family(self, sides: tuple[int, ...], noise_variance: float) -> tracking.Family:
        table = self._parameters(np.tile(np.linspace(0, 1, tracking.TABLE_POINTS), (3, 1)), np.zeros(()))
        return tracking.Family.of(table.rho[0], self._multiplicity(len(sides)), table.variance / noise_variance, sides)

    def _parameters(self, quantiles: Array, mean: Array) -> FieldParameters:
        logs = self.variance_spread * special.ndtri(np.clip(quantiles[-1], 1e-3, 1 - 1e-3))
        return FieldParameters(np.interp(quantiles[:-1], (0, 1), self.rho), self.variance * np.exp(logs), mean)


def _checked(given: FieldParameters, shape: tuple[int, ...]) -> FieldParameters:
    if not isinstance(given, FieldParameters):
        raise InputError("parameters must be a FieldParameters, as from .track or .sample_parameters.")
    rho, mean = checks.finite("rho", given.rho), checks.finite("mean", given.mean)
    variance = checks.finite("variance", given.variance, checks.LARGEST_VARIANCE)
    try:
        rho, variance, mean = map(
            np.broadcast_to, (rho, variance, mean), ((len(shape), *shape[-2:]), shape[-2:], shape[-2:])
        )
    except ValueError:
        raise InputError(f"The parameters do not have the image's shape {shape}.") from None
    if not (np.all((rho >= 0) & (rho < 1)) and np.all(variance > 0)):
        raise InputError("The parameters need roots from 0 to under 1, and variances above zero.")
    return FieldParameters(rho, variance, mean)


def _sides(windows: Windows, values: Array) -> tuple[int, ...]:
    return *values.shape[:-2], windows.side, windows.side


def _noise_unit(noise_variance: float, variance: float) -> float:
    return float(np.sqrt(variance * checks.noise_share(noise_variance, variance)))


def _in_units(deviations: Array, unit: float) -> Array:
    if float(np.abs(deviations).max()) > MAX_DEVIATIONS * unit:
        raise InputError("The image is far too large for these variances: mark fill values as missing, or check units.")
    return np.asarray(np.divide(deviations, unit, dtype=float))


def _observed(image: Any) -> Array:
    values = checks.observed(image)
    _checked_shape(values.shape)
    return values


def _checked_shape(shape: Any) -> tuple[int, ...]:
    if not 2 <= (ndim := len(tuple(shape)) if np.iterable(shape) else 0) <= MAX_AXES:
        raise InputError(
            f"The field has rows and columns, after at most two axes such as time and band, not {shape!r}."
        )
    sides = checks.checked_shape(shape, ndim)
    if max(sides[:-2], default=0) > MAX_LAYERS:
        raise InputError(f"An axis before the rows may be {MAX_LAYERS} long: take a longer one in parts.")
    return sides


def _local_mean(values: Array, width: float) -> Array:
    """Deep in a gap, that of the nearest pixels that are known."""
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(values.shape)
    return np.asarray(ndimage.gaussian_filter(masks.from_nearest(values, known), width, axes=(-2, -1)))


def _unexplained(known: Array, given: FieldParameters, multiplicity: tuple[int, ...]) -> Array:
    """In gaps, the variance that the nearest known pixel leaves, to second order in the correlation."""
    if not known.any():
        return given.variance
    distance = ndimage.distance_transform_edt(~known)
    decay, order = -np.log(np.maximum(given.rho.min(axis=0), 1e-9)) * distance, min(multiplicity)
    return np.asarray(given.variance * (1 - np.square(special.gammaincc(min(order, 2), decay))))
