"""The detector of edges or ridges: fitted once on a sample, then applied tile by tile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fieldwise.core.separable import gaussian, smooth
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.tasks.lines import profiles
from fieldwise.tasks.lines.channels import Channels
from fieldwise.tasks.lines.crests import crests
from fieldwise.tasks.lines.curves import LONG, MAX_GAP, curves, thinned
from fieldwise.tasks.lines.kinds import LineKind
from fieldwise.tasks.lines.strength import Patch, Strength

# A crest falls by this share within this many pixels. A slope of light does not.
CREST_FALL, CREST_DISTANCE = 0.05, 3
# Lines are dense where this share of the pixels lies on curves at this threshold.
DENSE, TRIAL_THRESHOLD = 0.04, 2.8
# A ridge's sides differ by less than this many times its height. At two, one side is as high as the ridge.
MAX_STEP = 1.6
# Widths and directions are averaged along a curve, with this deviation in pixels.
ALONG = gaussian(4.5)


@dataclass(frozen=True, eq=False)
class LineDetector:
    kind: LineKind
    channels: Channels
    strengths: tuple[Strength, ...]
    threshold: float = TRIAL_THRESHOLD
    alignment: int = 16

    @classmethod
    def fit(cls, kind: LineKind, channels: Channels, tiles: Sequence[tuple[Window, Array]], sign: int | None) -> Self:
        """The threshold rises as lines grow rarer, as the prior odds against any one crest do."""
        values, knowns = zip(*(channels(tile) for _, tile in tiles), strict=True)
        strengths, responses = [], []
        for n, spectrum in enumerate(channels.spectra):
            patches = [Patch(each[n], known) for each, known in zip(values, knowns, strict=True)]
            strength = Strength.fit(kind, patches, spectrum, sign)
            responses.append([strength.respond(patch.values) for patch in patches])
            strengths.append(strength.calibrated(responses[-1], knowns))
        detector, marked = cls(kind, channels, tuple(strengths)), 0
        for (window, _), known, *each in zip(tiles, knowns, *responses, strict=True):
            marked += curves(*detector._crests(each, known, window.box[:2]), TRIAL_THRESHOLD).sum()
        rarity = -np.log(marked / sum(map(np.count_nonzero, knowns)) / DENSE + 0.01)
        least, slope, most = kind.thresholds
        return replace(detector, threshold=float(np.clip(least + slope * rarity, least, most)))

    @property
    def halo(self) -> int:
        reach = max(atom.reach for atom in self.kind.atoms) + (2 << self.kind.clutter_levels)
        return reach + LONG + MAX_GAP + len(ALONG[0]) // 2

    def apply(self, tile: Array, origin: tuple[int, int]) -> list[Array]:
        """One raster of the mask, the strength, the direction and, for ridges, the width. NaN is missing."""
        values, known = self.channels(tile)
        responses = [strength.respond(channel) for strength, channel in zip(self.strengths, values, strict=True)]
        found, strength, angle = self._crests(responses, known, origin)
        if not self.kind.odd:
            bright = self.strengths[0].sign * values[0]
            found &= strength > self.threshold
            widths, steps = profiles.measure(bright, angle, found, self.channels.blur)
            logs = np.zeros_like(strength)
            logs[found] = np.log(widths)
            found[found] = steps < MAX_STEP
        mask = thinned(curves(found, strength, angle, self.threshold)) & known
        maps = np.full((4 - self.kind.odd, *mask.shape), np.nan, np.float32)
        maps[0], maps[1], maps[2] = mask, strength, _direction(angle, mask)
        if not self.kind.odd:
            total, count = smooth(np.stack([logs * found, found]), ALONG)[:, mask]
            maps[3, mask] = np.exp(total / count)
        maps[:, ~known] = np.nan
        return [maps]

    def _crests(self, responses: Sequence[Array], known: Array, origin: Sequence[int]) -> tuple[Array, Array, Array]:
        """The crests, strength and angle of whichever channel is strongest."""
        level = self.channels.level.at(origin, known.shape)[0]
        strength, angle = np.zeros((2, *known.shape), np.float32)
        for channel, response in zip(self.strengths, responses, strict=True):
            own = channel.standardised(response, known, level)
            np.copyto(angle, response[1], where=own >= strength)
            np.maximum(strength, own, out=strength)
        return crests(strength, angle, self.kind.thresholds[0], CREST_DISTANCE, CREST_FALL) & known, strength, angle


def _direction(angle: Array, mask: Array) -> Array:
    """In degrees. On a curve, each neighbour counts less as it turns away, so that a branch pulls little."""
    own = np.exp(2j * angle[mask])
    planes = np.zeros((4, *mask.shape), np.float32)
    planes[:, mask] = own.real, own.imag, (own**2).real, (own**2).imag
    sums = smooth(planes, ALONG)[:, mask]
    turn = ((sums[0] + 1j * sums[1]) / own).imag + ((sums[2] + 1j * sums[3]) / own**2).imag / 2
    weight = abs(sums[0] + 1j * sums[1]) + abs(sums[2] + 1j * sums[3])
    degrees = np.degrees(angle)
    degrees[mask] += np.degrees(turn / np.maximum(weight, 0.5 * ALONG[0].max())) / 2
    return np.asarray((degrees + 360) % 180)
