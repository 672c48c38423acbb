"""Plain, masked and Dask arrays, as a source and as a sink."""

import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.types import Array, PerBand
from fieldwise.core.window import Window
from fieldwise.io.readers import declarations, values
from fieldwise.io.readers.scene import Request

PLAIN = Request()


def open_array(image: Any, request: Request, stack: ExitStack) -> "ArraySource":
    image = _indexable(image)
    if image.dtype.kind in "biufc" and not 2 <= image.ndim <= request.max_dims:
        forms = "(time, row, col) or (time, band, row, col)" if request.series else "(row, col) or (band, row, col)"
        raise InputError(f"The image has shape {image.shape}: give it as {forms}.")
    return ArraySource(image, request)


def channels_first(ndim: int, channel_axis: int | None) -> list[int]:
    """The order of the axes that puts the channels just before the rows and columns."""
    order = list(range(ndim))
    if channel_axis is not None and ndim > 2:
        if not -ndim <= channel_axis < ndim:
            raise InputError(f"channel_axis must be from {-ndim} to {ndim - 1} for this image, not {channel_axis}.")
        order.insert(ndim - 3, order.pop(channel_axis))
    return order


class ArraySource:
    """Any dimensions before the rows and columns are read as bands, the last one fastest."""

    def __init__(
        self,
        image: Any,
        request: Request = PLAIN,
        missing: values.Missing | None = None,
        scale: PerBand = 1,
        offset: PerBand = 0,
        *,
        unsigned: bool = False,
    ) -> None:
        if (stored := image.dtype).kind not in "biufc":
            raise InputError(f"The image holds {stored}, not numbers: give an array, an xarray DataArray or a path.")
        self._request, self._order = request, channels_first(image.ndim, request.channel_axis)
        self._image = image if self._order == sorted(self._order) else image.transpose(self._order)
        self._masked, shape = np.ma.isMaskedArray(image), self._image.shape
        if request.channel_axis is None and len(shape) > 2 and shape[-1] <= 4 < min(shape[-3:-1]):
            raise InputError(
                f"The image has shape {shape}, with its bands last: set channel_axis=-1, or put them first."
            )
        self.shape = (math.prod(shape[:-2]), shape[-2], shape[-1])
        if not math.prod(shape):
            values.check_size(self.shape, "The image")
        scaled = values.is_scaled(scale, offset)
        self.dtype = values.working_dtype(stored, scaled=scaled)
        missing = missing or values.Missing([] if request.nodata is None else [request.nodata])
        self._decoding = values.Decoding(self.dtype, missing, scale, offset, unsigned, request.phase)
        axes = tuple(Axis(name, tuple(range(size))) for name, size in zip(("time", "band"), shape[:-2], strict=False))
        self.header = Header(
            complex=stored.kind == "c",
            picture_dtype=values.picture_dtype(stored, scaled=scaled, unsigned=unsigned),
            channel_axis=request.channel_axis,
            axes=axes if request.series else (),
        )
        self.declared = declarations.declared_noise(self.header, stored.name)
        self.lazy: Any = None
        if hasattr(self._image, "dask"):
            self._keep_lazy()

    def _keep_lazy(self) -> None:
        from fieldwise.core.chunks import ChunkReader

        stored = self._image.rechunk(dict.fromkeys(range(self._image.ndim - 2), -1))
        stored = stored.reshape(self.shape) if stored.ndim != 3 else stored
        self.lazy = stored.map_blocks(self._decoding, meta=np.empty((0, 0, 0), self.dtype))
        self._reader = ChunkReader(self.lazy)

    def read(self, window: Window) -> Array:
        return self._decoding(self._image[window.index]) if self.lazy is None else self._reader.read(window)

    def read_bands(self, bands: Array, window: Window) -> Array:
        return np.asarray(self.read(window)[bands])

    def cropped(self, window: Window) -> "ArraySource":
        return ArraySource(self._as_given(self._image[window.index]), self._request)

    def _as_given(self, values: Any) -> Any:
        return values.transpose(np.argsort(self._order).tolist())

    def like_input(self, result: Any) -> Any:
        result = self._as_given(result.reshape(self._image.shape))
        return np.ma.masked_invalid(result, copy=False) if self._masked else result

    def labels_like_input(self, labels: Any, name: str = "region") -> Any:
        return np.ma.masked_equal(labels, 0, copy=False) if self._masked else labels

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> Any:
        return np.ma.masked_invalid(result, copy=False) if self._masked else result


def _indexable(image: Any) -> Any:
    """Dask arrays, and xarray's variables on disk, are read a window at a time."""
    if hasattr(image, "dask") or hasattr(image, "dims"):
        return image
    try:
        if not isinstance(image, list | tuple):
            return np.asanyarray(image)
        bands = np.ma.asanyarray(image)
        return bands if np.ma.is_masked(bands) else bands.data
    except ValueError:
        raise InputError("The bands differ in size: resample them to one grid.") from None


class ArraySink:
    def __init__(self, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> None:
        self.values = np.empty(shape, dtype)

    def write(self, window: Window, values: Array) -> None:
        self.values[window.index] = values
