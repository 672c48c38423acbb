"""The classes of training pixels, and their folds for cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array

FOLDS = 5
ALWAYS_KEPT = -1
# A class is as likely beforehand as its training is large, but no less than this share of the likeliest.
MIN_PRIOR = 0.01


@dataclass(frozen=True, eq=False)
class Examples:
    """The class of each training pixel, counted from 0, and the fold in which it is held out."""

    classes: Array
    folds: Array
    log_priors: Array
    """The log prior probability of each class."""

    @classmethod
    def of(cls, classes: Array, patches: Array, areas: Array) -> Self:
        """Whole patches are held out, since a pixel's neighbours would give its class away.

        A class of one patch is cut in two, in the order of its pixels. One of a single pixel is never held out.
        """
        folds = np.full(len(classes), ALWAYS_KEPT)
        for owner in range(len(areas)):
            rows = np.flatnonzero(classes == owner)
            _, groups, sizes = np.unique(patches[rows], return_inverse=True, return_counts=True)
            if len(sizes) > 1:
                folds[rows] = (owner + np.argsort(np.argsort(-sizes, kind="stable"))[groups]) % FOLDS
            elif len(rows) > 1:
                folds[rows] = (owner + 2 * np.arange(len(rows)) // len(rows)) % FOLDS
        shares = np.maximum(areas, MIN_PRIOR * areas.max())
        return cls(classes, folds, np.log(shares / shares.sum()))

    @property
    def count(self) -> int:
        return len(self.log_priors)

    def thinned(self, limit: int) -> Array:
        """The numbers of about `limit` pixels or fewer from each class, evenly spaced."""
        members = (np.flatnonzero(self.classes == owner) for owner in range(self.count))
        return np.concatenate([rows[:: 1 + len(rows) // (limit + 1)] for rows in members])

    def subset(self, numbers: Array) -> Self:
        return type(self)(self.classes[numbers], self.folds[numbers], self.log_priors)
