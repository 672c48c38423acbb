"""Fragmented land: patches too small for their surroundings, which are mixtures that pass for some third class."""

import numpy as np
from scipy.special import softmax

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array

# Land is wholly fragmented if the means of its fields lose this share of the variance of so many clearest components.
LOST_DETAIL, COMPONENTS = 0.1, 3
# The detail is texture, not fragmentation, if single pixels get this much more of the training wrong than surroundings
# do.
MAX_LAG = 0.3
# A lesser degree is not worth a vote.
MIN_DEGREE = 0.1
# On the grid of every second pixel, so about 2.5 pixels of the image.
NEARBY = gaussian(1.25)
# Pixels vote under this power of the classes' shares. More loses rare classes, and less lets them take the mixtures.
PRIOR_POWER = 0.6
# No class is ruled out.
MIN_VOTE = 1e-3


def degree(components: list[Array], field_means: list[Array], noise: float, lag: float) -> float:
    """How far a scene is fragmented, from 0 to 1, by some windows of it. `noise` is the variance of a component's.

    Training cannot tell, since it is drawn in the middles of the largest patches.
    """
    values, means = (
        np.concatenate([window[:COMPONENTS].reshape(-1, window[0].size) for window in windows], axis=1)
        for windows in (components, field_means)
    )
    known = np.isfinite(values[0])
    if not known.any():
        return 0.0
    lost, whole = np.square(values - means)[:, known].mean() - noise, values[:, known].var(axis=1).mean() - noise
    if min(lost, whole) <= 0:
        return 0.0
    found = float(min(lost / whole / LOST_DETAIL, 1) ** 2 * np.clip(1 - lag / MAX_LAG, 0, 1))
    return found if found > MIN_DEGREE else 0.0


def votes(evidence: Array, log_priors: Array) -> Array:
    """The mean probability that nearby pixels give each class. A mixture's votes go to its parts."""
    own = np.nan_to_num(softmax(evidence + (PRIOR_POWER * log_priors).astype(np.float32)[:, None, None], axis=0))
    sums = smooth(own, NEARBY)
    return np.asarray(sums / np.maximum(sums.sum(axis=0), 1e-9) + np.float32(MIN_VOTE))
