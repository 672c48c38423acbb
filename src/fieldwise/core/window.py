"""Rectangles of pixels."""

from dataclasses import dataclass
from types import EllipsisType

# Sides to choose from. Large tiles waste less on halos; small ones hold many bands and give every core some work.
TILE_SIDES = (1024, 512, 256, 128)
MIN_TILES = 9
# A tile's budget of memory, and what a filter takes of it for each value with its working copies.
MAX_TILE_BYTES, BYTES_PER_VALUE = 2**28, 32


@dataclass(frozen=True)
class Window:
    """Rows `top` to `bottom` and columns `left` to `right`, the ends left out."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def covering(cls, shape: tuple[int, ...]) -> "Window":
        return cls(0, 0, *shape[-2:])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def index(self) -> tuple[EllipsisType, slice, slice]:
        return ..., slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def span(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return (self.top, self.bottom), (self.left, self.right)

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.bottom, self.right

    def within(self, outer: "Window") -> "Window":
        """The same pixels, counted from the corner of `outer`."""
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def overlap(self, other: "Window") -> "Window | None":
        top, left = max(self.top, other.top), max(self.left, other.left)
        shared = Window(top, left, min(self.bottom, other.bottom), min(self.right, other.right))
        return shared if min(shared.shape) > 0 else None

    def holds(self, inner: "Window") -> bool:
        return all(a <= c and d <= b for (a, b), (c, d) in zip(self.span, inner.span, strict=True))

    def grown(self, halo: int, alignment: int, scene: "Window") -> "Window":
        top, left = (max(start - halo, 0) // alignment * alignment for start in (self.top, self.left))
        return Window(top, left, min(self.bottom + halo, scene.bottom), min(self.right + halo, scene.right))

    def tiles(self, side: int) -> list["Window"]:
        """Squares that cover this window, row by row, cut short at its far edges."""
        return [
            Window(top, left, min(top + side, self.bottom), min(left + side, self.right))
            for top in range(self.top, self.bottom, side)
            for left in range(self.left, self.right, side)
        ]


def tile_side(shape: tuple[int, int, int], pixel_bytes: int = 0) -> int:
    """The side of the squares in which a scene is read or written, within the budget of memory."""
    bands, rows, cols = shape
    sides = TILE_SIDES if rows * cols >= MIN_TILES * TILE_SIDES[0] ** 2 else TILE_SIDES[1:]
    return next(
        (side for side in sides if (pixel_bytes or BYTES_PER_VALUE * bands) * side**2 <= MAX_TILE_BYTES), sides[-1]
    )
