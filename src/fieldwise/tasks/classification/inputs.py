"""The rasters that a classifier reads, stacked as the bands of one tile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwise.core.types import Array
from fieldwise.models.gibbs import potts
from fieldwise.tasks.classification.bands import Bands
from fieldwise.tasks.classification.fusion import Fusion, Source

# Contrast is measured on this many of the image's clearest components.
GUIDE_COMPONENTS = 12
# An edge's weight is halved where the squared step is this many times the usual, and never falls below this.
# Noise must seldom lower one, for it would cut out its own specks.
PIXEL_EDGE, MIN_EDGE_WEIGHT = 10, 0.2
# The coarse map's evidence has no specks, and gains from faint edges.
COARSE_EDGE = 3
# The usual step is the median or, where steps have long tails, as in one band, this share of the 90th percentile.
TAIL_SHARE = 0.3
# Components have noise of unit variance, unless the image has none. Then any step above this is an edge.
MIN_STEP = 0.1
# More windows of a sample hardly change the strength of the prior.
STRENGTH_WINDOWS = 24
# The prior grows with the noise's correlation by this power, which on simulated speckle gives the least error.
CORRELATION_POWER = 0.75


@dataclass(frozen=True, eq=False)
class Inputs:
    """The image, any further sensors, and perhaps a map of categories, in that order."""

    sensors: tuple[Bands, ...]
    has_map: bool
    typical_steps: Array
    """Each sensor's usual squared step between pixels one apart, and two apart."""

    @classmethod
    def fit(cls, samples: Sequence[Array], has_map: bool = False) -> Self:
        """Each sensor's sample is `(band, window, row, col)`."""
        sensors = tuple(map(Bands.fit, samples))
        steps = []
        for bands, sample in zip(sensors, samples, strict=True):
            guide = montage(bands(sample[:, :, ::4])[:GUIDE_COMPONENTS])
            steps.append([_typical_step(guide[..., ::apart]) for apart in (1, 2)])
        return cls(sensors, has_map, np.array(steps))

    @property
    def sources(self) -> list[Source]:
        """One for each view."""
        return [Source(n, n == len(self.sensors)) for n in range(len(self.sensors) + self.has_map)]

    @property
    def correlation_factor(self) -> float:
        """1 for white noise, and up to 2 for noise that neighbours share, whose steps grow with distance."""
        return float(np.clip(self.typical_steps[0, 1] / self.typical_steps[0, 0], 1, 2))

    def views(self, tile: Array) -> list[Array]:
        """Each sensor's components, then the map."""
        *parts, rest = np.split(tile, np.cumsum([len(bands) for bands in self.sensors]))
        return [bands(part) for bands, part in zip(self.sensors, parts, strict=True)] + [rest] * self.has_map

    def contrasts(self, components: Array, sensor: int = 0, apart: int = 1) -> Array:
        """Squared steps in units of the usual one, on a grid of pixels that are `apart`."""
        steps = potts.contrasts(components[:GUIDE_COMPONENTS, ::apart, ::apart])
        steps /= np.float32(self.typical_steps[sensor, apart - 1])
        return steps

    def edge_weights(self, components: Array, apart: int = 1) -> Array:
        """The weights of the Potts prior's edges, from the image's components."""
        edge_weights = potts.edge_weights(np.square(self.contrasts(components, 0, apart)), PIXEL_EDGE**2)
        return np.asarray(np.maximum(edge_weights, np.float32(MIN_EDGE_WEIGHT)))

    def coarse_edge_weights(self, components: Array) -> Array:
        return potts.edge_weights(self.contrasts(components, 0, 2), COARSE_EDGE)

    def strength(self, fusion: Fusion, sample: Array) -> float:
        """The strength of the prior, from every second pixel of a sample, where noise is nearly independent.

        On the full grid, noise that neighbours share counts more than once, and the prior must be stronger to match.
        """
        views = [montage(view) for view in self.views(sample[:, :STRENGTH_WINDOWS])]
        evidence = fusion.evidence([view[:, ::2, ::2] for view in views])
        strength = potts.estimate_strength(evidence, self.edge_weights(views[0], 2))
        return strength * float(self.correlation_factor**CORRELATION_POWER)


def montage(windows: Array) -> Array:
    """`(band, window, row, col)` windows side by side as one image, with missing columns between them."""
    parted = np.pad(windows, ((0, 0), (0, 0), (0, 0), (0, 2)), constant_values=np.nan)
    return np.ascontiguousarray(parted.transpose(0, 2, 1, 3).reshape(len(windows), windows.shape[2], -1))


def _typical_step(guide: Array) -> float:
    steps = np.square(np.diff(guide)).sum(axis=0)
    steps = steps[np.isfinite(steps)]
    # Flat ground is a fill, unless nearly all is flat, as in a drawing.
    steps = steps[steps > 0] if np.count_nonzero(steps) > steps.size / 4 else steps
    middle, high = np.percentile(steps, [50, 90]) if steps.size else (0, 0)
    return float(max(middle, TAIL_SHARE * high, MIN_STEP))
