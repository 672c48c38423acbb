"""The light on a scene: fitted on block means, then divided out tile by tile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Source
from fieldwise.core.reduced import Reduced
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.tasks.lighting.exposure import exposures
from fieldwise.tasks.lighting.retinex import SplineBasis, fit_light

# About this many block means are taken each way.
SAMPLES = 128
MAX_NEGATIVE_SHARE = 0.2
# Far from any data a spline may run away. No lamp varies by more than e to this power.
MAX_LOG = 12
# Bands are weighed by their steps over so many blocks. The ridge keeps a slightly coloured light from being magnified.
LAG, RIDGE = 8, 0.02


@dataclass(frozen=True, eq=False)
class Light:
    bases: tuple[SplineBasis, SplineBasis]
    coefficients: Array
    """For each frame. Its bands share the light, so that colours are kept."""
    frames: Array
    """The frame of each layer."""
    reflectance: Array
    """The log of each layer's block means, without the light."""
    exposure: Array
    """The log of each layer's own gain."""
    halo: int = 0
    alignment: int = 1

    @classmethod
    def fit(cls, source: Source, frames: Array) -> Self:
        step = max(round(np.sqrt(np.prod(source.shape[1:])) / SAMPLES), 1)
        blocks = Reduced(source, step)
        means = blocks.read(Window.covering(blocks.shape)).astype(float)
        means[np.isinf(means)] = np.nan
        if np.sum(means < 0) > MAX_NEGATIVE_SHARE * np.isfinite(means).sum():
            raise InputError("The image is often negative, or seems to be in dB: give one whose zero is black.")
        logs = np.log(np.where(means > 0, means, np.nan))
        edges = [np.append(np.arange(0, length, step), length) for length in source.shape[1:]]
        centres = [(each[1:] + each[:-1]) / 2 for each in edges]
        first, second = map(SplineBasis.on, centres, source.shape[1:])
        down, across = first.at(centres[0]), second.at(centres[1])
        coefficients = np.array([fit_light(_grey(logs[frames == n]), down, across) for n in range(frames.max() + 1)])
        reflectance = (logs - (down @ coefficients @ across.T)[frames]).astype(np.float32)
        return cls((first, second), coefficients, frames, reflectance, np.zeros(len(frames)))

    def apply(self, tile: Array, origin: tuple[int, int]) -> list[Array]:
        """The evenly lit tile and its illumination."""
        down, across = (
            basis.at(start + 0.5 + np.arange(length))
            for basis, start, length in zip(self.bases, origin, tile.shape[1:], strict=True)
        )
        logs = (down @ self.coefficients).astype(tile.dtype) @ across.T.astype(tile.dtype)
        light = np.exp(logs.clip(-MAX_LOG, MAX_LOG, out=logs), out=logs)[self.frames]
        light *= np.exp(self.exposure).astype(tile.dtype)[:, None, None]
        light[~np.isfinite(tile)] = np.nan
        return [tile / light, light]


def with_one_brightness(lights: Sequence[Light], bands: Array) -> list[Light]:
    """`bands` says which band each layer is, through all the lights. Each band is matched by itself."""
    layers, exposure = [layer for light in lights for layer in light.reflectance], np.zeros(len(bands))
    for band in np.unique(bands):
        exposure[bands == band] = exposures([layers[n] for n in np.flatnonzero(bands == band)])
    parts = np.split(exposure, np.cumsum([len(light.frames) for light in lights]))
    return [replace(light, exposure=part) for light, part in zip(lights, parts, strict=False)]


def _grey(logs: Array) -> Array:
    """The minimum-variance mean of the bands that have data, wherever they all do.

    The light adds to every band alike, so any weights that sum to one keep it. These cancel most of a stain.
    """
    counts = np.isfinite(logs).sum(axis=(1, 2))
    logs = logs[counts >= counts.max() / 2]
    pairs = logs[:, LAG:] - logs[:, :-LAG], logs[..., LAG:] - logs[..., :-LAG]
    steps = np.hstack([each[:, np.isfinite(each).all(axis=0)] for each in pairs])
    scatter = steps @ steps.T
    weights = np.linalg.solve(scatter + (RIDGE * scatter.trace() + 1e-12) * np.eye(len(logs)), np.ones(len(logs)))
    return np.tensordot(weights / weights.sum(), logs, 1)
