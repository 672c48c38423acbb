"""Nuclei in one tile: from the haematoxylin's contrast, from a network, or from both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from fieldwise.apps.histology.stains import GLASS, USUAL, Unmixing, optical_density
from fieldwise.core.averages import local_mean, smooth_known
from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.tasks.learning.operators import TileOperator
from fieldwise.tasks.objects.max_tree import descending
from fieldwise.tasks.objects.outline_kernels import STRAIGHT, chamfer_distances, split

# Lengths and areas are in pixels of this many micrometres, as at 40 x.
PIXEL_SIZE = 0.25
# No nucleus reaches further than this from its centre.
REACH = 64
# The usual stains serve better here than a slide's own, whose estimate is swayed by blood and pigment.
HAEMATOXYLIN, VEIL = np.linalg.inv(USUAL)[:, 0].astype(np.float32), 0.04
# The contrast is the smoothed stain less this share of its background, an average over so many halvings of the grid.
SMOOTHING, BACKGROUND_SHARE, BACKGROUND_LEVELS = 2.2, 0.5, 4
# A smaller gap than this between Otsu's two classes, in optical density, is texture: there are no nuclei.
MIN_GAP = 0.25
MIN_AREA, MAX_HOLE, OPENING = 60, 400, 2
# A clump is cut by a watershed on distance plus so much evidence, wherever that dips by `NECK`.
EVIDENCE_WEIGHT, EVIDENCE_SMOOTHING, NECK = 2.0, 3.0, 0.5
# A nucleus has at least this mean evidence, or the stain's share of it.
FAINT = 0.2
# One unit of evidence is worth these log odds. A network's own count up to a limit, and for a share of the whole.
LOG_ODDS, MAX_LOG_ODDS, NETWORK_SHARE = 8.0, 4.0, 0.4
# Training shows a network nuclei more often than tissue does, which adds about this to its log odds.
BIAS = 1.6
# With a rim class, a nucleus has a core of this probability, and two are parted by a dip in it of this depth.
CORE, MIN_CORE, DIP, CORE_SMOOTHING = 0.8, 12, 0.1, 1.0
# A thin one has no core, and needs this mean probability.
SURE = 0.75
# Heights are sorted as whole numbers of this part of a unit, from this far below 0.
LEVELS, FLOOR = 100, 10


@dataclass(frozen=True, eq=False)
class StainEvidence:
    """0 at the edge of a nucleus, and about a half inside."""

    white: float
    scale: float
    """Pixels to one of `PIXEL_SIZE`."""
    threshold: float = 0.0
    gap: float = 1.0

    @classmethod
    def fit(cls, windows: Sequence[Array], white: float, scale: float) -> Self:
        values = np.concatenate([cls(white, scale)(window)[::3, ::3].ravel() for window in windows])
        threshold, gap = _otsu(values[np.isfinite(values)])
        # Where there are no nuclei, the threshold must stay clear of what there is.
        return cls(white, scale, threshold + max(MIN_GAP - gap, 0), max(gap, MIN_GAP))

    @property
    def levels(self) -> int:
        return max(round(BACKGROUND_LEVELS + np.log2(self.scale)), 1)

    def __call__(self, tile: Array) -> Array:
        """NaN where the tile is missing."""
        stain = np.tensordot(HAEMATOXYLIN, optical_density(tile, self.white, VEIL), 1)
        known = np.isfinite(stain)
        stain[~known] = 0
        contrast = smooth_known(stain, known, gaussian(SMOOTHING * self.scale))
        contrast -= BACKGROUND_SHARE * local_mean(stain, known.astype(np.float32), self.levels)
        return np.where(known, (contrast - self.threshold) / self.gap, np.nan)


@dataclass(frozen=True, eq=False)
class Finder:
    stain: StainEvidence
    unmixing: Unmixing
    network: TileOperator | None
    roles: list[int]
    """Which of the network's classes are the background, the nucleus and any rim."""

    @property
    def alignment(self) -> int:
        return int(max(2**self.stain.levels, 8))

    @property
    def halo(self) -> int:
        return int(REACH * self.stain.scale) + max(3 * self.alignment, self.network.halo if self.network else 0)

    def find(self, tile: Array) -> tuple[Array, Array]:
        """Labels with a border of zeros, not all of whose numbers are used, and each pixel's probability, likewise."""
        known = np.isfinite(tile).all(axis=0)
        if not np.any(optical_density(tile[:, ::2, ::2], self.stain.white).sum(axis=0) > GLASS):
            return np.zeros(np.add(known.shape, 2), np.int32), np.zeros(np.add(known.shape, 2), np.float32)
        found = self.network.probability(tile)[self.roles] if self.network else np.zeros(0)
        if len(found) == 3:
            probability = np.pad((1 - found[0]) * known, 1)
            return self._by_cores(np.pad(found[1], 1), probability), probability
        evidence = self.stain(tile)
        if len(found):
            # Scribbles never show an edge, and the stain does.
            odds = np.clip(np.log(found[1] + 1e-6) - np.log(found[0] + 1e-6), -MAX_LOG_ODDS, MAX_LOG_ODDS)
            evidence = evidence + NETWORK_SHARE * ((odds - BIAS) / LOG_ODDS - evidence)
        evidence = np.pad(np.where(known, evidence, np.float32(-1)), 1, "edge")
        return self._by_shapes(evidence, np.pad(known, 1)), 1 / (1 + np.exp(-LOG_ODDS * np.maximum(evidence, -5)))

    def _by_cores(self, inside: Array, probability: Array) -> Array:
        mask = probability > 0.5
        labels = _watershed(mask, FLOOR * smooth(inside, gaussian(CORE_SMOOTHING)), FLOOR * DIP)
        cores = np.bincount(labels[mask], inside[mask] > CORE, 1) >= MIN_CORE * self.stain.scale**2
        return self._kept(labels, mask, cores | (np.bincount(labels[mask], probability[mask] - SURE, 1) > 0))

    def _by_shapes(self, evidence: Array, known: Array) -> Array:
        scale, mask = self.stain.scale, (evidence > 0) & known
        spaces = ndimage.label(np.pad(~mask, 1, constant_values=True))[0][1:-1, 1:-1]
        mask |= ((np.bincount(spaces.ravel()) < MAX_HOLE * scale**2)[spaces] & (spaces > 1)) & known
        mask = ndimage.binary_opening(mask, iterations=max(round(OPENING * scale), 1))
        height = smooth(chamfer_distances(mask.astype(np.int32)), gaussian(max(scale, 0.5))) / (STRAIGHT * scale)
        height += EVIDENCE_WEIGHT * smooth(evidence, gaussian(EVIDENCE_SMOOTHING * scale))
        labels, faint = _watershed(mask, height, NECK), FAINT * (1 - NETWORK_SHARE * bool(self.network))
        return self._kept(labels, mask, np.bincount(labels[mask], evidence[mask] - faint, 1) >= 0)

    def _kept(self, labels: Array, mask: Array, chosen: Array) -> Array:
        chosen &= np.bincount(labels[mask], minlength=1) >= MIN_AREA * self.stain.scale**2
        return np.asarray(labels * chosen[labels])


def _watershed(mask: Array, height: Array, dip: float) -> Array:
    """A label for each peak that a dip of this depth parts from any higher one."""
    labels = mask.astype(np.int32)
    levels = (np.clip(LEVELS * (height + FLOOR), 1, 2**16 - 1) * mask).astype(np.uint16).ravel()
    split(labels, levels, descending(levels), LEVELS * dip)
    return labels


def _otsu(values: Array) -> tuple[float, float]:
    """The threshold of greatest variance between two classes, and the gap between their means."""
    if len(values := np.sort(values).astype(float)) < 2:
        return 0.0, 0.0
    below, sums = np.arange(1, len(values)), np.cumsum(values)
    gaps = (sums[-1] - sums[:-1]) / below[::-1] - sums[:-1] / below
    best = np.argmax(gaps**2 * below * below[::-1])
    return float(values[best : best + 2].mean()), float(gaps[best])
