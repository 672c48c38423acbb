"""The spectra of the sharp scene and of the noise, identified from a blurred sample by the Whittle likelihood."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import fft

from fieldwise.core.types import Array
from fieldwise.models.spectrum import MIN_POWER, axis_correlation
from fieldwise.noise.description import Noise
from fieldwise.tasks.deblurring.blur import Blur, Frequencies

# From a field of stars, whose spectrum is flat, to terrain.
EXPONENTS = np.linspace(0, 3, 16)
# The scene's spectrum levels off at about the lowest frequency that a sample's windows show.
CORNER = 1e-3
# The scene's power is stated at this squared frequency: a period of 12 pixels, which most blurs leave measurable.
PIVOT = 0.25
# Of Fisher's scoring, which here is reweighted least squares.
SCORING_STEPS = 6
# Single precision resolves no finer error of the kernel.
MIN_KERNEL_ERROR = 1e-4
# No term falls under this share of the power that it alone would need, which keeps both positive.
MIN_SHARE = 1e-9
# A scene fainter than this beside its noise is lost in any case, and its spectrum would underflow.
MIN_SCENE = 1e-12
# Correlated noise must fit better than white by this, in nats a frequency, since blurred scenes pass for it.
CORRELATION_MARGIN = 0.02


@dataclass(frozen=True)
class Spectra:
    """The sharp scene's power falls as frequency^(-2 exponent). The noise is stationary."""

    power: float
    exponent: float
    variance: float
    correlation: tuple[float, float] = (0, 0)
    falloff: tuple[float, float] = (2, 2)
    floor: float = 0
    """The variance of the white noise that stands for the kernel's error."""

    def scene(self, grid: Frequencies) -> Array:
        return np.asarray(self.power * ((grid.laplacian + CORNER) / (PIVOT + CORNER)) ** -self.exponent)

    def noise(self, grid: Frequencies) -> Array | float:
        if not any(self.correlation):
            return self.variance + self.floor
        down, across = (
            fft.fft(axis_correlation(rho, falloff, fft.fftfreq(side, 1 / side))).real
            for rho, falloff, side in zip(self.correlation, self.falloff, grid.shape, strict=True)
        )
        shape = np.maximum(np.outer(down, across[: grid.shape[1] // 2 + 1]), MIN_POWER)
        return np.asarray(self.variance * shape + self.floor, np.float32)

    def standardised(self) -> tuple["Spectra", float]:
        """The spectra in a unit in which the noise and the floor together have a variance of 1, and that unit."""
        total = self.variance + self.floor
        power = max(self.power / total, MIN_SCENE)
        scaled = replace(self, power=power, variance=self.variance / total, floor=self.floor / total)
        return scaled, total**0.5

    @classmethod
    def fit(cls, windows: Array, blur: Blur, kernel_error: float, given: Noise, suspected: Noise) -> "Spectra":
        """Fit `(window, row, col)` pixels. One band's `given` fields are kept; a `suspected` correlation is tried."""
        periodogram = _Periodogram.of(windows, blur)
        variance = None if given.sigma is None else float(given.sigma) ** 2
        if not periodogram.power.any():
            return cls(0, 0, variance or 0)
        shapes = [(cls(1, 0, 1), 0.0)] if given.correlation is None else []
        if not shapes or np.any(np.asarray(suspected.correlation)):
            correlation, falloff = (
                tuple(np.asarray(pair).tolist()) for pair in (suspected.correlation, suspected.falloff)
            )
            shapes.append((cls(1, 0, 1, correlation, falloff), CORRELATION_MARGIN))
        grid, fits = periodogram.grid, []
        passed = np.abs(blur.transfer(grid)) ** 2
        scenes = np.array([periodogram.expected(cls(1, exponent, 0).scene(grid) * passed) for exponent in EXPONENTS])
        for shape, margin in shapes:
            noise = periodogram.expected(shape.noise(grid))
            cost, power, _, level = _best(periodogram.power, scenes, noise, variance)
            fits.append((cost + margin, power, replace(shape, variance=level), level * noise))
        _, power, spectra, noise = min(fits, key=lambda fit: fit[0])
        # No power law fits every frequency. With the floor added to both sides, it follows those that can be restored.
        white, error_share = periodogram.expected(1.0), max(kernel_error, MIN_KERNEL_ERROR) ** 2
        for _ in range(2):
            floor = error_share * power * white
            _, power, exponent, _ = _best(periodogram.power + floor, scenes, noise + floor, 1.0)
        return replace(spectra, power=power, exponent=exponent, floor=error_share * power)


@dataclass(frozen=True, eq=False)
class _Periodogram:
    """That of the steps between neighbours, whose spectrum is flat enough not to leak much through a taper."""

    power: Array
    grid: Frequencies
    tapers: Array
    """The autocorrelations of the tapers, gaps included, of the steps between rows and between columns."""
    stride: int

    @classmethod
    def of(cls, windows: Array, blur: Blur) -> Self:
        side = windows.shape[-1]
        stride = 2 + 2 * max(blur.reach) // side
        grid, small = Frequencies((stride * side, stride * side)), (2 * side, 2 * side)
        power, tapers, lags = 0.0, np.zeros((2, *grid.shape)), np.arange(1 - side, side)
        for axis in (1, 2):
            steps = np.diff(windows, axis=axis)
            known: Any = np.isfinite(steps)
            taper = _taper(known.any(axis=2))[:, :, None] * _taper(known.any(axis=1))[:, None] * known
            power += np.square(np.abs(fft.rfft2(np.where(known, steps, 0) * taper, (side, side)))).sum(axis=0)
            distinct, counts = _distinct(taper, known.all(axis=(1, 2)))
            overlap = fft.irfft2(np.tensordot(counts, np.abs(fft.rfft2(distinct, small)) ** 2, 1))
            tapers[axis - 1][np.ix_(lags, lags)] = overlap[np.ix_(lags, lags)]
        return cls(np.ravel(power)[1:], grid, tapers, stride)

    def expected(self, spectrum: Array | float) -> Array:
        """The mean of the periodogram, for a field with this spectrum."""
        down, across = (4 * np.sin(angles / 2) ** 2 for angles in self.grid.angles)
        gains = np.array(np.broadcast_arrays(down[:, None], across))
        leaked = fft.rfft2((self.grid.lags(spectrum * gains) * self.tapers).sum(axis=0)).real
        leaked = leaked[:: self.stride, :: self.stride].ravel()[1:]
        return np.asarray(np.maximum(leaked, 1e-14 * leaked.max()))


def _taper(used: Array) -> Array:
    """For each window, half a sine that spans the lines in use, since a window may overhang the scene."""
    first, last = used.argmax(axis=1)[:, None], used.shape[1] - used[:, ::-1].argmax(axis=1)[:, None]
    return np.asarray(np.sin(np.pi * (np.arange(used.shape[1]) + 0.5 - first) / (last - first)))


def _distinct(tapers: Array, whole: Array) -> tuple[Array, Array]:
    """Tapers and how often each counts. Nearly all are whole, and those are transformed once."""
    kept = ~whole
    kept[np.argmax(whole)] = True
    return tapers[kept], np.where(whole, whole.sum(), 1)[kept]


def _best(observed: Array, scenes: Array, noise: Array, variance: float | None) -> tuple[float, float, float, float]:
    """Whittle's least cost, with its power, exponent and variance. Each exponent has a row of `scenes`."""
    most_power, most_variance = observed.sum() / scenes.sum(axis=1), observed.sum() / noise.sum()
    model = np.broadcast_to(observed + 1e-12 * observed.mean(), scenes.shape)
    for _ in range(SCORING_STEPS):
        s, n, o = scenes / model, noise / model, observed / model
        ss, sn, nn, so, no = (np.vecdot(a, b) for a, b in ((s, s), (s, n), (n, n), (s, o), (n, o)))
        if variance is None:
            # The best pair with neither negative. Where the terms look alike, as without any blur, it is all scene.
            free = (ss * no - sn * so) / (ss * nn * (1 + 1e-9) - sn**2)
            variances = np.maximum(np.minimum(free, no / nn), MIN_SHARE * most_variance)
        else:
            variances = np.full(len(scenes), variance)
        powers = np.maximum((so - variances * sn) / ss, MIN_SHARE * most_power)
        model = powers[:, None] * scenes + variances[:, None] * noise
    costs = np.mean(np.log(model) + observed / model, axis=1)
    best = np.argmin(costs)
    return float(costs[best]), float(powers[best]), float(EXPONENTS[best]), float(variances[best])
