"""Roots, multiplicities and noise level from one noisy image: by the Yule-Walker equations, then by likelihood."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root, Roots, outer
from fieldwise.models.scoring import minimise

MIN_SIDE = 8
MULTIPLICITIES = (1, 2, 3, 4)
# A block of the periodogram spans this many correlation intervals, within these bounds on its size.
BLOCK_INTERVALS, MIN_BLOCK_VALUES, MAX_BLOCK_VALUES = 8, 2**12, 2**17
# Blocks are thinned to hold this many values, which fix a root to four decimals.
MAX_VALUES = 2**23
# Power this far under the peak is lost in rounding.
FLOOR = 1e-13
# Parameters are log odds of the roots and logs of the variances, within these bounds.
MAX_LOG_ODDS, MAX_LOG_VARIANCE = 9.5, 30.0


@dataclass(frozen=True)
class Estimate:
    roots: Roots
    variance: float
    noise_variance: float


def identify(values: Array, multiplicities: tuple[int, ...] | None, refine: bool) -> Estimate:
    """`values` have zero mean and unit variance, and are NaN where missing."""
    if min(values.shape) < MIN_SIDE:
        raise InputError(f"A fit needs {MIN_SIDE} pixels along each axis, and the image has shape {values.shape}.")
    covariances = [_axis_covariances(values, axis) for axis in range(values.ndim)]
    solved = [{m: _yule_walker(axis, m) for m in {*MULTIPLICITIES, *(multiplicities or ())}} for axis in covariances]

    def first_guess(chosen: tuple[int, ...]) -> Estimate:
        roots = tuple(axis[m][0] for axis, m in zip(solved, chosen, strict=True))
        shares = [axis[1] / max(root.correlation(1), 1e-3) for axis, root in zip(covariances, roots, strict=True)]
        variance = float(np.clip(np.mean(shares), 1e-3, 1 - 1e-4))
        return Estimate(roots, variance, 1 - variance)

    chosen = multiplicities or tuple(min(MULTIPLICITIES, key=lambda m: axis[m][1]) for axis in solved)
    if not refine:
        return first_guess(chosen)
    periodogram = Periodogram.of(values, first_guess(chosen).roots)
    refined = cache(lambda chosen: periodogram.refine(first_guess(chosen)))
    while True:
        candidates = [(*chosen[:n], m, *chosen[n + 1 :]) for n in range(values.ndim) for m in MULTIPLICITIES]
        best = min([chosen, *(() if multiplicities else candidates)], key=lambda candidate: refined(candidate)[0])
        if best == chosen:
            return refined(chosen)[1]
        chosen = best


def _axis_covariances(values: Array, axis: int) -> Array:
    lines = np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])[:: 1 + values.size // MAX_VALUES]
    known, length = np.isfinite(lines), fft.next_fast_len(2 * lines.shape[1], real=True)
    sums, pairs = (
        fft.irfft(np.square(np.abs(fft.rfft(part, length))).sum(axis=0), length)[: max(lines.shape[1] // 2, 7)]
        for part in (np.where(known, lines, 0), known.astype(float))
    )
    return np.asarray(sums / np.maximum(pairs, 1))


def _yule_walker(covariances: Array, multiplicity: int) -> tuple[Root, float]:
    """The root that best solves the equations that leave out lag 0, where the noise is, and how well it then fits.

    The covariances at every `stride`-th lag obey the same equations, with the root to that power. At a stride near the
    correlation interval they are well conditioned.
    """
    interval = int(np.argmax(np.append(covariances[1:] < covariances[1] / np.e, True)))
    stride = int(np.clip(interval // 2, 1, max((len(covariances) - 2) // (multiplicity + 3), 1)))
    lagged = np.pad(covariances[1::stride], (0, multiplicity + 3))[: multiplicity + 3]
    candidates = np.linspace(0, 1, 1001)[1:-1]
    polynomials = special.comb(multiplicity, np.arange(multiplicity + 1)) * np.vander(-candidates, multiplicity + 1)
    misses = np.square(polynomials @ sliding_window_view(lagged, multiplicity + 1).T).sum(axis=1)
    # Each way to solve them is judged by how well its correlations then follow those measured.
    lags = np.arange(1, min(2 * interval + 4, len(covariances)))
    lowest = np.flatnonzero((misses <= np.append(misses[1:], np.inf)) & (misses <= np.append(np.inf, misses[:-1])))
    roots = [Root(float(rho ** (1 / stride)), multiplicity) for rho in candidates[lowest[:8]]]
    misfits = [np.linalg.lstsq(root.correlation(lags)[:, None], covariances[lags])[1].sum() for root in roots]
    return roots[int(np.argmin(misfits))], min(misfits)


@dataclass(frozen=True, eq=False)
class Periodogram:
    """The mean over tapered blocks. Its expectation is exact, gaps included, so Whittle's likelihood has no bias."""

    power: Array
    overlaps: Array
    """The autocorrelation of the taper and the mask together, on a grid of twice the block's size."""

    @classmethod
    def of(cls, values: Array, roots: Roots) -> Self:
        least, most = (round(size ** (1 / values.ndim)) for size in (MIN_BLOCK_VALUES, MAX_BLOCK_VALUES))
        wanted = (fft.next_fast_len(int(np.clip(BLOCK_INTERVALS * root.interval, least, most)), True) for root in roots)
        sides = tuple(map(min, wanted, values.shape))
        starts = [
            np.linspace(0, n - side, 1 + -(-2 * (n - side) // side)).astype(int)
            for n, side in zip(values.shape, sides, strict=True)
        ]
        corners = np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, values.ndim)
        corners = corners[:: 1 + len(corners) * np.prod(sides) // MAX_VALUES]
        blocks = sliding_window_view(values, sides)[tuple(corners.T)]
        taper, known = outer([np.hanning(side + 2)[1:-1] for side in sides]), np.isfinite(blocks)
        axes, doubled = range(1, blocks.ndim), [2 * side for side in sides]
        power = np.square(np.abs(fft.rfftn(np.where(known, blocks, 0) * taper, axes=axes))).mean(axis=0)
        windows = taper[None] if known.all() else known * taper
        overlaps = sum(np.square(np.abs(fft.rfftn(window, doubled))) for window in windows) / len(windows)
        return cls(power, fft.irfftn(overlaps, doubled))

    def expected(self, roots: Roots) -> Array:
        """For a field of unit variance."""
        lags = (np.fft.fftfreq(length, 1 / length) for length in self.overlaps.shape)
        covariance = outer(map(Root.correlation, roots, lags)) * self.overlaps
        for axis in range(len(roots)):
            covariance = np.add(*np.split(covariance, 2, axis))
        return np.asarray(fft.rfftn(covariance).real)

    def refine(self, start: Estimate) -> tuple[float, Estimate]:
        """The least cost with these multiplicities, and where it lies."""
        floor = FLOOR * self.power.max()
        # The mean was taken out, so the zero frequency says nothing.
        power = self.power.ravel()[1:] + floor

        def estimate(point: Array) -> Estimate:
            odds, logs = np.clip(point[2:], -MAX_LOG_ODDS, MAX_LOG_ODDS), np.clip(point[:2], -MAX_LOG_VARIANCE, 9)
            roots = map(Root, special.expit(odds).tolist(), (root.multiplicity for root in start.roots))
            return Estimate(tuple(roots), *np.exp(logs).tolist())

        field = cache(lambda roots: np.maximum(self.expected(roots).ravel()[1:], 0))

        def log_model(point: Array) -> Array:
            found = estimate(point)
            return np.asarray(
                np.log(found.variance * field(found.roots) + found.noise_variance * self.overlaps.flat[0] + floor)
            )

        def cost(point: Array) -> float:
            logs = log_model(point)
            return float(np.mean(logs + power * np.exp(-logs)))

        def slopes(point: Array) -> tuple[Array, Array]:
            logs, step = log_model(point), 1e-4
            jacobian = np.array([log_model(point + shift) - logs for shift in step * np.eye(len(point))]) / step
            gradient = jacobian @ (1 - power * np.exp(-logs)) / len(logs)
            # Damping by the gradient's size keeps early steps short, and vanishes at the optimum.
            return gradient, jacobian @ jacobian.T / len(logs) + np.diag(np.abs(gradient) / 2)

        point = np.append(np.log([start.variance, start.noise_variance]), special.logit([r.rho for r in start.roots]))
        point = minimise(cost, slopes, point, gain=1e-8)
        return cost(point), estimate(point)
