"""How the noise level changes across a scene, as a smooth floor under the fine detail of its blocks."""

import numpy as np

from fieldwise.core.types import Array
from fieldwise.noise.estimation.blocks import FLOOR_WIDTH, SIDE, floor_share

# The map has this many points along each axis. The models tried bend at so many points down and across.
GRID = 17
KNOTS = ((2, 2), (3, 3), (3, 9), (9, 3), (9, 9))
MIN_BLOCKS = 100
# A level that changes by less than this factor costs a filter under 0.05 dB.
MIN_RANGE = 1.25
# Texture can also grow across a scene, but lays no floor. So this share of the blocks must lie on the map's floor,
# and this much more than on a level one. Each knot must add a little more.
MIN_SHARE, MIN_GAIN, KNOT_COST = 0.5, 0.15, 0.002
# Neighbours' noise is often correlated, so differences are taken this far apart.
LAG = 2
# Noise grows alike at every frequency, and texture least at the finest, which must follow this share of the map.
MIN_FINE_SLOPE = 0.85


def relative_level(windows: Array, corners: Array, shape: tuple[int, ...]) -> Array | None:
    """The noise's standard deviation over its usual one, on a grid from corner to corner, or None if it holds steady.

    `windows` are one band's, on a scale where noise adds, and `corners` their first rows and columns.
    """
    energies = _energies(windows, LAG)
    if np.count_nonzero(whole := energies > 0) < MIN_BLOCKS:
        return None
    logs = np.log(energies[whole] / np.median(energies[whole]), dtype=float)
    if (steady := floor_share(np.exp(logs))) > 1 - 2 * MIN_GAIN:
        return None
    centres = corners[:, None, None] + SIDE * (np.indices(whole.shape[1:]).transpose(1, 2, 0) + 0.5)
    designs = {knots: _design(centres[whole] / shape, knots) for knots in KNOTS}
    fits = {knots: _floor(design, logs, knots) for knots, design in designs.items()}
    scores = {k: floor_share(np.exp(logs - designs[k] @ fits[k])) - KNOT_COST * sum(k) for k in KNOTS}
    knots = max(KNOTS, key=scores.__getitem__)
    if scores[knots] <= max(MIN_SHARE, steady + MIN_GAIN):
        return None
    floor, grid = designs[knots] @ fits[knots], np.indices((GRID, GRID)).reshape(2, -1).T / (GRID - 1)
    # Where there is no data, as beyond a swath's edge, the map must not run away.
    held = np.clip(_design(grid, knots) @ fits[knots], floor.min() - FLOOR_WIDTH, floor.max() + FLOOR_WIDTH)
    level, fine_shares = np.exp((held - np.median(floor)) / 2), _energies(windows, 1)[whole] / energies[whole]
    if level.max() < MIN_RANGE * level.min() or _fine_slope(floor, logs, fine_shares) < MIN_FINE_SLOPE:
        return None
    return np.asarray(level).reshape(GRID, GRID)


def _energies(windows: Array, lag: int) -> Array:
    """The energy of the detail in each block of each window, NaN where a pixel is missing."""
    count = windows.shape[1] // SIDE
    blocks = windows.reshape(len(windows), count, SIDE, count, SIDE)
    down = blocks[:, :, lag:] - blocks[:, :, :-lag]
    detail = down[..., lag:] - down[..., :-lag]
    return np.asarray(np.einsum("wrick,wrick->wrc", detail, detail))


def _fine_slope(floor: Array, logs: Array, fine_shares: Array) -> float:
    """How the log energy of the finest detail grows with the floor, in the blocks that lie on it."""
    nearness = np.exp(-0.125 * np.minimum(np.abs(logs - floor) / FLOOR_WIDTH, 10) ** 2)
    return 1 + float(np.polyfit(floor, np.log(fine_shares + 1e-6), 1, w=nearness)[0])


def _design(places: Array, knots: tuple[int, int]) -> Array:
    """A broken line down the scene plus another across it."""
    hats = (1 - np.abs(along[:, None] * (n - 1) - np.arange(n)) for along, n in zip(places.T, knots, strict=True))
    return np.asarray(np.maximum(np.hstack(list(hats)), 0))


def _floor(design: Array, logs: Array, knots: tuple[int, int]) -> Array:
    """Weighted least squares, in which blocks well above the floor count for less and less."""
    bends = np.delete(np.diff(np.eye(sum(knots)), 2, axis=0), [knots[0] - 2, knots[0] - 1], axis=0)
    penalty, weights = 0.5 * bends.T @ bends + 1e-4 * np.eye(sum(knots)), np.ones(len(logs))
    for width in FLOOR_WIDTH * np.array([5, 3, 2, 1.5, 1.5, 1.5, 1.5]):
        coefficients = np.linalg.solve(design.T * weights @ design + penalty, design.T @ (weights * logs))
        misses = (logs - design @ coefficients) / width
        weights = np.where(misses > 0, np.exp(-0.5 * np.minimum(misses, 6) ** 2), 1 / (1 + misses**2 / 4))
    return np.asarray(coefficients)
