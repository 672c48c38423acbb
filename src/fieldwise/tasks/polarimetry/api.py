"""Polarimetric matrices, denoised and decomposed."""

from typing import Any, Literal, Unpack

import numpy as np

from fieldwise.core import hermitian
from fieldwise.core.header import Axis
from fieldwise.core.types import Method, PathLike
from fieldwise.engine.options import Options, RunOptions, WriteOptions, with_options
from fieldwise.engine.previews import preview
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.tasks.denoising.task import covariance_task
from fieldwise.tasks.polarimetry.result import Covariance, Decomposition
from fieldwise.tasks.polarimetry.task import PARAMETERS, DecompositionTask, open_matrix

Basis = Literal["pauli", "lexicographic"]


class DecomposeFileOptions(RunOptions, WriteOptions, total=False):
    pass


@with_options
def denoise_covariance(
    matrix: Image, method: Method = "auto", *, basis: Basis = "pauli", **options: Unpack[Options]
) -> Covariance:
    """Remove the speckle from polarimetric covariance or coherency matrices, and leave no negative eigenvalue.

    Intensities along a few fixed directions are despeckled. They then guide a weighted mean of the matrices themselves,
    so that fields which differ only in how they scatter stay apart, and point targets keep their matrix.

    Parameters
    ----------
    matrix : array, DataArray or path
        Complex `(row, col, n, n)` for n of 2 or 3, with any number of looks; or a folder of PolSARpro or SNAP.
    method : {"auto", "fast"}, default "auto"
        How the intensities are despeckled, as in `denoise`.
    basis : {"pauli", "lexicographic"}, default "pauli"
        Whether an array holds coherency (T) or covariance (C) matrices. It only names the bands that `.save` writes.
    **options

    Returns
    -------
    Covariance
        In the basis that went in. That of chunked input is lazy.

    Examples
    --------
    >>> import numpy as np
    >>> vectors = np.random.default_rng(0).standard_normal((96, 96, 2, 2)) @ [1, 1j] / np.sqrt(2)
    >>> result = denoise_covariance(vectors[..., :, None] * vectors[..., None, :].conj())
    >>> bool(np.abs(result.image - np.eye(2)).mean() < 0.1)
    True
    """
    with Runner(options) as run:
        task = covariance_task(run, open_matrix(run, matrix, basis), method)
        bands = run.arrays(task)
        image, std = hermitian.to_matrices(bands[0]), np.abs(hermitian.to_matrices(bands[1]))
        image, std = (_like(matrix, task.scene, each) for each in (image, std))
        return Covariance(image, std, task.found.reported, task.found.header, preview(task.source, bands))


@with_options
def decompose(matrix: Image, basis: Basis = "pauli", **options: Unpack[RunOptions]) -> Decomposition:
    """The entropy, anisotropy and mean alpha angle of each pixel's matrix, and the Pauli picture.

    Remove the speckle first, with `denoise_covariance`: few looks make the entropy too low, and one makes it zero.

    Parameters
    ----------
    matrix : array, DataArray or path
        Complex `(row, col, n, n)` for n of 2 or 3; a folder of PolSARpro or SNAP; or what `denoise` wrote of one.
    basis : {"pauli", "lexicographic"}, default "pauli"
        Whether an array holds coherency (T) or covariance (C) matrices. Files say so by their names. A 2 x 2 matrix is
        taken as it is, with alpha measured from its first channel.
    **options

    Returns
    -------
    Decomposition
        That of chunked input is lazy.

    References
    ----------
    .. [1] Cloude and Pottier (1997), "An entropy based classification scheme for land applications of polarimetric
       SAR", IEEE Transactions on Geoscience and Remote Sensing 35(1), 68-78. doi:10.1109/36.551935

    Examples
    --------
    >>> import numpy as np
    >>> dipoles = decompose(np.diag([2.0, 1, 1])[None, None])
    >>> print(f"{dipoles.entropy[0, 0]:.3f}, {dipoles.alpha[0, 0]:.0f} degrees")
    0.946, 45 degrees
    """
    with Runner(options) as run:
        parameters, picture = results = run.arrays(task := DecompositionTask(run, matrix, basis))
        entropy, anisotropy, alpha = map(task.scene.map_like_input, parameters, PARAMETERS)
        pauli = task.scene.map_like_input(picture, "pauli", Axis("band", ("red", "green", "blue")))
        return Decomposition(entropy, anisotropy, alpha, pauli, task.scene.header, preview(task.source, results))


@with_options
def decompose_file(
    matrix: Image,
    output: PathLike,
    basis: Basis = "pauli",
    *,
    pauli: PathLike | None = None,
    **options: Unpack[DecomposeFileOptions],
) -> None:
    """Write entropy, anisotropy and alpha as three bands, in memory that does not grow with the scene.

    Parameters
    ----------
    matrix : array, DataArray or path
        Complex `(row, col, n, n)` for n of 2 or 3; a folder of PolSARpro or SNAP; or what `denoise` wrote of one.
    output : path
        Its ending picks the format: `.tif`, `.cog.tif`, `.png`, `.zarr` or `.nc`. It appears only when it is whole.
    basis : {"pauli", "lexicographic"}, default "pauli"
        Whether an array holds coherency (T) or covariance (C) matrices. Files say so by their names.
    pauli : path, optional
        Where to write the Pauli picture.
    **options

    Examples
    --------
    >>> import tempfile, numpy as np
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     decompose_file(np.eye(3) * np.ones((8, 8, 1, 1)), f"{folder}/alpha.tif", pauli=f"{folder}/pauli.png")
    """
    with Runner(options, output=output, pauli=pauli) as run:
        run.write(DecompositionTask(run, matrix, basis))


def _like(matrix: Any, scene: Any, values: Any) -> Any:
    if not hasattr(matrix, "dims"):
        return np.ma.masked_invalid(values) if np.ma.isMaskedArray(matrix) else values
    plane = scene.map_like_input(values[..., 0, 0], matrix.name)
    return plane.expand_dims({name: matrix[name].values for name in matrix.dims[2:]}, axis=(2, 3)).copy(data=values)
