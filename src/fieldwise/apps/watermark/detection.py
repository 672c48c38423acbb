"""Finding the message in frames on the grid."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from scipy import fft

from fieldwise.apps.watermark.filters import detail_gain, project, weighted_detail
from fieldwise.apps.watermark.format import PILOTS, TAG_BYTES, TILE, Carriers
from fieldwise.apps.watermark.synchronisation import Spectrum, candidates
from fieldwise.core.types import Array

# Frames are averaged in groups, which quiets what moves, and the groups are summed over a section.
GROUP, SECTION = 4, 96
SHIFTS_A_PIXEL = 4
# What is left of a mark falls with frequency, as these powers: after a codec, and without one.
ROLL_OFFS = (2, 0)
RIVALS, MAX_RIVALS = 64, 2048
# The pilots' correlation, in standard deviations, below which no message is tried. It is about 4 by chance,
# and over 7 where a message can be read.
MIN_PILOT_SCORE = 5.5


@dataclass(frozen=True)
class Detection:
    message: bytes
    linear: Array
    """Takes a carrier's frequency in the original to that in the copy."""
    shift: Array
    """The point of the tile that lies at the copy's centre."""
    false_alarm: float

    def values(self, planes: Array, bins: Array) -> Array:
        """The coefficients of these carriers in planes of the copy, with the geometry undone."""
        return np.asarray(project(planes, bins / TILE @ self.linear.T) * _phase_ramp(bins, self.shift))


class Detector:
    def __init__(self, carriers: Carriers) -> None:
        self._carriers, self._attempts = carriers, 0

    def find(self, frames: Iterable[Array]) -> Detection | None:
        """Takes frames, as luma and Cb, only until a message verifies."""
        total: Array | None = None
        frames = iter(frames)
        while True:
            section = None
            for count, group in enumerate(_groups(islice(frames, SECTION)), 1):
                section = group if section is None else section + group
                if total is None and count == 3 and (found := self._attempt(section, search=False)):
                    return found
            if section is None:
                return None
            # A section by itself finds a marked excerpt in other footage. All together find a faint mark.
            for evidence in (section,) if total is None else (section, total + section):
                if found := self._attempt(evidence, search=True):
                    return found
            total = evidence

    def _attempt(self, evidence: Array, search: bool) -> Detection | None:
        spectrum = Spectrum(evidence)
        if (found := self._decode(evidence, spectrum, np.eye(2))) or not search:
            return found
        decoded = (self._decode(evidence, spectrum, linear) for linear in candidates(spectrum, self._carriers.bins))
        return next(filter(None, decoded), None)

    def _decode(self, evidence: Array, spectrum: Spectrum, linear: Array) -> Detection | None:
        bins, frequencies = self._carriers.bins, self._carriers.bins / TILE @ linear.T
        values, noise = project(evidence, frequencies), spectrum.noise(frequencies)
        # A half turn leaves the power as it was, and conjugates the values.
        for roll_off, (sign, seen) in product(ROLL_OFFS, ((1, values), (-1, values.conj()))):
            gains = detail_gain(frequencies) / np.hypot(*frequencies.T) ** roll_off
            matched, power = seen * gains / (noise * self._carriers.phasors), (gains**2 / noise)[:, :PILOTS].sum(axis=1)
            shift, scores = _best_shift(matched[:, :PILOTS] / np.sqrt(power / 2)[:, None], bins[:PILOTS])
            if np.linalg.norm(scores) < MIN_PILOT_SCORE:
                continue
            # Maximal-ratio combining of luma and Cb.
            data = scores / np.sqrt(power) @ (matched * _phase_ramp(bins, shift))[:, PILOTS:]
            # Rivals are tried only while they are cheap in false alarms.
            for message in self._carriers.messages(data, RIVALS if self._attempts < MAX_RIVALS else 1):
                self._attempts += 1
                if message:
                    return Detection(message, sign * linear, shift, self._attempts / 256**TAG_BYTES)
        return None


def _groups(frames: Iterator[Array]) -> Iterator[Array]:
    while group := list(islice(frames, GROUP)):
        yield weighted_detail(sum(group[1:], group[0]) / np.float32(len(group)))[0]


def _best_shift(pilots: Array, bins: Array) -> tuple[Array, Array]:
    """The shift at which the pilots agree best, and each plane's correlation there."""
    side = TILE * SHIFTS_A_PIXEL
    spectra = np.zeros((len(pilots), side, side // 2 + 1), np.complex64)
    spectra[:, *bins.T] = pilots.conj() / 2
    scores = np.maximum(fft.irfft2(spectra, norm="forward"), 0)
    row, col = np.unravel_index((scores**2).sum(axis=0).argmax(), (side, side))
    return np.array([row, col]) / SHIFTS_A_PIXEL, scores[:, row, col]


def _phase_ramp(bins: Array, shift: Array) -> Array:
    return np.asarray(np.exp(-2j * np.pi * bins @ shift / TILE))
