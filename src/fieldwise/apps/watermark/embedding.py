"""The change that marks each frame."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from fieldwise.apps.watermark.filters import detail_gain, project, weighted_detail
from fieldwise.apps.watermark.format import SIGNS, TILE, Carriers
from fieldwise.apps.watermark.joint_map import joint_map
from fieldwise.core.types import Array

PSNR = 42.2
# The change of red, green and blue for a unit change of luma, and of Cb.
TO_RGB = np.array([[1.164, 0], [1.164, -0.392], [1.164, 2.017]], np.float32)
# The energy of what cancels the picture's own values is at most this share of the message's.
MAX_REJECTED = 0.5
# Those values are measured on every few frames, and averaged over so many measures: what moves averages out by itself.
HOST_INTERVAL, HOST_MEMORY = 6, 8
MAP_INTERVAL = 2


class Medium(NamedTuple):
    flat: float
    """The root mean square change of a bare wall, in levels of luma. More mottles it, and less is lost to codecs."""
    chroma: float
    """The amplitude in Cb over that in luma. Codecs erase much of it, but a picture's own Cb hides far less."""
    rejection: float
    """The part of the picture's own value on each carrier that is cancelled."""
    clock: float
    """The clock's share of the energy in luma."""
    rounding: float
    """The mean squared error that rounding adds to red, green and blue."""


VIDEO = Medium(flat=0.8, chroma=0.5, rejection=0.3, clock=0.25, rounding=0.4)
COLOUR_PICTURE = Medium(flat=0.5, chroma=0.65, rejection=0.45, clock=0, rounding=0.09)
GREY_PICTURE = COLOUR_PICTURE._replace(chroma=0)


class Marker:
    """Takes the frames in order, each as luma and Cb on the grid."""

    def __init__(self, carriers: Carriers, message: bytes, medium: Medium) -> None:
        self._carriers, self._symbols, self._medium = carriers, carriers.symbols(message), medium
        self._energy = 255**2 / 10 ** (PSNR / 10) - medium.rounding
        self._cost = float(np.mean((TO_RGB @ (SIGNS.ravel() * (1, medium.chroma))) ** 2))
        self._frame = self._since_intra = 0
        self._previous = self._strength = np.empty((0, 0))
        self._host = np.zeros((2, len(self._symbols)), complex)

    def change(self, planes: Array, intra: bool = False) -> Array:
        """What to add to the planes. An I-frame may start a new shot, so nothing is carried over to it."""
        if intra or not self._frame:
            self._previous, self._since_intra = planes[0], 0
        if self._since_intra % MAP_INTERVAL == 0:
            luma, blue = planes
            self._strength = joint_map(luma, blue, self._previous, self._medium.flat, self._energy / self._cost)
        strength = self._strength
        if self._since_intra % HOST_INTERVAL == 0:
            measures = min(self._since_intra // HOST_INTERVAL + 1, HOST_MEMORY)
            self._host += (self._measure_host(planes, strength) - self._host) / measures
        tiles = self._tiles()
        rows, cols = strength.shape
        change = np.tile(tiles * SIGNS, (1, -(-rows // TILE), -(-cols // TILE)))[:, :rows, :cols] * strength
        excess = float(np.mean((TO_RGB @ change.reshape(2, -1)) ** 2)) / self._energy
        self._previous, self._frame, self._since_intra = planes[0], self._frame + 1, self._since_intra + 1
        return np.asarray(change / math.sqrt(max(excess, 1)))

    def _tiles(self) -> Array:
        """This frame's tiles of luma and Cb. Luma's has a root mean square of 1."""
        spectra, share = np.zeros((2, TILE, TILE // 2 + 1), np.complex64), self._medium.clock
        for spectrum, host, level in zip(spectra, self._host, (math.sqrt(1 - share), self._medium.chroma), strict=True):
            spectrum[*self._carriers.bins.T] = self._against_host(host, level)
        clock = self._carriers.clock(self._frame)
        spectra[0, *self._carriers.clock_bins.T] = clock * math.sqrt(share / (2 * len(clock)))
        return np.asarray(fft.irfft2(spectra, norm="forward"))

    def _against_host(self, host: Array, level: float) -> Array:
        """Improved spread spectrum: the message's coefficients less a part of the picture's own, at equal energy."""
        norm = level / math.sqrt(2)
        rejection = min(self._medium.rejection, math.sqrt(MAX_REJECTED) * norm / (np.linalg.norm(host) + 1e-12))
        coefficients = self._symbols * norm / math.sqrt(len(host)) - rejection * host
        return np.asarray(coefficients * norm / (np.linalg.norm(coefficients) + 1e-12))

    def _measure_host(self, planes: Array, strength: Array) -> Array:
        """The Fourier coefficients of the tile that a reader would mistake the picture itself for."""
        frequencies = self._carriers.bins / TILE
        evidence, weights = weighted_detail(planes)
        to_corner = np.exp(-1j * np.pi * frequencies @ (np.array(strength.shape) - 1))
        response = np.outer((weights * strength).sum(axis=(1, 2)) + 1e-6, detail_gain(frequencies))
        return np.asarray(project(evidence, frequencies) * to_corner / response)
