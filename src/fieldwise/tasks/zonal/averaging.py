"""The mean of each zone, and its standard error under correlated noise."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import shapely

from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.models.spectrum import axis_correlation
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.zonal.coverage import polygon_sums

MAX_LAG = 8
# Pairs of pixels that share less noise than this are left out.
MIN_CORRELATION = 0.005


@dataclass(frozen=True, eq=False)
class Averager:
    """The parts of a zone are summed apart, since they may lie far from each other."""

    edges: Array
    """Of all polygons, in pixels, with the inside on their left."""
    spans: Array
    """Each polygon's first edge, and the one after its last."""
    boxes: Array
    zones: Array
    """The zone that each polygon belongs to."""
    noise: Noise
    covariance: Array
    """By band, rows apart and columns apart, for pixels of unit spread."""

    @classmethod
    def fit(cls, polygons: Array, zones: Array, noise: Noise, shape: tuple[int, ...]) -> Self:
        """The polygons are valid, and in pixels."""
        rings, polygon_of = shapely.get_rings(shapely.orient_polygons(polygons), return_index=True)
        points, ring_of = shapely.get_coordinates(rings, return_index=True)
        joined = ring_of[:-1] == ring_of[1:]
        starts = np.searchsorted(polygon_of[ring_of[:-1][joined]], np.arange(len(polygons) + 1))
        corners = np.clip(shapely.bounds(polygons)[:, [1, 0, 3, 2]], 0, shape[-2:] * 2)
        boxes = np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(int)
        edges, spans = np.hstack([points[:-1], points[1:]])[joined], np.stack([starts[:-1], starts[1:]], axis=1)
        return cls(edges, spans, boxes, zones, noise, _covariance(noise, shape[0]))

    @property
    def halo(self) -> int:
        return int(max(self.covariance.shape[1:]))

    def within(self, window: Window) -> Array:
        """The polygons whose boxes reach into a window."""
        low, high = np.maximum(self.boxes[:, :2], window.box[:2]), np.minimum(self.boxes[:, 2:], window.box[2:])
        return np.flatnonzero(np.all(low < high, axis=1))

    def sums(self, tile: Array, outer: Window, window: Window, chosen: Array) -> Array:
        """`tile` holds the pixels of `outer`, of which those in `window` count."""
        corner, known = np.array(outer.box[:2] * 2), np.isfinite(tile)
        # Single precision does not hold the square of every amplitude.
        values = np.where(known, tile, 0).astype(float if self.noise.units == "amplitude" else tile.dtype, copy=False)
        values = speckle.bounded_intensity(values, self.noise.units) if self.noise.units else values
        spreads = self._spreads(values, outer)
        # Single precision must hold their products.
        unit = float(spreads.max()) or 1.0
        spreads = np.where(known, spreads / unit, -1).astype(np.float32, copy=False)
        boxes = np.clip(self.boxes[chosen] - corner, 0, outer.shape * 2)
        starts, stops = self.spans[chosen].T
        ends = np.cumsum(stops - starts)
        edges = self.edges[np.arange(ends[-1]) + np.repeat(stops - ends, stops - starts)] - corner[::-1]
        spans, own = np.stack([ends - (stops - starts), ends], axis=1), np.array(window.within(outer).box)
        return polygon_sums(edges, spans, boxes, own, values, spreads, self.covariance) * [1, 1, unit**2]

    def _spreads(self, values: Array, outer: Window) -> Array:
        noise = self.noise

        def per_band(numbers: Any) -> Array:
            return np.asarray(0 if numbers is None else numbers, values.dtype).reshape(-1, 1, 1)

        if noise.kind == "speckle":
            spreads = np.abs(values + per_band(noise.floor))
        elif noise.kind == "poisson":
            spreads = np.sqrt(per_band(noise.gain)) * np.sqrt(np.maximum(values - per_band(noise.offset), 0))
        else:
            spreads = per_band(noise.sigma)
        return np.asarray(spreads * noise.level.at(outer.box[:2], outer.shape) if noise.level else spreads)

    def statistics(self, sums: Array) -> tuple[Array, Array, Array]:
        """The mean, its standard error and the pixels, from the `(zone, band, 3)` sums."""
        pixels = sums[..., 0]
        with np.errstate(invalid="ignore"):
            mean, error = sums[..., 1] / pixels, np.sqrt(np.maximum(sums[..., 2], 0)) / pixels
        if self.noise.units:
            unit = np.sqrt(np.nanmax(abs(mean), initial=0) or 1) if self.noise.units == "amplitude" else 1
            mean, error = unit * np.array(speckle.from_intensity(mean / unit**2, error / unit**2, self.noise.units))
        return mean, np.where(self.noise.noisy, error, np.nan), pixels


def _covariance(noise: Noise, bands: int) -> Array:
    correlation, falloff = (
        np.broadcast_to(default if value is None else value, (bands, 2))[..., None]
        for value, default in ((noise.correlation, 0.0), (noise.falloff, 2.0))
    )
    down, across = np.moveaxis(axis_correlation(correlation, falloff, np.arange(MAX_LAG + 1)), 1, 0)
    shared = down[:, :, None] * across[:, None]
    shared[shared < MIN_CORRELATION] = 0
    shared = shared[:, : shared.any(axis=(0, 2)).sum(), : shared.any(axis=(0, 1)).sum()]
    # A product of two speckled intensities is 1 + correlation / looks times that of their means.
    looks = noise.looks
    return np.ascontiguousarray(shared if looks is None else shared / (np.reshape(looks, (-1, 1, 1)) + shared))
