"""The decomposition of Cloude and Pottier (1997), and the Pauli picture."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core import hermitian
from fieldwise.core.types import Array

# From (HH, sqrt(2) HV, VV) to (HH + VV, HH - VV, 2 HV) / sqrt(2).
TO_PAULI = np.array([[1, 0, 1], [1, 0, -1], [0, math.sqrt(2), 0]]) / math.sqrt(2)
# Eigenvalues under this share of the span are rounding.
MIN_SHARE = 1e-6
# Each colour is stretched, in dB, between these percentiles.
STRETCH = (2, 98)


@dataclass(frozen=True, eq=False)
class Decomposer:
    to_pauli: Array
    """From a matrix's bands to those of its coherency matrix."""
    limits: Array
    """The log powers that are black, and those that are full, in red, green and blue."""
    halo: int = 0
    alignment: int = 1

    @classmethod
    def fit(cls, sample: Array, lexicographic: bool) -> Self:
        to_pauli = np.eye(len(sample))
        if lexicographic and len(sample) == TO_PAULI.size:
            to_pauli = hermitian.to_bands(TO_PAULI @ hermitian.to_matrices(to_pauli) @ TO_PAULI.T)
        colours = (each[np.isfinite(each)] for each in _colours(np.tensordot(to_pauli, sample, 1)))
        limits = np.array([np.percentile(each, STRETCH) if each.size else (0, 1) for each in colours])
        return cls(to_pauli, limits.T[..., None, None])

    def apply(self, tile: Array, origin: tuple[int, int]) -> tuple[Array, Array]:
        """Entropy, anisotropy and alpha; and red, green and blue from 0 to 255."""
        size = math.isqrt(len(tile))
        tile = np.tensordot(self.to_pauli, np.where(np.isfinite(tile).all(axis=0), tile, np.nan), 1)
        known = tile[hermitian.diagonal(size)].sum(axis=0) > 0
        values, vectors = np.linalg.eigh(hermitian.to_matrices(tile[:, known]))
        values = np.where(values > MIN_SHARE * values[:, -1:], values, 0)
        shares = values / values.sum(axis=1, keepdims=True)
        parameters = np.full((3, *known.shape), np.nan, np.float32)
        parameters[:, known] = (
            np.sum(shares * np.log(1 / np.maximum(shares, MIN_SHARE**2)), axis=1) / math.log(size),
            (shares[:, 1] - shares[:, 0]) / np.maximum(shares[:, 1] + shares[:, 0], MIN_SHARE**2),
            np.sum(shares * np.degrees(np.arccos(np.minimum(np.abs(vectors[:, 0]), 1))), axis=1),
        )
        low, high = self.limits
        picture = np.clip(np.nan_to_num((_colours(tile) - low) / np.maximum(high - low, 1e-6)), 0, 1)
        return parameters, np.where(known, 255 * picture, np.nan).astype(np.float32)


def _colours(bands: Array) -> Array:
    """The logs of double bounce, volume and surface scattering; or of two channels and their ratio."""
    powers = bands[hermitian.diagonal(math.isqrt(len(bands)))]
    logs = np.log(np.where(powers > 0, powers, np.nan))
    return np.asarray(logs[[1, 2, 0]] if len(logs) == 3 else [*logs, logs[0] - logs[1]])
