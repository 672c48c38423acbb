"""Matrices as users give them, and the decomposition task."""

from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core import checks, hermitian
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.engine.runner import Runner
from fieldwise.engine.sample import draw_sample
from fieldwise.engine.task import Task
from fieldwise.io.readers.opening import Scene, paths_of
from fieldwise.io.writers.rasters import Raster
from fieldwise.tasks.polarimetry.eigenvalues import Decomposer

PARAMETERS = ("entropy", "anisotropy", "alpha")
# So many rows and columns are compared with their transposes, to this share of the largest element.
CHECKED_SIDE, MAX_SKEW = 32, 1e-3


def open_matrix(run: Runner, matrix: Any, basis: str) -> Scene:
    """A scene whose bands are the elements. Those of an array are named by the basis."""
    letter = "T" if checks.choice("basis", basis, ("pauli", "lexicographic")) == "pauli" else "C"
    if paths := paths_of(matrix):
        if not hermitian.is_matrix((scene := run.open(matrix)).header.band_names):
            raise InputError(
                f"{paths[0]} is not a polarimetric matrix: give a C2, C3 or T3 folder of PolSARpro or SNAP."
            )
        return scene
    matrix = matrix if hasattr(matrix, "shape") else np.asarray(matrix)
    size = matrix.shape[-1] if matrix.ndim == 4 and matrix.dtype.kind in "iufc" else 0
    if size not in hermitian.SIZES or matrix.shape[-2] != size:
        raise InputError(f"The matrix has shape {matrix.shape}: give numbers as (row, col, 2, 2) or (row, col, 3, 3).")
    if np.ma.isMaskedArray(matrix):
        matrix = np.ma.filled(matrix * np.float32(1), np.nan)
    if not hasattr(getattr(matrix, "data", None), "dask") and not hasattr(matrix, "dask"):
        _refuse_skew(np.asarray(matrix[*(np.s_[:: 1 + length // CHECKED_SIDE] for length in matrix.shape[:2])]))
    if hasattr(matrix, "dims"):
        plane = matrix[:, :, 0, 0].drop_vars(matrix.dims[2:], errors="ignore").expand_dims(element=size**2)
        bands = plane.copy(data=hermitian.to_bands(matrix.data))
    else:
        bands = hermitian.to_bands(matrix)
    scene = run.open(bands, channel_axis=0)
    scene.header = replace(scene.header, band_names=hermitian.names(letter, size), axes=())
    return scene


def _refuse_skew(matrices: Any) -> None:
    """The lower triangle is never read, and may be empty."""
    matrices = matrices[np.isfinite(matrices).all(axis=(2, 3))]
    lower, mirrored = np.tril(matrices, -1), np.tril(matrices.conj().swapaxes(1, 2), -1)
    if lower.any() and np.abs(lower - mirrored).max() > MAX_SKEW * np.abs(matrices).max():
        raise InputError("The matrices are not Hermitian: give covariance or coherency matrices, not scattering ones.")


class DecompositionTask(Task[Decomposer]):
    pixel_bytes = 800

    def __init__(self, run: Runner, matrix: Any, basis: str) -> None:
        self.source = self.scene = open_matrix(run, matrix, basis)
        self.outputs = decomposition_outputs(self.scene.shape, self.scene.header)

    def fit(self) -> Decomposer:
        return Decomposer.fit(draw_sample(self.source), lexicographic=self.scene.header.band_names[0] == "C11")


def decomposition_outputs(shape: tuple[int, ...], header: Header) -> list[Raster]:
    shape, colours = (3, shape[-2], shape[-1]), ("red", "green", "blue")
    return [
        Raster("output", shape, replace(header.for_result(*PARAMETERS), band_units=(None, None, "degrees"))),
        Raster("pauli", shape, replace(header.for_result(*colours), band_colours=colours, picture_dtype="uint8")),
    ]
