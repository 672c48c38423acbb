"""A non-local step across bands: one Gaussian for each group of patches that look alike.

After Lebrun, Buades and Morel (2013), "A nonlocal Bayesian image denoising algorithm". It learns how the bands of
each material vary together, which principal components of the whole scene cannot.
"""

import numpy as np

from fieldwise.core.compiled import kernel, subroutine
from fieldwise.core.types import Array

COMPONENTS = 4
SIDE = 3
# A group forms about one patch in this many each way, from the most similar patches within reach.
STEP, REACH, GROUP = 6, 10, 64
# A first estimate is smoother than the truth, so the noise that its covariance is set against is less than 1.
NOISE_VARIANCE = 0.6
# The two estimates err differently, and a blend is better than either.
BLEND = 0.35


def refine(components: Array, noise: Array, origin: tuple[int, int]) -> None:
    """Improve, in place, the estimate of white noise of unit variance in the strongest components."""
    if min(components.shape[1:]) < REACH + SIDE:
        return
    observed, first = components[:COMPONENTS], noise[:COMPONENTS]
    sums, counts = np.zeros_like(first), np.zeros(first.shape[1:], np.float32)
    _filter_groups(observed, observed - first, -origin[0] % STEP, -origin[1] % STEP, sums, counts)
    first += BLEND * (sums - counts * first) / np.maximum(counts, 1)


@kernel
def _filter_groups(observed: Array, pilot: Array, top: int, left: int, sums: Array, counts: Array) -> None:
    bands, rows, cols = pilot.shape
    size = bands * SIDE * SIDE
    clean, noisy = np.empty((size, GROUP), np.float32), np.empty((size, GROUP), np.float32)
    members = np.empty((GROUP, 2), np.uint64)
    for row in range(top, rows - SIDE + 1, STEP):
        for col in range(left, cols - SIDE + 1, STEP):
            _most_similar(pilot, row, col, members)
            for entry in range(size):
                band, down, across = entry // SIDE**2, np.uint64(entry // SIDE % SIDE), np.uint64(entry % SIDE)
                for image, patches in ((pilot[band], clean[entry]), (observed[band], noisy[entry])):
                    total = np.float32(0)
                    for n in range(GROUP):
                        patches[n] = image[members[n, 0] + down, members[n, 1] + across]
                        total += patches[n]
                    for n in range(GROUP):
                        patches[n] -= total / np.float32(GROUP)
            _keep_noise(np.dot(clean, clean.T), noisy)
            for entry in range(size):
                band, down, across = entry // SIDE**2, np.uint64(entry // SIDE % SIDE), np.uint64(entry % SIDE)
                for n in range(GROUP):
                    sums[band, members[n, 0] + down, members[n, 1] + across] += noisy[entry, n]
                    counts[members[n, 0] + down, members[n, 1] + across] += band == 0


@kernel
def _most_similar(pilot: Array, row: int, col: int, members: Array) -> None:
    top, left = max(row - REACH, 0), max(col - REACH, 0)
    height, width = (
        min(row + REACH, pilot.shape[1] - SIDE) + 1 - top,
        min(col + REACH, pilot.shape[2] - SIDE) + 1 - left,
    )
    distances = np.zeros((height, width), np.float32)
    for band in range(min(len(pilot), 3)):
        for down in range(SIDE):
            for across in range(SIDE):
                value = pilot[band, row + down, col + across]
                for r in range(height):
                    line, total = pilot[band, top + r + down, left + across :], distances[r]
                    for c in range(width):
                        total[c] += (line[c] - value) ** 2
    # Bisect, on the bits of the distances, for one that just enough patches are within.
    bits, low, high = distances.ravel().view(np.int32), -1, 0x7F800000
    while high - low > 1:
        middle, within = np.int32((low + high) // 2), np.int32(0)
        for n in range(len(bits)):
            within = np.int32(within + (bits[n] <= middle))
        low, high = (
            (int(middle), high) if within < GROUP else (int(middle) - 1 if within == GROUP else low, int(middle))
        )
    found = 0
    for n in range(len(bits)):
        if bits[n] <= high and found < GROUP:
            members[found, 0], members[found, 1] = top + n // width, left + n % width
            found += 1


@subroutine
def _keep_noise(scatter: Array, patches: Array) -> None:
    """Replace each column y by v (C + v)^-1 y, by Gauss-Jordan elimination on the group's scatter matrix."""
    size = len(scatter)
    ridge = np.float32(GROUP * NOISE_VARIANCE)
    # The last term keeps the matrix definite in single precision, however strong the contrast.
    for n in range(size):
        scatter[n, n] += ridge + np.float32(1e-5) * scatter[n, n]
    for pivot in range(size):
        source, known = scatter[pivot], patches[pivot]
        for other in range(size):
            if other != pivot:
                target, unknown = scatter[other], patches[other]
                factor = target[pivot] / source[pivot]
                for n in range(size):
                    target[n] -= factor * source[n]
                for n in range(GROUP):
                    unknown[n] -= factor * known[n]
    for n in range(size):
        for member in range(GROUP):
            patches[n, member] *= ridge / scatter[n, n]
