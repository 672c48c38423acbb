"""How the noise level changes across a scene: a Gaussian process through the levels of the sample's windows."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fieldwise.core.types import Array, Kind
from fieldwise.noise.description import CoarseMap
from fieldwise.noise.estimation import spectrum
from fieldwise.noise.estimation.blocks import Blocks

# The map has this many points along each axis.
GRID = 17
MIN_WINDOWS = 9
# If the level is steady in this many bands, it is taken to be so in all.
VOTING_BANDS = 3
# The hypotheses: correlation lengths down and across, as shares of the scene, and the variance of the log variance.
LENGTHS = ((np.inf, 0.25), (0.25, np.inf), (np.inf, 1.5), (1.5, np.inf), (1.5, 1.5))
VARIANCES = np.geomspace(0.05, 20, 5)
# Texture makes neighbouring windows err alike, so a map must be this many nats likelier than a steady level.
MIN_MARGIN = 10
# A level that changes by less than this factor costs a filter under 0.05 dB.
MIN_RANGE = 1.25


@dataclass(frozen=True, eq=False)
class Swath:
    """Where the sample's windows lie in a scene."""

    centres: Array
    shape: tuple[int, ...]

    def level(self, bands: list[Blocks], kind: Kind, correlations: Array) -> CoarseMap | None:
        """The noise's standard deviation over its median, or None if it holds steady."""
        if len(self.centres) < MIN_WINDOWS:
            return None
        voters = range(len(bands))[:: -(-len(bands) // VOTING_BANDS)]
        voted = {n: self._grid(bands[n], kind, correlations[n]) for n in voters}
        if all(np.ptp(grid) == 0 for grid in voted.values()):
            return None
        grids = [
            voted[n] if n in voted else self._grid(blocks, kind, correlations[n]) for n, blocks in enumerate(bands)
        ]
        return CoarseMap(np.array(grids), self.shape)

    def steadied(self, bands: list[Blocks], level: CoarseMap) -> list[Blocks]:
        """The blocks, with noise of the median level in every window."""
        local = np.hstack([level.at(centre, (1, 1))[:, 0] for centre in self.centres])
        local = local[:, bands[0].places[:, 0], None, None]
        return [blocks.holding(blocks.pixels / each, blocks.step) for blocks, each in zip(bands, local, strict=True)]

    def _grid(self, blocks: Blocks, kind: Kind, correlation: Array) -> Array:
        steady = np.ones((GRID, GRID))
        if not blocks.measurable:
            return steady
        windows, logs, errors = spectrum.by_window(blocks, kind, correlation)
        if len(windows) < MIN_WINDOWS:
            return steady
        places, logs = self.centres[windows] / self.shape, (logs - np.median(logs)) / errors
        scores, fits = {}, {}
        for lengths in LENGTHS:
            values, vectors = np.linalg.eigh(_matern(places, places, lengths) / np.outer(errors, errors))
            for variance in (0, *VARIANCES):
                scores[lengths, variance], fits[lengths, variance] = _fit(logs, 1 / errors, variance * values, vectors)
        lengths, variance = best = max(scores, key=scores.__getitem__)
        if scores[best] < scores[lengths, 0] + MIN_MARGIN:
            return steady
        grid = np.array(list(product(np.linspace(0, 1, GRID), repeat=2)))
        at_windows, at_grid = (variance * _matern(at, places, lengths) @ (fits[best] / errors) for at in (places, grid))
        level = np.exp((at_grid - np.median(at_windows)) / 2).reshape(GRID, GRID)
        return level if np.ptp(at_windows) > 2 * np.log(MIN_RANGE) else steady


def _matern(first: Array, second: Array, lengths: tuple[float, float]) -> Array:
    distances = 3**0.5 * np.linalg.norm((first[:, None] - second) / lengths, axis=2)
    return np.asarray((1 + distances) * np.exp(-distances))


def _fit(data: Array, constant: Array, values: Array, vectors: Array) -> tuple[float, Array]:
    """The restricted log likelihood and the kriging weights, for data in units of their errors.

    The field's covariance has these eigenvalues and vectors. The mean is estimated, and so is any excess of the errors.
    """
    data, constant, precisions = data @ vectors, constant @ vectors, 1 / (1 + np.maximum(values, 0))
    information = precisions @ constant**2
    misses = data - constant * (precisions @ (constant * data)) / information
    scale = max(precisions @ misses**2 / (len(data) - 1), 1)
    misfit = (len(data) - 1) * np.log(scale) + precisions @ misses**2 / scale
    return float(np.log(precisions).sum() - np.log(information) - misfit) / 2, vectors @ (precisions * misses)
