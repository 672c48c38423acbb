"""A tail-biting convolutional code of rate 1/4 and constraint length 9, with soft list decoding."""

import numpy as np

from fieldwise.core.types import Array

GENERATORS = (0o463, 0o535, 0o733, 0o745)
MEMORY = 8
STATES = 2**MEMORY
# The decoder runs this far past each end of the circle, so that it need not know the starting state.
# It is at least half the number of bits.
WRAP = 48
# The coded bits for each content of the shift register, whose lowest bit is the newest.
OUTPUTS = np.bitwise_count(np.arange(2 * STATES)[:, None] & np.array(GENERATORS)) % 2


def encode(bits: Array) -> Array:
    registers = sum(np.roll(bits, delay).astype(int) << delay for delay in range(MEMORY + 1))
    return np.asarray(OUTPUTS[registers].ravel())


def decode(evidence: Array, count: int) -> Array:
    """Rows of bits, likeliest first, given for each coded bit a multiple of the log odds that it is 0.

    They are the best paths through each state at each step, so the first is Viterbi's and the rest are its rivals.
    """
    steps = evidence.reshape(-1, len(GENERATORS))
    gains = np.concatenate([steps[-WRAP:], steps, steps[:WRAP]]) @ (1 - 2.0 * OUTPUTS.T)
    forward, backward = np.zeros((2, len(gains) + 1, STATES))
    oldest, newest = np.empty((2, len(gains), STATES), bool)
    for step, gain in enumerate(gains):
        low, high = (forward[step].repeat(2) + gain).reshape(2, STATES)
        forward[step + 1], oldest[step] = np.maximum(low, high), high > low
    for step in reversed(range(len(gains))):
        low, high = (gains[step].reshape(2, STATES) + backward[step + 1]).reshape(STATES, 2).T
        backward[step], newest[step] = np.maximum(low, high), high > low
    # The states along one path share its score.
    scores = (forward + backward)[WRAP : WRAP + len(steps)]
    _, firsts = np.unique(np.round(-scores / (abs(scores).max() + 1e-300), 9), return_index=True)
    starts, states = np.divmod(firsts[:count], STATES)
    paths = np.empty((len(gains) + 1, len(starts)), int)
    paths[:], starts = states, starts + WRAP
    for step in reversed(range(starts.max())):
        earlier = (paths[step + 1] + STATES * oldest[step, paths[step + 1]]) >> 1
        paths[step] = np.where(step < starts, earlier, states)
    for step in range(starts.min(), len(gains)):
        later = (2 * paths[step] + newest[step, paths[step]]) % STATES
        paths[step + 1] = np.where(step >= starts, later, paths[step + 1])
    # The state after a step ends in that step's bit. Each path is read off around the state that it was chosen for.
    first = starts[:, None] - len(steps) // 2
    times = first + (np.arange(len(steps)) + WRAP - first) % len(steps)
    return np.asarray(np.take_along_axis(paths.T, times + 1, axis=1) & 1, np.uint8)
