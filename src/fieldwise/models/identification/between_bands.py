"""What the bands of an image say about each other's noise."""

import numpy as np

from fieldwise.results import Array

# Bands whose finest detail agrees this well are copies of one measurement.
COPIES = 0.9999
# Details in a run that is taken or left as one.
GROUP = 8


def fine_covariance(sample: Array) -> Array:
    """The covariance between bands of the finest diagonal detail on flat ground. For white noise it is the noise's."""
    down, sums = sample[..., ::2, :] - sample[..., 1::2, :], sample[..., ::2, :] + sample[..., 1::2, :]
    groups, others = (((rows[..., ::2] - rows[..., 1::2]) / 2).reshape(len(sample), -1, GROUP) for rows in (down, sums))
    known = np.isfinite(groups)
    groups = np.where(known, groups, 0)
    # Flat ground is chosen by another Haar detail, whose noise is independent of the diagonal's.
    energy = np.square(np.where(known, others, 0)).sum(axis=2)
    busy = (energy / (energy.mean(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
    usable = (busy > 0) & (known.sum(axis=(0, 2)) > known.sum(axis=(0, 2)).max() / 2)
    if not usable.any():
        return np.zeros((len(sample), len(sample)))
    flat = usable & (busy <= np.quantile(busy[usable], 0.7))
    values, counts = (array[:, flat].reshape(len(sample), -1).astype(float) for array in (groups, known))
    return np.asarray(values @ values.T / np.maximum(counts @ counts.T, 1))


def correlation(covariance: Array, least: float) -> Array:
    """The correlation matrix, without entries under `least`, which the scene alone could explain."""
    scale = np.sqrt(covariance.diagonal()) + 1e-150
    matrix = np.clip(covariance / scale / scale[:, None], -1, 1)
    np.fill_diagonal(matrix, 1)
    return np.where(np.abs(matrix) > least, matrix, 0)


def unexplained_variance(covariance: Array) -> Array:
    """Each band's variance that the others cannot predict: an upper bound on noise that is its own."""
    original = np.argmax(correlation(covariance, COPIES) != 0, axis=1)
    distinct, place = np.unique(original, return_inverse=True)
    precision = np.linalg.inv(correlation(covariance, 0)[np.ix_(distinct, distinct)] + 1e-6 * np.eye(len(distinct)))
    return np.asarray(covariance.diagonal() / np.abs(precision.diagonal()[place]))
