"""The optimal estimate of a complete field in white noise, exact at its borders.

The covariance is a Kronecker product, so each axis has its own basis. Near an end that is the eigenvectors of its
covariance. Beyond the filter's reach the end has no effect, and cosines serve.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from scipy import fft, linalg

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.models.autoregressive.root import Root, Roots, outer

# The share of the filter's weight that may lie beyond its reach.
TAIL = 1e-4
# Finding the eigenvectors of a longer axis would take minutes.
MAX_EIGENVECTORS = 8192


@dataclass(frozen=True, eq=False)
class Basis:
    """It takes the `given` part of an axis, and its estimates stand for the `kept` part."""

    given: slice
    kept: slice
    powers: Array
    vectors: Array | None = None

    @property
    def _rows(self) -> slice:
        return slice(self.kept.start - self.given.start, self.kept.stop - self.given.start)

    def forward(self, values: Array, axis: int) -> Array:
        if self.vectors is None:
            return np.asarray(fft.dct(values, n=len(self.powers), axis=axis, norm="ortho"))
        return along(self.vectors.T, values, axis)

    def backward(self, values: Array, axis: int) -> Array:
        if self.vectors is None:
            return np.asarray(
                fft.idct(values, axis=axis, norm="ortho", overwrite_x=True)[(slice(None),) * axis + (self._rows,)]
            )
        return along(self.vectors[self._rows], values, axis)

    def variances(self, values: Array, axis: int) -> Array:
        if self.vectors is None:
            # Cosines count the zero frequency in full and the highest not at all, where a mean takes half of each.
            weights = np.ones(len(self.powers))
            weights[[0, -1]] = 0.5, 1.5
            return along(weights[None] / len(weights), values, axis)
        return along(np.square(self.vectors[self._rows]), values, axis)


class Smoother:
    """For fields of one shape."""

    def __init__(self, roots: Roots, ratio: float, shape: tuple[int, ...]) -> None:
        """`ratio` is the field's variance over the noise's."""
        reaches = (reach(roots, axis, ratio, TAIL) for axis in range(len(roots)))
        self._parts = list(product(*map(_bases, roots, shape, reaches)))
        self._ratio, self._shape = ratio, shape

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The estimate, and the variance of its error over that of the noise."""
        estimate, variance = np.empty_like(values), np.empty_like(values)
        for bases in self._parts:
            part, kept = values[tuple(basis.given for basis in bases)], tuple(basis.kept for basis in bases)
            for axis, basis in enumerate(bases):
                part = basis.forward(part, axis)
            gain = wiener_gain([basis.powers for basis in bases], self._ratio, values.dtype)
            part *= gain
            for axis, basis in enumerate(bases):
                part, gain = basis.backward(part, axis), basis.variances(gain, axis)
            estimate[kept], variance[kept] = part, gain
        return estimate, variance


def wiener_gain(powers: list[Array], ratio: float, dtype: np.dtype[np.floating]) -> Array:
    """S / (S + v), in a form that neither overflows nor meets numbers too small for the processor's fast path."""
    bound = float(np.finfo(dtype).max) ** (0.9 / len(powers))
    share = ratio ** (1 / len(powers))
    gain = outer([np.clip(share * power, 1 / bound, bound).astype(dtype) for power in powers])
    gain /= gain + 1
    return gain


def reach(roots: Roots, axis: int, ratio: float, tail: float) -> int:
    """How far the filter extends along an axis, at whichever frequency of the others it extends the most."""
    root = roots[axis]
    length = fft.next_fast_len(int(min(8 * (root.multiplicity + 5) / (1 - root.rho), 2**18)), real=True)
    others = [other.spectrum([np.pi, 0]) for n, other in enumerate(roots) if n != axis]
    least, most = np.prod([np.ones(2), *others], axis=0)
    power = ratio * np.outer(np.geomspace(least, most, 24), root.spectrum(2 * np.pi * fft.rfftfreq(length)))
    response = np.abs(fft.irfft(power / (power + 1), length)[:, length // 2 : 0 : -1])
    return 1 + int(np.sum(response.cumsum(axis=1).max(axis=0) > tail))


def along(matrix: Array, values: Array, axis: int) -> Array:
    matrix = matrix.astype(values.dtype, copy=False)
    if axis == values.ndim - 1:
        return np.asarray(values @ matrix.T)
    return np.moveaxis(matrix @ np.moveaxis(values, axis, -2), -2, axis)


@lru_cache(maxsize=4)
def eigenvectors(root: Root, length: int) -> tuple[Array, Array]:
    if length > MAX_EIGENVECTORS:
        raise InputError(f"A root of {root.rho} reaches too far for an exact estimate of this size: use .wiener.")
    powers, vectors = linalg.eigh(root.matrix(length), driver="evd")
    return np.maximum(powers, 0), vectors


def _bases(root: Root, length: int, margin: int) -> list[Basis]:
    if length <= max(3 * margin, 256):
        return [Basis(slice(0, length), slice(0, length), *eigenvectors(root, length))]
    ends, padded = eigenvectors(root, 2 * margin), fft.next_fast_len(length, real=True)
    return [
        Basis(slice(0, 2 * margin), slice(0, margin), *ends),
        Basis(slice(0, length), slice(margin, length - margin), root.spectrum(np.pi * np.arange(padded) / padded)),
        Basis(slice(length - 2 * margin, length), slice(length - margin, length), *ends),
    ]
