"""The bounded sample on which a task is fitted."""

import math
from collections.abc import Iterator

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window

SIDE = 64
# A quarter of a million pixels fix a noise level to better than 1%.
MAX_WINDOWS = 64
# Fewer windows are taken of many bands, so that the sample stays under 64 MB.
MAX_VALUES = 2**23
MIN_WINDOWS = 6
# Single windows tried for each one wanted, before the scene is searched in large reads.
ATTEMPTS = 8
SEARCH_VALUES = 2**22
# A read of one window takes about as long as this many do within a large read.
AT_ONCE = 8
# Single precision holds values between these with room for their noise and their sums.
FAINTEST, STRONGEST = 1e-33, 1e33
# Anything fainter, such as the tail of a simulated beam, has powers that underflow.
NEGLIGIBLE = 1e-37

Placed = tuple[Window, Array]


def draw_sample(source: Source, most: int = MAX_WINDOWS) -> Array:
    return draw_windows(source, most)[0]


def draw_windows(source: Source, most: int = MAX_WINDOWS) -> tuple[Array, Array]:
    """Windows spread over the scene, as `(band, window, row, col)` in double precision, and each one's corner.

    The order in which windows are tried depends on the scene's shape alone. Empty and constant ones are passed over.
    """
    bands = source.shape[0]
    wanted = int(np.clip(MAX_VALUES // (bands * SIDE**2), MIN_WINDOWS, most))
    scene = Window.covering(source.shape)
    places = _spread(scene, SIDE, ATTEMPTS * wanted)
    varied, constant = _collect(_read(source, places, wanted), wanted)
    if len(varied) < MIN_WINDOWS and len(places) == ATTEMPTS * wanted:
        varied, constant = _collect(_search(source), wanted)
    windows = varied or constant
    if not windows:
        raise InputError(
            "Every pixel is missing or too large to be measured: check the nodata value and the scale, "
            "or choose a scene that holds data."
        )
    sample = np.full((bands, len(windows), SIDE, SIDE), np.nan)
    for n, (_, values) in enumerate(windows):
        sample[:, n, : values.shape[1], : values.shape[2]] = values
    return _within_range(sample), np.array([(window.top, window.left) for window, _ in windows])


def draw_tiles(source: Source, side: int, most: int) -> list[Placed]:
    """For filters that reach beyond a window: up to `most` larger tiles with data, or the scene if it is no larger."""
    scene = Window.covering(source.shape)
    if math.prod(scene.shape) <= most * side**2:
        return [(scene, source.read(scene))]
    corners = np.minimum(draw_windows(source)[1] // side * side, np.maximum(np.subtract(scene.shape, side), 0))
    distinct = list(dict.fromkeys(map(tuple, corners.tolist())))[:most]
    tiles = [Window(top, left, min(top + side, scene.bottom), min(left + side, scene.right)) for top, left in distinct]
    return [(tile, source.read(tile)) for tile in tiles]


def _within_range(sample: Array) -> Array:
    largest, excess = 0.0, 0
    for band in sample:  # One at a time stays in the cache.
        band[np.isinf(band)] = np.nan
        sizes = np.abs(band)
        largest = max(largest, np.fmax.reduce(sizes, axis=None, initial=0))
        excess += int(np.count_nonzero(sizes > STRONGEST) - np.count_nonzero(sizes <= STRONGEST))
        band[sizes < NEGLIGIBLE] = 0
    if 0 < largest < FAINTEST or excess > 0:
        raise InputError(
            f"The values reach {largest:.3g}, and must be of a size from {FAINTEST:g} to {STRONGEST:g}: "
            "rescale the image, or set nodata if that value marks missing pixels."
        )
    return sample


def _spread(scene: Window, side: int, most: int) -> list[Window]:
    """Up to `most` tiles, in an order whose every beginning covers the scene evenly."""
    rows, cols = (-(-length // side) for length in scene.shape)
    # The R2 low-discrepancy sequence, whose steps are powers of the plastic number's reciprocal.
    points = np.outer(np.arange(8 * min(most, rows * cols)), [0.7548776662466927, 0.5698402909980532]) % 1
    numbers = (points * (rows, cols)).astype(int) @ (cols, 1)
    order = list(dict.fromkeys([*numbers.tolist(), *range(min(most, rows * cols))]))[:most]
    corners = [(number // cols * side, number % cols * side) for number in order]
    return [Window(top, left, min(top + side, scene.bottom), min(left + side, scene.right)) for top, left in corners]


def _read(source: Source, places: list[Window], wanted: int) -> Iterator[Placed]:
    """A scene that is not much larger than its sample is quicker to read at once."""
    if math.prod(source.shape[1:]) > AT_ONCE * wanted * SIDE**2 or math.prod(source.shape) > SEARCH_VALUES:
        return ((window, source.read(window)) for window in places)
    values = source.read(Window.covering(source.shape))
    return ((window, values[window.index]) for window in places)


def _search(source: Source) -> Iterator[Placed]:
    """Every window of the scene, for those in which data is rare."""
    side = SIDE * max(1, int(np.sqrt(SEARCH_VALUES / source.shape[0]) / SIDE))
    for tile in _spread(Window.covering(source.shape), side, np.iinfo(np.int32).max):
        values = source.read(tile)
        if _varies(values):
            yield from ((part, values[part.within(tile).index]) for part in tile.tiles(SIDE))
        elif (finite := np.isfinite(values).any(axis=0)).any():
            row, col = np.unravel_index(np.argmax(finite), finite.shape)
            yield tile, values[:, row : row + SIDE, col : col + SIDE]


def _collect(windows: Iterator[Placed], wanted: int) -> tuple[list[Placed], list[Placed]]:
    """Windows that vary, and one that is at least not empty."""
    varied: list[Placed] = []
    constant: list[Placed] = []
    for window, values in windows:
        if _varies(values):
            varied.append((window, values.copy()))
            if len(varied) == wanted:
                break
        elif not constant and np.isfinite(values).any():
            constant.append((window, values.copy()))
    return varied, constant


def _varies(values: Array) -> bool:
    finite = np.isfinite(values)
    most = values.max(axis=(1, 2), where=finite, initial=-np.inf)
    return bool(np.any(most > values.min(axis=(1, 2), where=finite, initial=np.inf)))
