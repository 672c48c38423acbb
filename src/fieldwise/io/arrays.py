"""Plain and masked numpy arrays, as a source and as a sink."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.io import labels, values
from fieldwise.results import Array, Header, PerBand
from fieldwise.tiling.window import Window


class ArraySource:
    def __init__(self, image: Any, nodata: Sequence[float] = (), scale: PerBand = 1, offset: PerBand = 0) -> None:
        try:
            self._image = np.ma.asanyarray(image) if isinstance(image, list | tuple) else np.asanyarray(image)
        except ValueError:
            raise InputError("The bands differ in size: resample them to one grid.") from None
        self._masked = np.ma.isMaskedArray(image) or np.ma.is_masked(self._image)
        stored, shape = self._image.dtype, self._image.shape
        if stored.kind not in "biufc":
            raise InputError(f"The image holds {stored}, not numbers: give an array, an xarray DataArray or a path.")
        if len(shape) not in (2, 3):
            raise InputError(f"The image has shape {shape}: give it as (row, col) or (band, row, col).")
        if len(shape) == 3 and shape[2] <= 4 < min(shape[:2]):
            raise InputError(f"The image has shape {shape}, with its bands last: pass np.moveaxis(image, -1, 0).")
        self.shape = (1 if len(shape) == 2 else shape[0], shape[-2], shape[-1])
        values.check_size(self.shape, "The image")
        scaled = values.is_scaled(scale, offset)
        self.dtype = values.working_dtype(stored, scaled=scaled)
        self._nodata, self._scaling = nodata, (scale, offset)
        picture = stored == np.uint8 and not scaled
        self.header = Header(complex=stored.kind == "c", picture_dtype="uint8" if picture else None)
        self.declared = labels.declared_noise(self.header, stored.name)

    def read(self, window: Window) -> Array:
        part = self._image[window.index]
        stored = np.asarray(part)
        out = values.physical(stored, self.dtype, *self._scaling)
        if self._masked:
            out[np.ma.getmaskarray(part)] = np.nan
        for nodata in self._nodata:
            out[values.equals(stored, nodata)] = np.nan
        return out.reshape(-1, *window.shape)

    def like_input(self, result: Array) -> Any:
        result = result.reshape(self._image.shape)
        return np.ma.masked_invalid(result, copy=False) if self._masked else result

    def labels_like_input(self, labels: Array) -> Any:
        return np.ma.masked_equal(labels, 0, copy=False) if self._masked else labels


class ArraySink:
    def __init__(self, shape: tuple[int, int, int], dtype: np.dtype[np.floating]) -> None:
        self.values = np.empty(shape, dtype)

    def write(self, window: Window, values: Array) -> None:
        self.values[window.index] = values
