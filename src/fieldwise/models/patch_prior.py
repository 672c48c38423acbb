"""The shipped prior: a mixture of Gaussian fields on small patches, in units of the noise level."""

from functools import cache
from pathlib import Path

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.mixture import GaussianMixture
from fieldwise.models.spectrum import cosine_basis

SIDE = 8
PRIOR_FILE = Path(__file__).with_name("patch_prior.npz")


@cache
def patch_basis() -> Array:
    """The `(63, 64)` cosine transform of a flattened patch, low frequencies first, without its mean."""
    down, across = np.indices((SIDE, SIDE))
    # The product term brings forward the axes' own frequencies, where scenes hold more energy than on diagonals.
    order = np.argsort((5 * down**2 + 5 * across**2 + 3 * down * across).ravel(), kind="stable")
    return np.kron(cosine_basis(SIDE), cosine_basis(SIDE))[order[1:]]


@cache
def load_prior() -> GaussianMixture:
    """The prior, on the coefficients of `patch_basis`."""
    with np.load(PRIOR_FILE, allow_pickle=False) as stored:
        weights, roots = stored["weights"], stored["roots"].astype(float)
    return GaussianMixture(weights, np.zeros(roots.shape[:2]), roots @ roots.mT)


def save_prior(prior: GaussianMixture, path: Path = PRIOR_FILE) -> None:
    """Store Cholesky factors, whose product stays a covariance however they are rounded."""
    roots = np.linalg.cholesky(prior.covariances).astype(np.float16)
    np.savez_compressed(path, allow_pickle=False, weights=prior.weights, roots=roots)
