"""Where the pixels of an xarray DataArray lie."""

from itertools import product
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from fieldwise.io.readers import cf

KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
RADIANS = ("rad", "radian", "radians")
# Along each side of a swath. A thin-plate spline through so many follows a scanner's geometry.
CONTROL_POINTS = 16


def geometry(image: xr.DataArray) -> dict[str, Any]:
    """The fields of a `Header`, for an image whose last dimensions are its rows and columns."""
    rows, cols = image.dims[-2:]
    geo = image.copy(deep=False).rio.set_spatial_dims(cols, rows).rio
    crs = _gdal_crs(image) or geo.crs
    if points := geo.get_gcps():
        return {"crs": crs, "gcps": tuple(points)}
    axes = [image[dim].to_numpy() for dim in (rows, cols) if dim in image.coords]
    placed = sum(axis.dtype.kind in "iuf" and len(axis) > 1 for axis in axes) == 2
    if placed and not all(_even(axis.astype(float)) for axis in axes):
        return _control_points(image)
    transform = geo.transform(recalc=placed)
    if placed and (unit := _map_units(image[cols], crs)) != 1:
        transform = Affine(*(unit * term for term in transform[:6]))
    if transform.is_identity or not (crs or cf.degrees(image[cols])):
        return _control_points(image) or ({} if transform.is_identity else {"transform": transform})
    return {"crs": crs, "transform": transform}


def _gdal_crs(image: xr.DataArray) -> Any:
    """As GDAL's Zarr driver keeps it."""
    stored = image.attrs.get("_CRS")
    return CRS.from_wkt(stored["wkt"]) if isinstance(stored, dict) and "wkt" in stored else None


def _even(places: Any) -> bool:
    even, step = np.linspace(places[0], places[-1], len(places), retstep=True)
    return bool(np.abs(places - even).max() < abs(step) / 4)


def _map_units(axis: xr.DataArray, crs: Any) -> float:
    """The coordinate system's units in one of the axis's. A geostationary imager's axes are scan angles."""
    units = str(axis.attrs.get("units")).lower()
    if not (crs and crs.is_projected and units in KILOMETRES + RADIANS):
        return 1
    return float((1000 if units in KILOMETRES else crs.to_dict().get("h", 1)) / crs.linear_units_factor[1])


def _control_points(image: xr.DataArray) -> dict[str, Any]:
    """From a latitude and a longitude for each pixel (CF 5.2)."""
    dims = image.dims[-2:]
    angles = {cf.degrees(coord): coord.variable for coord in image.coords.values() if {*dims} >= {*coord.dims} != set()}
    if not {"latitude", "longitude"} <= angles.keys():
        return {}
    rows, cols = (np.unique(np.linspace(0, size - 1, CONTROL_POINTS).round().astype(int)) for size in image.shape[-2:])
    lattice, sizes = dict(zip(dims, (rows, cols), strict=True)), dict(zip(dims, (len(rows), len(cols)), strict=True))
    lat, lon = (
        angles[name].isel(lattice, missing_dims="ignore").set_dims(sizes).to_numpy().ravel().tolist()
        for name in ("latitude", "longitude")
    )
    points = tuple(
        GroundControlPoint(row + 0.5, col + 0.5, x, y, 0.0, str(number))
        for number, ((row, col), x, y) in enumerate(zip(product(rows.tolist(), cols.tolist()), lon, lat, strict=True))
        if abs(y) <= 90 and abs(x) <= 360
    )
    return {"crs": CRS.from_epsg(4326), "gcps": points} if len(points) >= 3 else {}
