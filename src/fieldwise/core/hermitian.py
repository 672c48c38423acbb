"""Hermitian matrices as real bands: the upper triangle row by row, as PolSARpro and SNAP store it."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array

SIZES = (2, 3)
# Whitening raises no channel by more than this, so that an empty one stays empty.
MAX_WHITENING = 1e6
ELEMENT = re.compile(r"[CT][1-4][1-4](_real|_imag)?")


class Element(NamedTuple):
    row: int
    col: int
    part: str
    """real or imag."""


@cache
def elements(size: int) -> list[Element]:
    upper = zip(*np.triu_indices(size), strict=True)
    return [Element(int(r), int(c), part) for r, c in upper for part in ("real", "imag")[: 1 + int(c > r)]]


def names(letter: str, size: int) -> tuple[str, ...]:
    return tuple(f"{letter}{r + 1}{c + 1}{f'_{part}' * (c > r)}" for r, c, part in elements(size))


def is_matrix(band_names: tuple[str | None, ...]) -> bool:
    """Whether bands of these names are a whole matrix. Parts of one are refused: alone, they are not speckle."""
    if any(band_names == names(letter, size) for letter in "CT" for size in SIZES):
        return True
    if len(band_names) > 1 and any((found := ELEMENT.fullmatch(name or "")) and found[1] for name in band_names):
        raise InputError(
            "The bands are not one whole C2, C3, T2 or T3 matrix in order: give its folder, or all of its files."
        )
    return False


def to_bands(matrices: Array) -> Array:
    """From `(..., n, n)` to `(n * n, ...)`."""
    return np.stack([getattr(matrices[..., r, c], part) for r, c, part in elements(matrices.shape[-1])])


def to_matrices(bands: Any) -> Any:
    """From `(n * n, ...)` to `(..., n, n)`, for numpy and Dask arrays alike."""
    size = math.isqrt(len(bands))
    part = dict(zip(elements(size), bands, strict=True))

    def entry(row: int, col: int) -> Any:
        upper = min(row, col), max(row, col)
        imaginary = part.get(Element(*upper, "imag"), 0)
        return part[Element(*upper, "real")] + np.complex64(1j if col > row else -1j) * imaginary

    return np.stack([np.stack([entry(row, col) for col in range(size)], axis=-1) for row in range(size)], axis=-2)


def diagonal(size: int) -> list[int]:
    """The bands that hold it."""
    return [band for band, (row, col, _) in enumerate(elements(size)) if row == col]


def projection(bands: Array) -> Array:
    """From the bands to intensities along mutually unbiased bases, after whitening by these pixels' mean matrix."""
    size = math.isqrt(len(bands))
    shapes = (bands / bands[diagonal(size)].sum(axis=0)).reshape(len(bands), -1)
    values, axes = np.linalg.eigh(to_matrices(np.nanmean(shapes, axis=1)))
    vectors = unbiased_bases(size) @ (axes / np.sqrt(np.maximum(values, 1 / MAX_WHITENING))).T
    return np.asarray(np.einsum("vi,bij,vj->vb", vectors.conj(), to_matrices(np.eye(size**2)), vectors).real)


def unbiased_bases(size: int) -> Array:
    """The `size + 1` bases, as rows, whose intensities together fix a matrix with the least noise."""
    k = np.arange(size)
    chirps = np.exp(2j * np.pi * np.outer(k, k**2) / (4 if size == 2 else size))
    fourier = np.exp(2j * np.pi * np.outer(k, k) / size) / math.sqrt(size)
    return np.concatenate([np.eye(size), *(fourier * chirp for chirp in chirps)])
