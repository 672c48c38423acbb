"""Curves one pixel wide as lines, which are joined across tiles and written as soon as they are whole."""

import numpy as np
import shapely

from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.georeference import lines_on_map
from fieldwise.io.writers.vectors import VectorSink

# A line is straightened by up to this many pixels, which takes out the staircase.
TOLERANCE = 0.75


class CurveSink:
    """Takes tiles in reading order: a mask, then a band for each of the fields that follow the number and length."""

    def __init__(self, file: VectorSink, fields: tuple[str, ...], header: Header, scene: Window) -> None:
        self._file, self._fields, self._header, self._scene = file, fields, header, scene
        # A pixel's key is its place in rows that have a spare column, so that none is a neighbour round the border.
        self._stride = scene.right + 1
        self._keys, self._values = [np.zeros(0, np.int64)], [np.zeros((len(fields) - 2, 0))]
        self._open = np.zeros(0, object)
        self._written = 0

    def write(self, window: Window, values: Array) -> None:
        rows, cols = np.nonzero(values[0] > 0)
        self._keys.append((rows + window.top) * self._stride + cols + window.left)
        self._values.append(values[1:, rows, cols])
        if window.right == self._scene.right:
            self._finish_row(window.top, window.bottom)

    def _finish_row(self, top: int, bottom: int) -> None:
        keys, order = np.unique(np.concatenate(self._keys), return_index=True)
        values = np.hstack(self._values)[:, order]
        links = self._links(keys)
        links = links[links[:, 1] >= top * self._stride]
        pieces = np.append(self._open, shapely.linestrings(np.stack(np.divmod(links, self._stride)[::-1], axis=-1)))
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(pieces)))
        last = bottom - (bottom < self._scene.bottom)
        unfinished = shapely.bounds(lines)[:, 3] >= last
        self._emit(lines[~unfinished], keys, values)
        self._open = lines[unfinished]
        needed = (keys >= last * self._stride) | np.isin(keys, self._keys_of(self._open)[0])
        self._keys, self._values = [keys[needed]], [values[:, needed]]

    def _links(self, keys: Array) -> Array:
        """Pairs of neighbours. A diagonal is left out where a third pixel joins its ends."""
        down = self._stride
        has = {step: np.isin(keys + step, keys, assume_unique=True) for step in (-1, 1, down - 1, down, down + 1)}
        linked = {1: has[1], down: has[down]} | {down + n: has[down + n] & ~has[n] & ~has[down] for n in (-1, 1)}
        return np.concatenate([keys[chosen, None] + (0, step) for step, chosen in linked.items()])

    def _keys_of(self, lines: Array) -> tuple[Array, Array]:
        points, line = shapely.get_coordinates(lines, return_index=True)
        return points.astype(np.int64) @ (1, self._stride), line

    def _emit(self, lines: Array, keys: Array, values: Array) -> None:
        vertices, line = self._keys_of(lines)
        lines = shapely.transform(shapely.simplify(lines, TOLERANCE), lambda points: points + 0.5)
        table = {self._fields[0]: self._written + 1 + np.arange(len(lines)), self._fields[1]: shapely.length(lines)}
        for name, own in zip(self._fields[2:], values[:, np.searchsorted(keys, vertices)], strict=True):
            if name == "direction":  # An axis has no sense, so its angle is doubled for the mean.
                sine, cosine = (np.bincount(line, part(np.radians(2 * own))) for part in (np.sin, np.cos))
                table[name] = np.degrees(np.arctan2(sine, cosine)) / 2 % 180
            else:
                table[name] = np.bincount(line, own) / np.bincount(line)
        placed, crs = lines_on_map(lines, self._header)
        self._file.write(placed, table, crs)
        self._written += len(lines)
