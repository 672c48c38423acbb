"""Errors of `denoise_covariance` on simulated fields, beside the boxcar that is best on the answer."""

from collections.abc import Iterator

import numpy as np
from results import record
from scipy import ndimage, spatial

import fieldwise as fw

SIDE, FIELDS = 256, 60


def simulate(rng: np.random.Generator, size: int, looks: int) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.indices((SIDE, SIDE)).reshape(2, -1).T
    field = spatial.KDTree(rng.uniform(0, SIDE, (FIELDS, 2))).query(pixels)[1].reshape(SIDE, SIDE)
    roots = (rng.standard_normal((FIELDS, size, size + 1, 2)) @ [1, 1j] * rng.lognormal(0, 0.4, (FIELDS, 1, 1)))[field]
    vectors = roots @ (rng.standard_normal((SIDE, SIDE, size + 1, looks, 2)) @ [1, 1j]) / np.sqrt(2 * looks)
    return roots @ roots.conj().mT, (vectors @ vectors.conj().mT).astype(np.complex64)


def errors(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """The mean squared log of the eigenvalues of the ratio, in dB; and the mean errors of entropy and alpha."""
    whiten = np.linalg.inv(np.linalg.cholesky(truth))
    ratios = np.maximum(np.linalg.eigvalsh(whiten @ estimate @ whiten.conj().mT), 1e-3)
    found, true = fw.decompose(estimate), fw.decompose(truth)
    matrix = 10 * np.log10(np.mean(np.log(ratios) ** 2))
    return matrix, np.abs(found.entropy - true.entropy).mean(), np.abs(found.alpha - true.alpha).mean()


def rows(rng: np.random.Generator) -> Iterator[tuple]:
    for n, looks in ((2, 1), (3, 1), (3, 4)):
        truth, noisy = simulate(rng, n, looks)
        ours = errors(fw.denoise_covariance(noisy).image, truth)
        theirs = min(errors(ndimage.uniform_filter(noisy, side, axes=(0, 1)), truth) for side in (3, 5, 7, 9))
        cells = f"{ours[1]:.3f} ({theirs[1]:.3f})", f"{ours[2]:.1f} ({theirs[2]:.1f})"
        yield (f"{n} x {n}, {looks} look{'s' * (looks > 1)}", f"{theirs[0] - ours[0]:.1f}", *cells)


if __name__ == "__main__":
    headings = "Matrix", "dB gained", "Error of entropy", "Error of alpha, degrees"
    record("polarimetry", headings, rows(np.random.default_rng(0)))
