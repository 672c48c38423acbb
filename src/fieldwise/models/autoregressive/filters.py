"""Estimates of a field of unit variance in white noise. Each comes with the variance of its error."""

import math

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.autoregressive import theory
from fieldwise.models.autoregressive.root import Root, Roots, outer
from fieldwise.models.autoregressive.smoothing import Smoother, along, eigenvectors, wiener_gain

# The vector Kalman filter does this many multiplications in a few seconds.
KALMAN_WORK = 2e10
MAX_KALMAN_WORK = 50 * KALMAN_WORK
MAX_KALMAN_LINKS = 2**24
# Beyond that work, the variance that gaps add is found in overlapping blocks, of these sides along the longest axis
# and of about this many states across it.
BLOCK_STEPS, BLOCK_STATES = 256, 96
GAP_TOLERANCE = 1e-7


def optimal(roots: Roots, values: Array, noise: float) -> tuple[Array, Array]:
    missing = np.isnan(values)
    longest = int(np.argmax(values.shape))
    if len(roots) == 1 or (missing.any() and _is_small(roots, values.shape, longest)):
        return kalman(roots, values, noise, longest, causal=False)
    smoother = Smoother(roots, 1 / noise, values.shape)
    estimate, variance = smoother(_completed(smoother, values, missing) if missing.any() else values)
    variance *= noise
    return estimate, np.minimum(variance + _added_by_gaps(roots, missing, noise), 1) if missing.any() else variance


def kalman(roots: Roots, values: Array, noise: float, axis: int, *, causal: bool) -> tuple[Array, Array]:
    """The vector Kalman filter or smoother, which steps along one axis with all else as its state."""
    if _work(roots, values.shape, axis) > MAX_KALMAN_WORK:
        raise InputError("With missing pixels, rows this long would take too long to filter in order: use .smooth.")
    rows = np.moveaxis(values, axis, 0)
    across: Array = np.ones((1, 1))
    for root, length in zip(roots[:axis] + roots[axis + 1 :], rows.shape[1:], strict=True):
        across = np.kron(across, root.matrix(length))
    results = roots[axis].state_space.estimate(rows.reshape(len(rows), -1, 1), across, noise, causal=causal)
    estimate, variance = (np.moveaxis(result.reshape(rows.shape), 0, axis) for result in results)
    return estimate, variance


def row_by_row(roots: Roots, values: Array, noise: float) -> tuple[Array, Array]:
    """The causal vector Kalman filter. In the eigenvectors of a complete row, it is a bank of scalar ones."""
    if len(roots) == 1 or np.isnan(values).any():
        return kalman(roots, values, noise, 0, causal=True)
    bases = [eigenvectors(root, length) for root, length in zip(roots[1:], values.shape[1:], strict=True)]
    estimate, variance = values.astype(float), np.empty(values.shape)
    for axis, (_, vectors) in enumerate(bases, 1):
        estimate = along(vectors.T, estimate, axis)
    for mode in np.ndindex(values.shape[1:]):
        power = math.prod(powers[n] for (powers, _), n in zip(bases, mode, strict=True))
        series = estimate[:, *mode, None, None]
        means, variances = roots[0].state_space.estimate(series, np.full((1, 1), power), noise, causal=True)
        estimate[:, *mode], variance[:, *mode] = means.ravel(), variances.ravel()
    for axis, (_, vectors) in enumerate(bases, 1):
        estimate, variance = along(vectors, estimate, axis), along(np.square(vectors), variance, axis)
    return estimate, variance


def wiener(roots: Roots, values: Array, noise: float) -> tuple[Array, Array]:
    """The filter of an endless field, on the image continued by its mirror images."""
    _refuse_gaps(values)
    powers = [root.spectrum(np.pi * np.arange(n) / n) for root, n in zip(roots, values.shape, strict=True)]
    estimate = fft.idctn(fft.dctn(values) * wiener_gain(powers, 1 / noise, values.dtype), overwrite_x=True)
    return estimate, np.full_like(values, theory.smoothing_error(roots, noise))


def cascade(roots: Roots, values: Array, noise: float) -> tuple[Array, Array]:
    """Kalman smoothers along each axis in turn, the last first. With two along each, it sums two separable filters."""
    _refuse_gaps(values)
    assumed, weights, error = theory.best_cascade(roots, noise)
    last = np.array([_smooth_lines(roots[-1], values, len(roots) - 1, each) for each in assumed[-1]])

    def summed(mix: Array, axis: int) -> Array:
        if mix.ndim == 1:
            return np.tensordot(mix.astype(last.dtype), last, 1)
        parts = zip(mix, assumed[axis], strict=True)
        return np.asarray(sum(_smooth_lines(roots[axis], summed(part, axis + 1), axis, each) for part, each in parts))

    return summed(weights, 0), np.full_like(values, error)


def _smooth_lines(root: Root, values: Array, axis: int, noise: float) -> Array:
    lines = np.moveaxis(values, axis, 0)
    means, _ = root.state_space.estimate(lines.reshape(len(lines), 1, -1), np.ones((1, 1)), noise, causal=False)
    return np.moveaxis(means.reshape(lines.shape), 0, axis)


def _refuse_gaps(values: Array) -> None:
    if np.isnan(values).any():
        raise InputError("This filter needs every pixel: use .smooth for an image with missing ones.")


def _work(roots: Roots, shape: tuple[int, ...], axis: int) -> float:
    states = roots[axis].multiplicity * math.prod(shape) / shape[axis]
    return 2 * math.prod(shape) * states**2


def _is_small(roots: Roots, shape: tuple[int, ...], axis: int) -> bool:
    work = _work(roots, shape, axis)
    return work < KALMAN_WORK and math.sqrt(work / 2 * math.prod(shape)) < MAX_KALMAN_LINKS


def _completed(smoother: Smoother, values: Array, missing: Array) -> Array:
    """The image with each missing pixel at its own estimate, where it tells the smoother nothing."""
    places = np.flatnonzero(missing)

    def residual(fill_values: Array) -> Array:
        image = np.zeros(values.shape)
        image.flat[places] = fill_values
        return np.asarray(fill_values - smoother(image)[0].flat[places])

    completed = np.where(missing, 0, values).astype(float, order="C")
    operator = LinearOperator((len(places),) * 2, residual, dtype=float)
    completed.flat[places] = cg(operator, smoother(completed)[0].flat[places], rtol=GAP_TOLERANCE)[0]
    return completed


def _added_by_gaps(roots: Roots, missing: Array, noise: float) -> Array:
    longest = int(np.argmax(missing.shape))
    across = max(4, round((BLOCK_STATES / roots[longest].multiplicity) ** (1 / (len(roots) - 1))))
    sides = [min(BLOCK_STEPS if axis == longest else across, n) for axis, n in enumerate(missing.shape)]
    complete = kalman(roots, np.zeros(sides), noise, longest, causal=False)[1]
    # A block knows its middle best.
    weight = outer(np.hanning(side + 2)[1:-1] ** 2 for side in sides)
    starts = [
        np.unique(np.append(np.arange(0, n - side, 1 + side // 2), n - side))
        for n, side in zip(missing.shape, sides, strict=True)
    ]
    added, weights = np.zeros(missing.shape), np.zeros(missing.shape)
    for corner in np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, len(sides)):
        block = tuple(map(slice, corner, corner + sides))
        weights[block] += weight
        if missing[block].all():
            added[block] += weight
        elif missing[block].any():
            holed = kalman(roots, np.where(missing[block], np.nan, 0), noise, longest, causal=False)[1]
            added[block] += weight * (holed - complete)
    return added / weights
