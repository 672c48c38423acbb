"""Each frame's original number, from the carriers that turn with time."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice, pairwise

import numpy as np
from scipy import ndimage

from fieldwise.apps.watermark.detection import Detection
from fieldwise.apps.watermark.filters import detail, precision
from fieldwise.apps.watermark.format import Carriers
from fieldwise.core.types import Array

UNPLACED = -1
# What stands still in this many frames is taken away. It is longer than the slowest carrier's period.
BLOCK = 48
NOISE_FLOOR = 1.0
# Frames that correlate by this much are of one shot.
MAX_LIKENESS = 0.5
# Runs of this many frames are sought among the first SEARCH_SIDE ** 2 frames, and give the path its places to go.
RUN, SEARCH_SIDE, MARGIN = 16, 1024, 48
# The path is decided for a window at a time, with a view of the frames after it.
WINDOW, LOOKAHEAD = 192, 48
# The costs of steps by 0, 1, 2 and 3 frames, and of any other, against the evidence in standard deviations.
# A window takes the row that suits it best.
PACES = np.array(
    [
        (3.0, 0.0, 3.0, 3.5, 4.0),  # as it was filmed
        (2.0, 0.7, 0.4, 1.0, 4.0),  # at fewer frames a second
        (0.4, 0.4, 2.5, 3.0, 4.0),  # at more
        (1.5, 1.5, 1.5, 1.5, 1.0),  # shuffled
    ]
)
STEPS = np.arange(PACES.shape[1] - 1)[:, None]
# A codec repeats the blocks that barely change, so a frame may show an earlier time, at this cost for each frame.
MAX_LAG, LAG_COST = 6, 0.15
# The evidence that a frame needs if it is to have a number: the less, the more clearly it holds the message.
MIN_EVIDENCE, MAX_EVIDENCE = 1.2, 6.0
# A distant time is one of many, and noise that lasts for several frames may match it by chance.
DISTANCE_COST = 3.0
# A frame counts in full if its correlation with the one before is this far below 1.
FULL_NOVELTY = 0.3
# Codecs make the clock lag by a frame or two, so shorter gaps and backward jumps are not reported.
MIN_GAP, MIN_REVERSAL = 4, 6


def clock_values(frames: Iterable[Array], carriers: Carriers, found: Detection) -> Iterator[Array]:
    """For each frame's luma, the clock's carriers and, last, its correlation with the message.

    All are scaled so that a correlation is in standard deviations.
    """
    details, held, symbols = map(detail, frames), list[Array](), carriers.symbols(found.message)
    while block := list(islice(details, BLOCK)):
        held = (held + block)[-BLOCK:]
        clock = found.values(_weighted(_moving(np.array(held))), carriers.clock_bins)
        clock /= np.sqrt(np.mean(abs(clock) ** 2, axis=0)) + 1e-9
        presence = _standardised(found.values(_weighted(block), carriers.bins)) @ symbols.conj()
        yield from np.c_[_standardised(clock[-len(block) :]), presence]


def _moving(details: Array) -> Array:
    """Each frame less the mean of those like it, so that a block may hold several shots."""
    rows = details.reshape(len(details), -1)
    products = rows @ rows.T
    norms = np.sqrt(products.diagonal()) + 1e-9
    likeness = np.clip(products / np.outer(norms, norms), 0, MAX_LIKENESS) / MAX_LIKENESS
    np.fill_diagonal(likeness, 0)
    return np.asarray(details - (likeness / (likeness.sum(axis=1, keepdims=True) + 1) @ rows).reshape(details.shape))


def _weighted(details: Iterable[Array]) -> Array:
    return np.array([each * precision(each, NOISE_FLOOR) for each in details])


def _standardised(values: Array) -> Array:
    return np.asarray(values * math.sqrt(2) / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))


def original_numbers(values: Iterable[Array], carriers: Carriers) -> Array:
    """The best path through time, in memory and time that grow only with the number of frames."""
    values, numbers, ahead = iter(values), list[int](), list[Array]()
    search = _Search(carriers)
    while ahead := ahead + list(islice(values, WINDOW + LOOKAHEAD - len(ahead))):
        window, presence = np.array(ahead)[:, :-1], ndimage.median_filter(np.array(ahead)[:, -1].real, 5)
        last = next((n for n in numbers[: -WINDOW - 1 : -1] if n != UNPLACED), UNPLACED)
        starts = [search.start(window[first : first + RUN]) for first in range(0, len(window), RUN)]
        spans = [np.arange(start - MARGIN, start + RUN + MARGIN) for start in starts]
        times = np.unique(np.concatenate([np.arange(last - MARGIN, last + len(window) + MARGIN), *spans]).clip(0))
        lagged = ((window @ carriers.clock(times - lag).conj().T).real - LAG_COST * lag for lag in range(MAX_LAG + 1))
        evidence = np.c_[reduce(np.maximum, lagged), np.clip(MAX_EVIDENCE - presence, MIN_EVIDENCE, MAX_EVIDENCE)]
        evidence *= _novelty(window)[:, None]
        _, path = max(_best_path(evidence, times, last, pace) for pace in PACES)
        decided = WINDOW if len(ahead) == WINDOW + LOOKAHEAD else len(ahead)
        numbers += path[:decided]
        ahead = ahead[decided:]
    return np.array(numbers, int)


def dropped(numbers: Array) -> list[int]:
    places, known = np.flatnonzero(np.r_[True, numbers != UNPLACED]), np.r_[-1, numbers]
    # Frames that tell nothing, such as black ones, are not missing if they fill the gap in which they stand.
    offsets = known - np.arange(len(known))
    filled = [np.arange(known[a], known[b]) for a, b in pairwise(places) if abs(offsets[b] - offsets[a]) < MIN_GAP]
    seen = np.unique(np.concatenate([known, *filled])).tolist()
    return [n for before, after in pairwise(seen) if after - before > MIN_GAP for n in range(before + 1, after)]


def reordered(numbers: Array) -> list[int]:
    placed = np.flatnonzero(numbers != UNPLACED)
    return list(placed[1:][np.diff(numbers[placed]) <= -MIN_REVERSAL].tolist())


def _novelty(window: Array) -> Array:
    """From 0 for a frame that repeats the one before, and so is no further evidence, to 1."""
    change = (abs(np.diff(window, axis=0)) ** 2).sum(axis=1) / 4
    return np.asarray(np.r_[1, np.minimum(change / FULL_NOVELTY, 1)])


class _Search:
    """A time is a coarse part and a fine one, so the correlation with every time is one product of matrices."""

    def __init__(self, carriers: Carriers) -> None:
        steps = np.arange(SEARCH_SIDE)
        self._coarse = carriers.clock(steps * SEARCH_SIDE).conj()
        self._fine = np.exp(1j * np.outer(steps, carriers.rates)).astype(np.complex64)

    def start(self, run: Array) -> int:
        """The likeliest number of the first of these frames, if they are consecutive."""
        together = (run * self._fine[: len(run)].conj()).sum(axis=0)
        coarse = (self._coarse * together).astype(np.complex64)
        return int((coarse.view(np.float32) @ self._fine.view(np.float32).T).argmax())


def _best_path(evidence: Array, times: Array, last: int, pace: Array) -> tuple[float, list[int]]:
    """Viterbi's algorithm over these times, and one further state for frames that hold no clock."""
    states, sources = np.arange(len(times) + 1), np.searchsorted(times, times - STEPS)
    costs = np.where(times[sources] == times - STEPS, pace[:-1, None], np.inf)
    sources, costs = np.c_[sources, np.full(len(STEPS), len(times))], np.c_[costs, np.zeros(len(STEPS))]

    def jump_costs(origin: int) -> Array:
        return np.asarray(pace[-1] + np.append(DISTANCE_COST * np.log1p(abs(times - origin) / MARGIN), 0))

    scores, origins = np.where(np.append(times == last + 1, False), 0, -jump_costs(last)) + evidence[0], []
    for row in evidence[1:]:
        if (leader := scores.argmax()) < len(times):
            last = times[leader]
        near, jump = scores[sources] - costs, scores[leader] - jump_costs(last)
        best = near.max(axis=0)
        origins.append(np.where(best >= jump, sources[near.argmax(axis=0), states], leader))
        scores = np.maximum(best, jump) + row
    path = [int(scores.argmax())]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return scores.max(), np.append(times, UNPLACED)[path[::-1]].tolist()
