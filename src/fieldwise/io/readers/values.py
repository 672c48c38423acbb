"""From stored numbers to physical values, the same for files and arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Missing:
    """The stored numbers that mark a missing pixel: some values, and all outside a range."""

    fills: Sequence[float] = ()
    least: float | None = None
    most: float | None = None
    packing: tuple[float, float] | None = None
    """The scale and offset of values that come already unpacked."""

    def mask(self, stored: Array, out: Array) -> None:
        if self.packing and (self.fills or self.least is not None or self.most is not None):
            stored = np.round((stored - self.packing[1]) / self.packing[0])
        for fill in self.fills:
            if not np.isnan(fill):
                np.copyto(out, np.nan, where=equals(stored, fill))
        for beyond, end in ((np.less, self.least), (np.greater, self.most)):
            if end is not None:
                np.copyto(out, np.nan, where=beyond(stored, end))


@dataclass(frozen=True, eq=False)
class Decoding:
    """From stored numbers to `(band, row, col)` physical values, NaN where missing."""

    dtype: np.dtype[np.floating]
    missing: Missing
    scale: PerBand = 1
    offset: PerBand = 0
    unsigned: bool = False
    phase: bool = False

    def __call__(self, part: Any, palette: Array | None = None) -> Array:
        stored = np.asarray(part)
        stored = stored.astype(f"u{stored.itemsize}") if self.unsigned else stored
        levels = stored if palette is None else palette.take(stored, axis=1, mode="clip")
        out = physical(levels, self.dtype, self.scale, self.offset)
        if self.phase and stored.dtype.kind == "c":
            # Zero has no phase, and is how processors mark a missing pixel.
            out = np.where((stored != 0) & np.isfinite(out), np.angle(stored), np.nan).astype(self.dtype)
        if np.ma.is_masked(part):
            out[np.ma.getmaskarray(part)] = np.nan
        self.missing.mask(stored, out)
        return out.reshape(-1, *out.shape[-2:])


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


def picture_dtype(stored: np.dtype[Any], *, scaled: bool, unsigned: bool = False) -> str | None:
    """The type of whole numbers that are already grey levels."""
    name = "u" * unsigned + stored.name
    return name if name in ("uint8", "uint16", "int16") and not scaled else None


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
