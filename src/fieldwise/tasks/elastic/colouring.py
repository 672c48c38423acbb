"""Each pixel's colour and shearlet energies, and its place on an elastic net through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from fieldwise.core import checks
from fieldwise.core.averages import blur
from fieldwise.core.gaps import fill
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.engine.sample import draw_tiles
from fieldwise.models.elastic_net import ElasticNet
from fieldwise.transforms.shearlets import SHEARS, ShearletTransform

SAMPLE_SIDE, SAMPLE_TILES, MAX_POINTS = 256, 8, 20_000
# Density is taken above this share of the median, under which it would be noise.
DARKEST = 0.05
# Energies of density under this are rounding. Features beyond this many deviations are faults.
MIN_ENERGY, MAX_FEATURE = 1e-7, 6
# The transform is cyclic, so a tile is mirrored this far, and to a multiple of it.
MARGIN = 32
# At the net's corners. Lightness grows along the first axis, as the image's does, and hue turns along the second.
CORNERS = np.array([[(20, 40, 130), (150, 10, 50)], [(110, 240, 200), (255, 225, 90)]], np.float32)


@dataclass(frozen=True, eq=False)
class Features:
    """Each band's log (minus its optical density), the log energy at each shearlet scale, and their anisotropy."""

    centre: Array
    spread: Array
    logarithmic: bool
    """False where values are often negative, as dB are."""

    @classmethod
    def fit(cls, tiles: Sequence[Array]) -> Self:
        values = np.hstack([tile[:, np.isfinite(tile).all(axis=0)] for tile in tiles]).astype(float)
        if not values.size:
            raise checks.no_valid_pixel()
        low, centre, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1)[..., None, None]
        return cls(centre, np.where(high > low, high - low, 1), bool(np.all(low >= 0) and np.all(centre > 0)))

    def __call__(self, tile: Array) -> tuple[Array, Array]:
        """`(feature, row, col)`, and where every band is known."""
        known = np.asarray(np.isfinite(tile).all(axis=0))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.logarithmic:
                bands = np.log(np.maximum(tile / self.centre, 0) + DARKEST)
            else:
                bands = (tile - self.centre) / self.spread
        bands = np.nan_to_num(bands).clip(-MAX_FEATURE, MAX_FEATURE).astype(np.float32)
        bands = fill(bands, np.broadcast_to(known, bands.shape))
        return np.concatenate([blur(bands, 1), _textures(bands.mean(axis=0))]), known


def _textures(grey: Array) -> Array:
    padded = np.pad(grey, [(MARGIN, MARGIN + -length % MARGIN) for length in grey.shape], "symmetric")
    transform, inner = _transform(padded.shape), tuple(slice(MARGIN, MARGIN + length) for length in grey.shape)
    energies, order = np.zeros((len(SHEARS), *grey.shape), np.float32), np.zeros((2, *grey.shape), np.float32)
    for band, scale, angle in zip(
        transform.bands(padded), transform.scales, np.radians(transform.directions), strict=True
    ):
        if scale:
            energies[scale - 1] += (energy := np.square(band[inner]))
            order += energy * np.array([np.cos(2 * angle), np.sin(2 * angle)], np.float32)[:, None, None]
    energies = blur(energies, 2) + np.float32(MIN_ENERGY)
    return np.concatenate([np.log(energies), [np.hypot(*blur(order, 2)) / energies.sum(axis=0)]])


_transform = lru_cache(maxsize=2)(ShearletTransform)


@dataclass(frozen=True, eq=False)
class Colouring:
    features: Features
    mean: Array
    scale: Array
    net: ElasticNet
    unexplained: float
    halo: int = 64
    alignment: int = 16

    @classmethod
    def fit(cls, sources: Sequence[Source]) -> Self:
        """Every image counts alike, and colour counts as much as texture."""
        most = max(SAMPLE_TILES // len(sources), 1)
        tiles = [tile for source in sources for _, tile in draw_tiles(source, SAMPLE_SIDE, most)]
        features, rng, parts = Features.fit(tiles), np.random.default_rng(0), []
        for values, known in map(features, tiles):
            parts.append(values[:, known].T[rng.permutation(known.sum())[: MAX_POINTS // len(tiles) + 1]])
        points, groups = np.vstack(parts).astype(float), (len(tiles[0]), len(SHEARS) + 1)
        mean, scale = points.mean(axis=0), np.maximum(points.std(axis=0), 1e-3) * np.repeat(np.sqrt(groups), groups)
        points = (points - mean) / scale
        net = ElasticNet.fit(points)
        return cls(features, mean, scale, net, net.residual / max(float(points.var(axis=0).sum()), 1e-9))

    def apply(self, tile: Array, origin: tuple[int, int]) -> list[Array]:
        """Red, green and blue from 0 to 255, and the place on the net."""
        values, known = self.features(tile)
        points = (values.reshape(len(values), -1).T - self.mean.astype(np.float32)) / self.scale.astype(np.float32)
        place = np.where(known, self.net.places(points).T.reshape(2, *known.shape), np.nan).astype(np.float32)
        return [colours_at(place), place]


def colours_at(place: Array) -> Array:
    """Of `(2, ...)` places on the net."""
    down, across = (np.stack([1 - each, each]) for each in place)
    return np.asarray(np.einsum("i...,j...,ijc->c...", down, across, CORNERS))
