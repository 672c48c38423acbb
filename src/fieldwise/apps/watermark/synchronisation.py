"""The linear maps under which a spectrum has peaks where a key's carriers lie.

A map takes a carrier's (row, column) frequency in the original to that in the copy.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft, ndimage

from fieldwise.apps.watermark.filters import box_mean
from fieldwise.apps.watermark.format import MAX_RADIUS, MIN_RADIUS, TILE
from fieldwise.core.types import Array

MIN_ZOOM, MAX_ZOOM = 0.55, 2.5
PADDING = 3
# The steps of the search, in the logarithm of scale and in parts of a half turn.
LOG_STEP, ANGLES = 0.005, 640
CANDIDATES, LATTICE_PEAKS = 4, 32
# The picture's own power is averaged over this many cycles a tile each way.
NOISE_RADIUS = 1.0
# A peak counts for no more than this many times the noise, since a picture has peaks of its own.
MAX_POWER = 6.0
MIRROR = np.diag([1.0, -1.0])


class Spectrum:
    """The power of planes of weighted detail, over its local mean."""

    def __init__(self, planes: Array) -> None:
        self._size = np.array([fft.next_fast_len(PADDING * side) for side in planes.shape[1:]])
        power = fft.fftshift(abs(fft.fft2(planes, tuple(self._size))) ** 2, axes=(1, 2))
        sides = 2 * np.round(NOISE_RADIUS * self._size / TILE).astype(int) + 1
        coarse = ndimage.uniform_filter(power[:, ::2, ::2], (1, *(sides // 2 | 1)))
        self._noise = np.array([box_mean(each, 2) for each in coarse]) + np.float32(1e-9)
        ratio = power / self._noise.repeat(2, 1).repeat(2, 2)[:, : self._size[0], : self._size[1]]
        excess = np.minimum(ratio, MAX_POWER)
        self._excess = excess - excess.mean(axis=(1, 2), keepdims=True)

    def noise(self, frequencies: Array) -> Array:
        return np.asarray(self._noise[:, *np.moveaxis(self._places(frequencies) // 2, -1, 0)])

    def excess(self, frequencies: Array) -> Array:
        return np.asarray(self._excess[:, *np.moveaxis(self._places(frequencies), -1, 0)])

    def autocorrelation(self, lags: Array) -> Array:
        """At these lags along both axes, of the frequencies that carriers can have."""
        down, across = (fft.fftshift(fft.fftfreq(size)).astype(np.float32) for size in self._size)
        band = np.hypot(down[:, None], across) < 1.25 * MAX_RADIUS / TILE
        rows, cols = (np.exp(2j * np.pi * np.outer(lags, each)).astype(np.complex64) for each in (down, across))
        return np.asarray((rows @ (self._excess.sum(axis=0) * band) @ cols.T).real)

    def _places(self, frequencies: Array) -> Array:
        return np.asarray((np.rint(frequencies * self._size).astype(np.intp) + self._size // 2) % self._size)


def candidates(spectrum: Spectrum, bins: Array) -> Iterator[Array]:
    """The likeliest maps, each up to a half turn: of zoom, rotation and mirroring; of aspect; and of any kind."""
    frequencies = bins / TILE
    for search in (_similarities, _stretches, _lattices):
        for linear in search(spectrum, frequencies):
            yield refined(spectrum, frequencies, linear)


def refined(spectrum: Spectrum, frequencies: Array, linear: Array) -> Array:
    """The best of all linear maps near one."""
    moves = np.array(list(itertools.product((0, -1, 1), repeat=4))).reshape(-1, 2, 2)
    for step in LOG_STEP * np.array([0.8, 0.5, 0.4, 0.25]):
        maps = (np.eye(2) + step * moves) @ linear
        linear = maps[_combined(spectrum.excess(frequencies @ maps.swapaxes(1, 2)).sum(axis=-1)).argmax()]
    return linear


def _similarities(spectrum: Spectrum, frequencies: Array) -> list[Array]:
    """In log-polar coordinates, zoom and rotation are shifts."""
    logs = np.arange(math.log(MIN_RADIUS / TILE / MAX_ZOOM), math.log(MAX_RADIUS / TILE / MIN_ZOOM), LOG_STEP)
    angles = np.arange(ANGLES) * np.pi / ANGLES
    polar = spectrum.excess(np.exp(logs)[:, None, None] * np.c_[np.sin(angles), np.cos(angles)])
    rows = np.rint((np.log(np.hypot(*frequencies.T) / MAX_ZOOM) - logs[0]) / LOG_STEP)
    turns = np.rint(np.arctan2(*frequencies.T) / np.pi * ANGLES)
    zooms, wrapped = int(math.log(MAX_ZOOM / MIN_ZOOM) / LOG_STEP), np.tile(polar, 2)
    scores = [_shifted_sum(wrapped, rows, sign * turns % ANGLES, (zooms, ANGLES)) for sign in (1, -1)]

    def linear(mirrored: int, row: int, col: int) -> Array:
        sine, cosine = math.sin(angles[col]), math.cos(angles[col])
        turn = np.array([[cosine, sine], [-sine, cosine]]) * math.exp(row * LOG_STEP) / MAX_ZOOM
        return np.asarray(turn @ MIRROR if mirrored else turn)

    return _best(np.array(scores), linear)


def _stretches(spectrum: Spectrum, frequencies: Array) -> list[Array]:
    """In the logarithms of both frequencies, a zoom of each axis is a shift."""
    logs = np.arange(math.log(1 / TILE / MAX_ZOOM), math.log(MAX_RADIUS / TILE / MIN_ZOOM), LOG_STEP)
    plane = np.stack(np.meshgrid(np.exp(logs), np.exp(logs), indexing="ij"), axis=-1)
    quadrants = spectrum.excess(plane), spectrum.excess(plane * (-1, 1))
    rows, cols = np.rint((np.log(abs(frequencies) / MAX_ZOOM) - logs[0]) / LOG_STEP).T
    zooms, lower = int(math.log(MAX_ZOOM / MIN_ZOOM) / LOG_STEP), frequencies[:, 0] < 0
    both = np.concatenate(quadrants, axis=1)
    scores = [_shifted_sum(both, rows + len(logs) * side, cols, (zooms, zooms)) for side in (lower, ~lower)]

    def linear(mirrored: int, row: int, col: int) -> Array:
        return np.diag(np.exp(np.array([row, col]) * LOG_STEP) * (1, -1 if mirrored else 1) / MAX_ZOOM)

    return _best(np.array(scores), linear)


def _lattices(spectrum: Spectrum, frequencies: Array) -> list[Array]:
    """A strong mark shows the sides of its tile, under any linear map, as peaks of the autocorrelation."""
    lags = np.arange(-2 * TILE, 2 * TILE, 0.5)
    heights, points = spectrum.autocorrelation(lags), np.stack(np.meshgrid(lags, lags, indexing="ij"), axis=-1)
    peaks = (heights == ndimage.maximum_filter(heights, 5)) & (np.linalg.norm(points, axis=-1) > MIN_ZOOM * TILE)
    sides = points[peaks][np.argsort(-heights[peaks])[: 2 * LATTICE_PEAKS]] / TILE
    # Each peak has its opposite, which would give the same maps but for a half turn.
    pairs = np.array([(down, across) for down in sides if down[0] >= 0 for across in sides]).reshape(-1, 2, 2)
    maps = np.linalg.inv(pairs[abs(np.linalg.det(pairs)) > MIN_ZOOM**2])
    scores = _combined(spectrum.excess(frequencies @ maps.swapaxes(1, 2)).sum(axis=-1))
    return list(maps[np.argsort(-scores)[:CANDIDATES]])


def _shifted_sum(planes: Array, rows: Array, cols: Array, shape: tuple[int, int]) -> Array:
    """The correlation of the planes with a set of points."""
    total = np.zeros((len(planes), *shape), np.float32)
    for row, col in zip(rows.astype(int), cols.astype(int), strict=True):
        total += planes[:, row : row + shape[0], col : col + shape[1]]
    return _combined(total)


def _combined(sums: Array) -> Array:
    """Either plane may have lost its mark, so each counts by the evidence that it holds."""
    return np.asarray((np.maximum(sums, 0) ** 2).sum(axis=0))


def _best(scores: Array, linear: Callable[[int, int, int], Array]) -> list[Array]:
    maps = []
    for _ in range(CANDIDATES):
        mirrored, row, col = map(int, np.unravel_index(scores.argmax(), scores.shape))
        maps.append(linear(mirrored, row, col))
        scores[mirrored, max(row - 3, 0) : row + 4, max(col - 3, 0) : col + 4] = 0
    return maps
