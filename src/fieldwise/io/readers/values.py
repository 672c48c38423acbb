"""From stored numbers to physical values, the same for files and arrays."""

from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, PerBand

# Bands, or bands times dates: five years of Sentinel-1 in both polarisations are 600.
MAX_BANDS = 2048
# Fifty Sentinel-1 scenes, and 80 GB as output.
MAX_VALUES = 2 * 10**10
MAX_SIDE = 10**6
# Beyond this lie only marks of missing pixels, often without a tag: NetCDF's 9.97e36 and the -3.4e38 of GIS.
FILL = 9e36


def check_size(shape: tuple[int, int, int], name: str) -> None:
    bands, rows, cols = shape
    if not bands * rows * cols:
        raise InputError(f"{name} is empty: give an image with at least one pixel.")
    if bands > MAX_BANDS or max(rows, cols) > MAX_SIDE or bands * rows * cols > MAX_VALUES:
        raise InputError(
            f"{name} declares {bands:,} x {rows:,} x {cols:,} values, past the limit of {MAX_BANDS:,} bands, "
            f"{MAX_SIDE:,} pixels a side or {MAX_VALUES:,} values: check that it is sound, and cut it into parts."
        )


def working_dtype(stored: np.dtype[Any], *, scaled: bool) -> np.dtype[np.floating]:
    """The narrowest floating-point type that holds the values exactly."""
    single = not scaled and np.can_cast(stored, np.complex64)
    return np.dtype(np.float32 if single else np.float64)


def equals(stored: Array, nodata: float) -> Array:
    """Where the stored numbers are the nodata value, which users type with fewer digits than a huge float has."""
    if stored.dtype.kind == "f" and 1e30 < abs(nodata) < np.inf:
        return np.asarray(np.isclose(stored.astype(float), nodata, rtol=1e-2))
    return np.asarray(stored == nodata)


def is_scaled(scale: PerBand, offset: PerBand) -> bool:
    return bool(np.any(scale != 1) or np.any(offset != 0))


def physical(stored: Array, dtype: np.dtype[np.floating], scale: PerBand, offset: PerBand) -> Array:
    """A new array of scaled values, NaN where they mark a missing pixel. Complex samples become intensity."""
    with np.errstate(over="ignore"):
        if stored.dtype.kind == "c":
            intensity = np.square(physical(stored.real, dtype, scale, offset)) + np.square(stored.imag * scale)
            return _without_fill(np.asarray(intensity, dtype))
        values = stored.astype(dtype, order="C")
        values = _without_fill(values) if stored.dtype.kind == "f" else values
        return _without_fill(values * scale + offset) if is_scaled(scale, offset) else values


def _without_fill(values: Array) -> Array:
    """Infinities stay. They are missing too, but in decibels one also says that there is no power."""
    if (beyond := (values > FILL) | (values < -FILL)).any():
        values[beyond & np.isfinite(values)] = np.nan
    return values
