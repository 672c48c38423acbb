"""The kinds of image that the public functions take and return."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

from fieldwise.core.types import Array, PathLike

if TYPE_CHECKING:
    from xarray import DataArray

Pixels: TypeAlias = Union[Array, "DataArray"]
"""A result, in the kind of array that went in: numpy, masked or xarray."""
Image: TypeAlias = Union[Pixels, PathLike, Sequence[PathLike]]  # noqa: UP007 (a name in quotes needs Union)
"""An array, a path, or the paths of a scene's bands."""
