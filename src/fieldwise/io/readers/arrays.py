"""Plain, masked and Dask arrays, as a source and as a sink."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.types import Array, PerBand
from fieldwise.core.window import Window
from fieldwise.io.readers import declarations, values
from fieldwise.io.readers.scene import Request


@dataclass(frozen=True, eq=False)
class Decoding:
    """From an array's stored numbers to `(band, row, col)` physical values, NaN where missing."""

    dtype: np.dtype[np.floating]
    nodata: Sequence[float]
    scale: PerBand
    offset: PerBand
    unsigned: bool
    valid: tuple[Any, Any] | None = None

    def __call__(self, part: Any) -> Array:
        stored = np.asarray(part)
        stored = stored.astype(f"u{stored.itemsize}") if self.unsigned else stored
        out = values.physical(stored, self.dtype, self.scale, self.offset)
        if np.ma.is_masked(part):
            out[np.ma.getmaskarray(part)] = np.nan
        for nodata in self.nodata:
            out[values.equals(stored, nodata)] = np.nan
        if self.valid:
            least, most = np.array(self.valid).astype(stored.dtype) if self.unsigned else self.valid
            out[(stored < least) | (stored > most)] = np.nan
        return out.reshape(-1, *out.shape[-2:])


class ArraySource:
    """Any dimensions before the rows and columns are read as bands, the last one fastest."""

    def __init__(
        self,
        image: Any,
        nodata: Sequence[float] = (),
        scale: PerBand = 1,
        offset: PerBand = 0,
        *,
        unsigned: bool = False,
        max_dims: int = 3,
    ) -> None:
        self._image = _indexable(image)
        self._masked = np.ma.isMaskedArray(image) or np.ma.is_masked(self._image)
        stored, shape = self._image.dtype, self._image.shape
        if stored.kind not in "biufc":
            raise InputError(f"The image holds {stored}, not numbers: give an array, an xarray DataArray or a path.")
        if not 2 <= len(shape) <= max_dims:
            forms = "(row, col) or (band, row, col)" if max_dims == 3 else "(time, row, col) or (time, band, row, col)"
            raise InputError(f"The image has shape {shape}: give it as {forms}.")
        if len(shape) > 2 and shape[-1] <= 4 < min(shape[-3:-1]):
            raise InputError(f"The image has shape {shape}, with its bands last: pass np.moveaxis(image, -1, -3).")
        self.shape = (math.prod(shape[:-2]), shape[-2], shape[-1])
        values.check_size(self.shape, "The image")
        scaled = values.is_scaled(scale, offset)
        self.dtype = values.working_dtype(stored, scaled=scaled)
        self._decoding = Decoding(self.dtype, nodata, scale, offset, unsigned)
        axes = tuple(Axis(name, tuple(range(size))) for name, size in zip(("time", "band"), shape[:-2], strict=False))
        self.header = Header(
            complex=stored.kind == "c",
            picture_dtype="uint8" if (stored == np.uint8 or (unsigned and stored == np.int8)) and not scaled else None,
            axes=axes if max_dims > 3 else (),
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

    def like_input(self, result: Any) -> Any:
        result = result.reshape(self._image.shape)
        return np.ma.masked_invalid(result, copy=False) if self._masked else result

    def labels_like_input(self, labels: Any, name: str = "region") -> Any:
        return np.ma.masked_equal(labels, 0, copy=False) if self._masked else labels

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> Any:
        return np.ma.masked_invalid(result, copy=False) if self._masked else result


def open_array(image: Any, request: Request) -> nullcontext[ArraySource]:
    nodata = [] if request.nodata is None else [request.nodata]
    return nullcontext(ArraySource(image, nodata, max_dims=request.max_dims))


def _indexable(image: Any) -> Any:
    """Dask arrays, and xarray's variables on disk, are read a window at a time."""
    if hasattr(image, "dask") or hasattr(image, "dims"):
        return image
    try:
        return np.ma.asanyarray(image) if isinstance(image, list | tuple) else np.asanyarray(image)
    except ValueError:
        raise InputError("The bands differ in size: resample them to one grid.") from None


class ArraySink:
    def __init__(self, shape: tuple[int, int, int], dtype: np.dtype[Any]) -> None:
        self.values = np.empty(shape, dtype)

    def write(self, window: Window, values: Array) -> None:
        self.values[window.index] = values
