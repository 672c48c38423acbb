"""Hermitian matrices as real bands: the upper triangle row by row, as PolSARpro and SNAP store it."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array

SIZES = (2, 3)
ELEMENT = re.compile(r"[CT][1-4][1-4](_real|_imag)?")


class Element(NamedTuple):
    row: int
    col: int
    part: str
    """real or imag."""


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
