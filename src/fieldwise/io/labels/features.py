"""Shapes with their attributes, as every kind of vector input gives them."""

from typing import Any, NamedTuple

from fieldwise.core.types import Array

# In place of a coordinate system: columns and rows of the image, wherever that lies on a map.
PIXELS = "pixels"


class Features(NamedTuple):
    shapes: Array
    crs: Any
    table: dict[str, Array]
