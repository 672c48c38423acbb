"""The area of each class of a map, added up tile by tile."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwise.core.errors import InputError
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window

# A pixel's area is measured on this many rows and columns, and interpolated: to 0.01% on a grid of the whole globe.
MEASURED_ROWS, MEASURED_COLS = 129, 5


@dataclass(frozen=True, eq=False)
class ClassAreas:
    """How much of a map each class covers. It prints as a table.

    Attributes
    ----------
    names : tuple of str
        Those of the classes, in the order of the legend.
    pixels : int64 array
        The number in each class.
    area : float64 array
        In `unit`.
    unit : str
        "m2" on the ellipsoid for a grid in degrees, and on the map for a projection. "um2" for a calibrated
        micrograph. Otherwise the square of the scene's own unit, or "pixels".

    Examples
    --------
    >>> print(ClassAreas(("land", "water"), np.array([300, 100]), np.array([3e6, 1e6]), "m2"))
    land   3.000 km2  75.0%
    water  1.000 km2  25.0%
    """

    names: tuple[str, ...]
    pixels: NDArray[np.int64]
    area: NDArray[np.float64]
    unit: str

    def __str__(self) -> str:
        total = float(self.area.sum())
        scale, unit = (1e6, "km2") if self.unit == "m2" and total >= 1e6 else (1, self.unit)
        sizes = [f"{area / scale:,.{0 if unit == 'pixels' else 3 if scale > 1 else 1}f} {unit}" for area in self.area]
        first, second = (max(map(len, column)) for column in (self.names, sizes))
        rows = zip(self.names, sizes, self.area / (total or 1), strict=True)
        return "\n".join(f"{name:{first}}  {size:>{second}} {share:6.1%}" for name, size, share in rows)


class AreaCounter:
    def __init__(self, legend: tuple[ClassEntry, ...], shape: tuple[int, ...], header: Header) -> None:
        self._legend, self._pixels, self._area = legend, np.zeros(len(legend), np.int64), np.zeros(len(legend))
        self._rows, self._cols = (
            np.unique(np.linspace(0, side - 1, count).round())
            for side, count in zip(shape[-2:], (MEASURED_ROWS, MEASURED_COLS), strict=True)
        )
        self._sizes, self._unit = _pixel_areas(self._rows, self._cols, header)

    def count(self, window: Window, labels: Array) -> None:
        middle = [np.interp((window.left + window.right - 1) / 2, self._cols, sizes) for sizes in self._sizes]
        counts = np.array([np.count_nonzero(labels == entry.number, axis=1) for entry in self._legend])
        self._pixels += counts.sum(axis=1)
        self._area += counts @ np.interp(np.arange(window.top, window.bottom), self._rows, middle)

    def areas(self) -> ClassAreas:
        return ClassAreas(tuple(entry.name for entry in self._legend), self._pixels, self._area, self._unit)


def _pixel_areas(rows: Array, cols: Array, header: Header) -> tuple[Array, str]:
    if header.placed:
        import shapely

        from fieldwise.io.georeference import areas, on_map

        with suppress(InputError):  # Control points that fold the scene over place nothing.
            polygons, crs = on_map(list(shapely.box(cols, rows[:, None], cols + 1, rows[:, None] + 1).flat), header)
            return areas(polygons, crs).reshape(len(rows), -1), _unit(crs)
    size = header.microscopy and header.microscopy.pixel_size
    return np.full((len(rows), len(cols)), size[0] * size[1] if size else 1.0), "um2" if size else "pixels"


def _unit(crs: Any) -> str:
    if crs and (crs.is_geographic or crs.is_projected):
        return "m2"
    return f"square {crs.units_factor[0] if crs else 'map units'}"
