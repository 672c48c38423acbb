"""What the tasks share of the Gaussian law: its robust scale, and the axes of a covariance."""

import numpy as np

from fieldwise.core.types import Array

# The standard deviation over the median absolute deviation.
MEDIAN_TO_STD = 1.4826


def principal_axes(covariance: Array, least: float) -> tuple[Array, Array]:
    """The axes whose variance is over `least`, as columns with the weakest first, and their standard deviations."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > least
    return axes[:, kept], np.sqrt(variances[kept])


def whitening(covariance: Array, least: float) -> Array:
    """The matrix that gives those axes unit variance, and drops the others."""
    axes, deviations = principal_axes(covariance, least)
    return np.asarray((axes / deviations).T)
