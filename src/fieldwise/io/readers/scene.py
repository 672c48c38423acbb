"""What a reader is asked for, and what it gives."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.protocols import Source
from fieldwise.noise.description import Noise


@dataclass(frozen=True)
class Request:
    """How an input is to be read."""

    nodata: float | None = None
    variable: str | None = None
    series: bool = False
    """Whether it may have a fourth dimension, and files whose footprints differ."""
    cube: bool = False
    """Whether the coordinates of further dimensions are wanted."""

    def __post_init__(self) -> None:
        if not isinstance(self.nodata, Real | None):
            raise InputError(f"nodata must be one number, not {self.nodata!r}.")

    @property
    def max_dims(self) -> int:
        return 4 if self.series else 3


class Scene(Source, Protocol):
    """A source that also knows what its pixels are, and what they came as."""

    header: Header
    declared: Noise
    """What the data type or the metadata says about the noise."""

    def like_input(self, result: Any) -> Any:
        """A `(band, row, col)` result in the kind of array that went in."""

    def labels_like_input(self, labels: Any, name: str = "region") -> Any:
        """Likewise for `(row, col)` labels, which are 0 where missing."""

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> Any:
        """Likewise for any other `(row, col)` map, or for a stack of maps along `axis`."""
