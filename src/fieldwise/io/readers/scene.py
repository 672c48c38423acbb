"""What a reader is asked for, and what it gives."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Protocol

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.noise.description import Noise


@dataclass(frozen=True)
class Request:
    """How an input is to be read."""

    nodata: float | None = None
    variable: str | None = None
    bounds: tuple[float, float, float, float] | None = None
    channel_axis: int | None = None
    series: bool = False
    """Whether it is a sequence of dates, whose footprints may differ."""
    frames: Literal["refused", "together", "apart"] = "refused"
    """What becomes of a microscope's frames and slices: bands of one job, or a job each. A series takes them."""
    result: bool = False
    """Whether it is a result of ours, with any number of axes."""
    phase: bool = False
    """Whether complex samples are read as their phase, and not their intensity."""
    geocode: bool = False
    """Whether a Sentinel-1 GRD product is read as backscatter on a map, and not as digital numbers."""
    dem: Any = None
    """The terrain on which it is then placed."""

    def __post_init__(self) -> None:
        if not isinstance(self.nodata, Real | None):
            raise InputError(f"nodata must be one number, not {self.nodata!r}.")
        if not isinstance(self.variable, str | None):
            raise InputError(f"variable must be a name, or several with commas between, not {self.variable!r}.")
        if not isinstance(self.channel_axis, Integral | None):
            raise InputError(f"channel_axis must be a whole number, such as -1, not {self.channel_axis!r}.")

    @property
    def max_dims(self) -> float:
        return np.inf if self.result else 3 + self.series

    @property
    def variables(self) -> list[str]:
        return [name.strip() for name in self.variable.split(",")] if self.variable else []

    def unknown_variable(self, path: str, choices: list[str], kind: str = "variables") -> InputError:
        problem = f"holds several {kind}" if self.variable is None else f"has no variable {self.variable!r}"
        return InputError(f"{path} {problem}: set variable (--variable) to one of {', '.join(choices)}.")


class Scene(Source, Protocol):
    """A source that also knows what its pixels are, and what they came as."""

    header: Header
    declared: Noise
    """What the data type or the metadata says about the noise."""

    def read_bands(self, bands: Array, window: Window) -> Array:
        """Those with these numbers. A stack reads no others."""

    def cropped(self, window: Window) -> "Scene": ...

    def like_input(self, result: Any) -> Any:
        """A `(band, row, col)` result in the kind of array that went in."""

    def labels_like_input(self, labels: Any, name: str = "region") -> Any:
        """Likewise for `(row, col)` labels, which are 0 where missing."""

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> Any:
        """Likewise for any other `(row, col)` map, or for a stack of maps along `axis`."""


class FileScene:
    """The base of scenes that come from files, whose results are plain arrays."""

    shape: tuple[int, int, int]
    dtype: np.dtype[np.floating]
    header: Header
    declared: Noise

    @property
    def lazy(self) -> Any:
        return None

    def read(self, window: Window) -> Array:
        raise NotImplementedError

    def read_bands(self, bands: Array, window: Window) -> Array:
        return np.asarray(self.read(window)[bands])

    def cropped(self, window: Window) -> Scene:
        return Cropped(self, window)

    def like_input(self, result: Array) -> Array:
        leading = [len(axis.values) for axis in self.header.axes] or [len(result)]
        return result.reshape(*(size for size in leading if size > 1), *result.shape[1:])

    def labels_like_input(self, labels: Array, name: str = "region") -> Array:
        return labels

    def map_like_input(self, result: Array, name: str, axis: Axis | None = None) -> Array:
        return result


class View(FileScene):
    """The base of scenes that rearrange another's pixels."""

    def __init__(self, scene: Scene, shape: tuple[int, int, int], header: Header) -> None:
        self.scene, self.shape, self.header = scene, shape, header
        self.dtype, self.declared = scene.dtype, scene.declared

    @property
    def lazy(self) -> Any:
        if self.scene.lazy is None:
            return None
        from fieldwise.core.chunks import from_source

        return from_source(self)


class Cropped(View):
    def __init__(self, scene: Scene, window: Window) -> None:
        from fieldwise.io.grids import cropped_header

        super().__init__(scene, (scene.shape[0], *window.shape), cropped_header(scene.header, window))
        self._corner = Window(-window.top, -window.left, 0, 0)

    def read(self, window: Window) -> Array:
        return self.scene.read(window.within(self._corner))
