"""The untagged border of a radar product: zeros that run unbroken from an edge, in every band."""

from functools import partial

import numpy as np

from fieldwise.core.masked import Masked
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side

# Runs are followed inwards by reads that start this deep and double, since most scenes have little or no border.
FIRST_DEPTH = 16


def _masked(runs: list[Array], values: Array, window: Window) -> Array:
    """`runs` has the length of each run from the left, the right, the top and the bottom."""
    left, right, top, bottom = runs
    rows, cols = np.arange(window.top, window.bottom)[:, None], np.arange(window.left, window.right)
    first_cols, end_cols, first_rows, end_rows = left[rows], len(top) - right[rows], top[cols], len(left) - bottom[cols]
    inside = Window(first_rows.max(), first_cols.max(), end_rows.min(), end_cols.min())
    if not inside.holds(window):
        values[:, (cols < first_cols) | (cols >= end_cols) | (rows < first_rows) | (rows >= end_rows)] = np.nan
    return values


def without_zero_border(source: Source) -> Source:
    """Mask the border. Finding it reads little more than the border itself."""
    runs = [_runs(source, along_rows, backwards) for along_rows in (True, False) for backwards in (False, True)]
    return Masked(source, partial(_masked, runs)) if any(run.any() for run in runs) else source


def _runs(source: Source, along_rows: bool, backwards: bool) -> Array:
    """For each row or column, how many pixels from one end are zero or missing."""
    lines, length = source.shape[1:] if along_rows else source.shape[:0:-1]
    side = tile_side(source.shape)
    runs = np.zeros(lines, int)
    for first in range(0, lines, side):
        last, near = min(first + side, lines), 0
        strip = runs[first:last]
        while near < length and (strip == near).any():
            far = min(near + int(np.clip(near, FIRST_DEPTH, side)), length)
            start, stop = (length - far, length - near) if backwards else (near, far)
            values = source.read(Window(first, start, last, stop) if along_rows else Window(start, first, stop, last))
            data = (np.isfinite(values) & (values != 0)).any(axis=0)
            data = (data if along_rows else data.T)[:, :: -1 if backwards else 1]
            strip += np.where(data.any(axis=1), data.argmax(axis=1), far - near) * (strip == near)
            near = far
    return runs
