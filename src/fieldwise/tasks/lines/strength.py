"""The strength of lines in one channel, in units of its noise or, where that is greater, of its clutter.

Clutter is the response at right angles to the best direction, which a line does not raise and texture does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fieldwise.core.averages import local_mean
from fieldwise.core.types import Array
from fieldwise.tasks.lines.crests import best_direction
from fieldwise.tasks.lines.kinds import LineKind
from fieldwise.transforms.oriented import DIRECTIONS

# A scale is weighed by how far its responses pass the first of these, up to the second.
SIGNIFICANT, CERTAIN = 3, 6
# A drawing has neither noise nor clutter. Its unit is this share of its strongest response.
MIN_UNIT = 0.005
# Lines that cross raise the clutter by no more than this many units.
MAX_CLUTTER = 4
TAIL = (0.9, 0.95, 0.98, 0.99, 0.997, 0.999)
TINY = 1e-12


class Patch(NamedTuple):
    """A tile of one channel."""

    values: Array
    known: Array


@dataclass(frozen=True, eq=False)
class Strength:
    kind: LineKind
    gains: Array
    """For each scale and direction. They are negative for dark ridges."""
    noise: float
    clutter: float = 0
    usual_texture: float = 1

    @classmethod
    def fit(cls, kind: LineKind, patches: Sequence[Patch], spectrum: Array, sign: int | None) -> Self:
        """Without a `sign`, ridges are bright or dark as the responses have the heavier tail."""
        gains, responses = [], []
        for atom in kind.atoms:
            power = abs(atom.transfer) ** 2
            deviations = np.sqrt(np.sum(power * spectrum, axis=(1, 2)))
            even = deviations if deviations.all() else np.sqrt(power.sum(axis=(1, 2)))
            even = even.mean() / even
            parts = []
            for values, known in patches:
                atom.add_responses(values, even, out := np.zeros((DIRECTIONS, *values.shape), np.float32))
                parts.append(out[:, known & _thinned(known)])
            sampled = np.ascontiguousarray(np.hstack(parts)[:, None])
            best, _, cross = best_direction(sampled, kind.odd)
            unit = _unit(kind, best, cross, float(np.mean(deviations * even)))
            gains.append(even / unit)
            responses.append(sampled / np.float32(unit))
        sign = 1 if kind.odd else sign or _heavier_tail(responses)
        weights = np.array([_significance(sign * each, kind) + 0.01 for each in responses]) ** kind.selectivity
        weighted = sign * np.array(gains) * weights[:, None] / weights.sum()
        transfer = sum(gain[:, None, None] * atom.transfer for gain, atom in zip(weighted, kind.atoms, strict=True))
        return cls(kind, weighted, float(np.sqrt(np.sum(abs(transfer) ** 2 * spectrum) / DIRECTIONS)))

    @property
    def sign(self) -> int:
        return int(np.sign(self.gains[0, 0]))

    def respond(self, values: Array) -> Array:
        """The scales are summed in each direction: taking the best of them was worse."""
        out = np.zeros((DIRECTIONS, *values.shape), np.float32)
        for atom, gains in zip(self.kind.atoms, self.gains, strict=True):
            atom.add_responses(values, gains, out)
        return best_direction(out, self.kind.odd)

    def calibrated(self, responses: Sequence[Array], knowns: Sequence[Array]) -> Self:
        """With the scene's clutter, from what `respond` gives on a sample."""
        places = [known & _thinned(known) for known in knowns]
        best, _, cross = np.hstack([each[:, at] for each, at in zip(responses, places, strict=True)])
        found = replace(self, clutter=_unit(self.kind, best, cross, 0))
        textures = [found._texture(r[2], known)[at] for r, known, at in zip(responses, knowns, places, strict=True)]
        return replace(found, usual_texture=float(np.median(np.hstack(textures))))

    def standardised(self, response: Array, known: Array, level: Array) -> Array:
        """The unit follows the root of the local clutter, which is itself noisy: following it fully was worse."""
        clutter = self._texture(response[2], known) * np.float32(self.clutter / self.usual_texture)
        return np.asarray(np.maximum(response[0], 0) / np.maximum(clutter, level * np.float32(self.noise) + TINY))

    def _texture(self, cross: Array, known: Array) -> Array:
        bounded = np.clip(cross / np.float32(self.clutter), self.kind.cross_median / MAX_CLUTTER, MAX_CLUTTER)
        return np.maximum(local_mean(np.sqrt(bounded), known.astype(np.float32), self.kind.clutter_levels), TINY)


def _thinned(known: Array) -> Array:
    """Every third row and column, since neighbouring responses are nearly alike. All, if those are missing."""
    chosen = np.zeros_like(known)
    chosen[::3, ::3] = True
    return chosen if known[::3, ::3].any() else known


def _unit(kind: LineKind, best: Array, cross: Array, noise: float) -> float:
    return float(max(noise, np.median(cross) / kind.cross_median, MIN_UNIT * np.quantile(best, 0.999), TINY))


def _heavier_tail(responses: Sequence[Array]) -> int:
    """A ridge has two side lobes of the other sign, but they are lower. Quantiles ignore a few glints."""
    bright, dark = (
        np.log([np.quantile((side * each).max(axis=0), TAIL).clip(0.1) for each in responses]).sum() for side in (1, -1)
    )
    return 1 if bright >= dark else -1


def _significance(responses: Array, kind: LineKind) -> float:
    best = (abs(responses) if kind.odd else responses).max(axis=0)
    return float(np.mean(np.clip(best, SIGNIFICANT, CERTAIN) - SIGNIFICANT))
