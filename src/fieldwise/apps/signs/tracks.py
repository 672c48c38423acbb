"""From hands found frame by frame, in no order, to the two tracks of one sign.

Coordinates are in picture heights from the picture's centre, and thresholds in palm lengths.
"""

from typing import NamedTuple

import numpy as np

from fieldwise.core.types import Array

WRIST, PALM, FINGERTIPS = 0, [0, 5, 9, 13, 17], [4, 8, 12, 16, 20]
# The joint before each one but the wrist.
PARENTS = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
MIRROR = np.array([-1.0, 1.0, 1.0])
FRAMES = 12
"""Of a sign, whatever its length."""
# Two hands whose joints are as close as this are one hand, found twice.
DUPLICATE = 0.5
# A hand that is seen in less of a sign takes no part in it.
MIN_SHARE = 0.2
# Nor does one that is this far below the other, and strays less than `IDLE`.
LOWERED, IDLE = 2.5, 0.3
# Hands rise to a sign, and fall from it, by more than this in a second.
TRANSITION_SPEED = 6.0
# In picture heights. Anything smaller stands for a hand that was not found.
MIN_PALM = 1e-4


class Sign(NamedTuple):
    hands: Array
    """(FRAMES, 2, 21, 3). The hand on the picture's left is first, or else the only one, and the second is NaN."""
    face: Array | None
    """(FRAMES, point, 3)."""

    def mirrored(self) -> "Sign":
        hands = self.hands if np.isnan(self.hands[0, 1, 0, 0]) else self.hands[:, ::-1]
        return Sign(hands * MIRROR, None if self.face is None else self.face * MIRROR)


def palm_length(hands: Array) -> Array:
    """From the spread of the palm's joints, which depends less than any one bone on how the hand is turned."""
    palm = hands[..., PALM, :]
    return np.asarray(np.maximum(2.5 * np.sqrt(palm.var(axis=-2).sum(axis=-1)), MIN_PALM))


def is_seen(points: Array) -> Array:
    return np.asarray(np.isfinite(points[..., 0, 0]))


def heights(hands: Array) -> Array:
    """Of each palm, upwards. Minus infinity where there is none."""
    return np.where(is_seen(hands), -hands[..., PALM, 1].mean(axis=-1), -np.inf)


def tracked(hands: Array) -> Array:
    """(frame, 2, 21, 3) with each hand in its own slot, the signer's right first. Some frame must show a hand."""
    hands, unit = hands.copy(), np.nanmedian(palm_length(hands))
    twice = separation(hands[:, 0], hands[:, 1]) < DUPLICATE * unit
    hands[twice, palm_length(hands[twice]).argmin(axis=1)] = np.nan
    orders, seen = np.stack([hands, hands[:, ::-1]], axis=1), is_seen(hands)
    if not (both := seen.all(axis=1)).any():
        return np.asarray(orders[np.arange(len(hands)), seen[:, 1].astype(int)])
    # A right hand is known by its side of the picture, by its chirality, and by where it just was.
    across = orders[..., [WRIST, WRIST, WRIST, 5, 17], 0].mean(axis=-1)
    leftness = np.nan_to_num(np.tanh(2 * (across - across[both].mean()) / unit) - _chirality(orders))
    jumps = separation(orders[1:, :, None], orders[:-1, None]) / unit
    path = _viterbi(leftness[..., 0] - leftness[..., 1], np.nansum(np.minimum(jumps, 2) - 1, axis=-1))
    return np.asarray(orders[np.arange(len(hands)), path])


def separation(first: Array, second: Array) -> Array:
    """The mean distance in the picture between the joints of two hands."""
    return np.asarray(np.linalg.norm(first[..., :2] - second[..., :2], axis=-1).mean(axis=-1))


def sign_of(hands: Array, face: Array | None, rate: float) -> Sign:
    """From so many frames a second, of which some must show a hand."""
    frames = np.flatnonzero(is_seen(hands).any(axis=1))
    hands = tracked(hands[frames])
    unit = np.nanmedian(palm_length(hands))
    stroke = _stroke(heights(hands).max(axis=1) / unit, rate)
    hands, frames = hands[stroke], frames[stroke]
    steps = np.arange(len(frames))
    times = (np.arange(FRAMES) + 0.5) / FRAMES * steps[-1]
    shares = is_seen(hands).mean(axis=0)
    tracks = [_sampled(hands[:, slot], times) for slot in (0, 1) if shares[slot] >= MIN_SHARE]
    if len(tracks) == 2:
        low, high = sorted(tracks, key=lambda track: heights(track).mean())
        strays = np.linalg.norm(low[..., :2].std(axis=0), axis=-1).mean()
        if np.mean(heights(high) - heights(low)) > LOWERED * unit and strays < IDLE * unit:
            tracks = [high]
    absent = [np.full_like(tracks[0], np.nan)] * (2 - len(tracks))
    face = _sampled(face, np.interp(times, steps, frames)) if face is not None and is_seen(face).any() else None
    return Sign(np.stack(tracks + absent, axis=1), face)


def _chirality(hands: Array) -> Array:
    """Towards 1 for a right hand and -1 for a left one: fingers bend to the palm's side."""
    normal = np.cross(hands[..., 5, :] - hands[..., WRIST, :], hands[..., 17, :] - hands[..., WRIST, :])
    bend = hands[..., [2, 3, *FINGERTIPS], :].mean(axis=-2) - hands[..., PALM, :].mean(axis=-2)
    scale = np.linalg.norm(normal, axis=-1) * palm_length(hands)
    return np.asarray(np.tanh(4 * (normal * bend).sum(axis=-1) / (scale + 1e-12)))


def _viterbi(costs: Array, transitions: Array) -> list[int]:
    """The cheapest path, given costs (frame, state) and transitions (frame - 1, to, from)."""
    total, choices = costs[0], []
    for cost, transition in zip(costs[1:], transitions, strict=True):
        choices.append((transition + total).argmin(axis=1))
        total = cost + (transition + total).min(axis=1)
    path = [int(total.argmin())]
    for choice in reversed(choices):
        path.append(int(choice[path[-1]]))
    return path[::-1]


def _stroke(height: Array, rate: float) -> slice:
    """The frames between the preparation and the retraction."""

    def rising(height: Array) -> int:
        fast, low = rate * np.diff(height) > TRANSITION_SPEED, height[:-1] < np.median(height) - LOWERED
        return int(np.argmin([*(fast | low), False]))

    start, stop = rising(height), len(height) - rising(height[::-1])
    return slice(start, stop) if stop - start > 2 else slice(None)


def _sampled(points: Array, times: Array) -> Array:
    """Interpolated linearly between the frames that show them."""
    seen = np.flatnonzero(is_seen(points))
    before, weights = np.divmod(np.interp(times, seen, np.arange(len(seen))), 1)
    first, second = (points[seen.take(before.astype(int) + step, mode="clip")] for step in (0, 1))
    return np.asarray(first + weights[:, None, None] * (second - first))
