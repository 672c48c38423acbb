"""The posterior mean of an image under a mixture prior on its patches, as in expected patch log likelihood (EPLL)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from fieldwise.core.types import Array
from fieldwise.models.patch_prior import SIDE, load_prior, patch_basis
from fieldwise.models.spectrum import Spectrum
from fieldwise.tasks.denoising.filters.patch_kernels import filter_patches

# Patches whose corners lie in one square of this side share their mixture weights.
CELL = 16
# One patch in n is filtered, on the lattice (col + slope * row) % n = 0, which spreads them evenly.
PIXELS_PER_PATCH, LATTICE_SLOPE = 8, 3
# Components are told apart by the full covariance of this many low frequencies, and by the variances of the rest.
COUPLED = 32
# A component that is less probable than this, relative to the best, is dropped from a patch.
MIN_ODDS = 0.25
# The prior's unit is the noise level on this many of the lowest frequencies, where scenes have their energy.
UNIT_FREQUENCIES = 15
# The prior's variance in that unit: scenes are a little smoother than the photographs that trained it.
PRIOR_SCALE = 0.75
# A patch knows its centre best, so a Kaiser window of this shape weighs its estimate.
WINDOW_SHAPE = 2.5
# Overlapping patches err together, so their weights follow only this power of their precision.
PRECISION_POWER = 0.25


@dataclass(frozen=True, eq=False)
class PatchFilter:
    """For noise covariance N, component k weighs in by its likelihood under C_k + N and removes N (C_k + N)^-1 y."""

    scoring: tuple[Array, int, Array, Array, Array]
    filters: Array
    votes: Array
    cell_corners: Array

    @classmethod
    def design(cls, noise: Spectrum) -> Self:
        prior, basis = load_prior(), patch_basis()
        pixel_noise = noise.patch_covariance(SIDE)
        cross = basis @ pixel_noise
        coefficient_noise = cross @ basis.T
        unit = coefficient_noise.diagonal()[:UNIT_FREQUENCIES].mean()
        observed = PRIOR_SCALE * unit * prior.covariances + coefficient_noise
        roots = [lapack.dpotrf(covariance, lower=True)[0] for covariance in observed]
        whiteners = np.array([lapack.dtrtri(root, lower=True)[0] for root in roots])
        white_cross = whiteners @ cross
        variances = pixel_noise.diagonal() - np.square(white_cross).sum(axis=1)
        window = np.kaiser(SIDE, WINDOW_SHAPE)
        weights = np.outer(window, window).ravel() / variances**PRECISION_POWER
        forms, log_volumes = _quadratic_forms(observed, whiteners[:, :COUPLED, :COUPLED])
        rows, cols = np.indices((CELL, CELL))
        on_lattice = (cols + LATTICE_SLOPE * rows) % PIXELS_PER_PATCH == 0
        return cls(
            (_single(basis), COUPLED, _single(forms), _single(log_volumes), _single(prior.weights)),
            _single(whiteners @ basis).mT @ _single(white_cross * weights[:, None]),
            _single(np.stack([weights, weights * variances], axis=1)),
            np.argwhere(on_lattice),
        )

    def __call__(self, image: Array, origin: tuple[int, int], with_variance: bool) -> list[Array]:
        """The noise and, if asked, its error's variance. `origin` anchors the cells to the scene."""
        top, left = (SIDE - 1 + (start + 1) % CELL for start in origin)
        height, width = image.shape
        cell_rows, cell_cols = np.arange(0, top + height, CELL), np.arange(0, left + width, CELL)
        reach = CELL + SIDE - 1
        margins = (top, cell_rows[-1] + reach - top - height), (left, cell_cols[-1] + reach - left - width)
        padded = np.pad(image, margins, "symmetric")
        stride = padded.shape[1]
        corners = np.add.outer(np.add.outer(cell_rows * stride, cell_cols), self.cell_corners @ (stride, 1))
        sums = np.zeros((3 if with_variance else 2, *padded.shape), np.float32)
        filter_patches(
            padded,
            corners.ravel(),
            len(self.cell_corners),
            MIN_ODDS,
            self.scoring,
            self.filters,
            self.votes,
            sums,
        )
        noise, weight, *variance = sums[:, top : top + height, left : left + width]
        return [total / weight for total in (noise, *variance)]


def _quadratic_forms(covariances: Array, head: Array) -> tuple[Array, Array]:
    """Log likelihood as `features @ forms - log_volumes`, never positive. `head` whitens the coupled frequencies."""
    coupled = head.shape[1]
    tail = covariances.diagonal(axis1=1, axis2=2)[:, coupled:]
    i, j = np.triu_indices(coupled)
    forms = np.hstack([(head.mT @ head)[:, i, j] * np.where(i == j, 1, 2), 1 / tail])
    log_volumes = np.log(tail).sum(axis=1) / 2 - np.log(head.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return -forms.T / 2, log_volumes - log_volumes.min()


def _single(array: Array) -> Array:
    return np.ascontiguousarray(array, np.float32)
