"""How a scene is cut into tiles, and how an operator is applied to one with its halo."""

import math
from itertools import pairwise, product

import numpy as np

from fieldwise.core.protocols import Operator, Source
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array
from fieldwise.core.window import MAX_TILE_BYTES, Window, tile_side

# A tile this many halos wide spends half of its work on them. Where the usual one is narrower, one of these is taken.
HALOS_ACROSS, LARGER_SIDES = 5, (1024, 1536)
# Where seams cost quality, a scene of up to this many times a tile's side is left whole.
WHOLE = 1.5


def default_side(shape: tuple[int, int, int], halo: int, pixel_bytes: int, even: bool) -> int:
    """It depends on the scene and the task alone, so that no result depends on the machine."""
    side, longest = tile_side(shape, pixel_bytes), max(shape[1:])
    for larger in LARGER_SIDES:
        if side < larger and (even or side < HALOS_ACROSS * halo) and pixel_bytes * larger**2 <= MAX_TILE_BYTES:
            side = larger
    # A scene no larger than one tile with its halo is not worth cutting.
    return longest if longest <= side + 2 * halo or (even and math.prod(shape[1:]) <= (WHOLE * side) ** 2) else side


def even_tiles(scene: Window, side: int) -> list[Window]:
    """Of nearly one size, so that none is a sliver."""
    cuts = (np.linspace(start, stop, 1 + math.ceil((stop - start) / side)) for start, stop in scene.span)
    rows, cols = (pairwise(each.astype(int).tolist()) for each in cuts)
    return [Window(top, left, bottom, right) for (top, bottom), (left, right) in product(rows, cols)]


def read_and_apply(operator: Operator, source: Source, window: Window) -> list[Array]:
    outer = window.grown(operator.halo, operator.alignment, Window.covering(source.shape))
    return apply_within(operator, source.read(outer), outer, window)


def apply_within(operator: Operator, values: Array, outer: Window, window: Window) -> list[Array]:
    """The results on `window`, from the values of the `outer` one that holds its halo."""
    # Where all is missing, as in the corners of a geocoded swath, one pixel gives the result of every other.
    empty = np.isnan(values[:, 0, 0]).all() and np.isnan(values).all()
    with serial_blas():
        results = operator.apply(values[:, :1, :1] if empty else values, (outer.top, outer.left))
    if empty:
        return [np.tile(result, (1, *window.shape)) for result in results]
    # Copies, so that a result that waits to be written does not keep its halo.
    return [result[window.within(outer).index].copy() for result in results]
