"""The stored format: all that a reader must know of a mark. Nothing here may change within a version."""

import hashlib
import hmac
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fieldwise.apps.watermark import convolutional
from fieldwise.core.types import Array

VERSION = 1
MESSAGE_BYTES, TAG_BYTES = 8, 4
# A mark is laid out on the picture as resized to this area, its grid, so that its own size does not matter.
# At no usual size is a tile a whole number of a codec's blocks, whose errors would then repeat with it.
GRID_AREA = 272 * 153
TILE = 64
PILOTS, DATA, CLOCKS = 64, 192, 48
# Luma and Cb carry the tile with opposite signs, so that their changes of blue partly cancel.
SIGNS = np.array([1, -1], np.float32)[:, None, None]
# In cycles a tile.
MIN_RADIUS, MAX_CLOCK_RADIUS, MAX_RADIUS = 5, 11, 18
# In radians a frame. A codec would not follow a faster clock.
MIN_RATE, MAX_RATE = 0.2, 0.7


def grid_shape(shape: tuple[float, float]) -> tuple[int, int]:
    scale = math.sqrt(GRID_AREA / (shape[0] * shape[1]))
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


@dataclass(frozen=True, repr=False)
class Carriers:
    """The Fourier bins of the tile that a key picks, as (row, column) frequencies, and their unit phasors."""

    secret: bytes
    bins: Array
    """The pilots, and then the data."""
    phasors: Array
    clock_bins: Array
    clock_phasors: Array
    rates: Array

    def symbols(self, message: bytes) -> Array:
        """The phasor of each of `bins` in a mark: pilots, then the coded message and its tag as QPSK."""
        signs = 1 - 2.0 * convolutional.encode(np.unpackbits(np.frombuffer(message + self._tag(message), np.uint8)))
        return np.asarray(self.phasors * np.r_[np.ones(PILOTS), (signs[:DATA] + 1j * signs[DATA:]) / math.sqrt(2)])

    def messages(self, data: Array, count: int) -> Iterator[bytes | None]:
        """The likeliest messages, or None for each whose tag fails, from the data carriers over their phasors."""
        for payload in map(bytes, np.packbits(convolutional.decode(np.r_[data.real, data.imag], count), axis=1)):
            message, tag = payload[:MESSAGE_BYTES], payload[MESSAGE_BYTES:]
            yield message if hmac.compare_digest(tag, self._tag(message)) else None

    def clock(self, frames: Array | int) -> Array:
        """The phasors of `clock_bins` in these frames."""
        return np.asarray(self.clock_phasors * np.exp(1j * np.multiply.outer(frames, self.rates)))

    def _tag(self, message: bytes) -> bytes:
        return hmac.digest(self.secret, b"tag" + message, "sha256")[:TAG_BYTES]


@lru_cache(4)
def carriers_of(key: bytes) -> Carriers:
    # The salt is fixed, since a blind reader has nothing but the key.
    secret = hashlib.scrypt(key, salt=b"fieldwise watermark %d" % VERSION, n=2**15, r=8, p=1, maxmem=2**26, dklen=32)

    def draw(label: str, *numbers: int) -> float:
        digest = hmac.digest(secret, " ".join(map(str, (label, *numbers))).encode(), "sha256")
        return int.from_bytes(digest[:6]) / 2**48

    def phasors(bins: list[tuple[int, int]]) -> Array:
        return np.asarray(np.exp(2j * np.pi * np.array([draw("phase", *each) for each in bins])))

    # Edges and codecs' blocks crowd the axes.
    half_plane = [(row, col) for row in range(-MAX_RADIUS, MAX_RADIUS + 1) if row for col in range(1, MAX_RADIUS + 1)]
    ring = [(row, col) for row, col in half_plane if MIN_RADIUS**2 <= row**2 + col**2 <= MAX_RADIUS**2]
    ring.sort(key=lambda each: draw("order", *each))
    clocks = [(row, col) for row, col in ring if row**2 + col**2 < MAX_CLOCK_RADIUS**2][:CLOCKS]
    bins = sorted(set(ring) - set(clocks), key=lambda each: draw("place", *each))[: PILOTS + DATA]
    # One rate in each equal part of the range, which keeps distant frames unalike, and either way round.
    shares = (np.arange(CLOCKS) + np.array([draw("rate", *each) for each in clocks])) / CLOCKS
    rates = (MIN_RATE + (MAX_RATE - MIN_RATE) * shares) * (-1) ** np.arange(CLOCKS)
    return Carriers(secret, np.array(bins), phasors(bins), np.array(clocks), phasors(clocks), rates)
