"""An xarray DataArray as a source."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr

from fieldwise.errors import InputError
from fieldwise.io import labels
from fieldwise.io.arrays import ArraySource
from fieldwise.results import Array, Header

ROW_NAMES = ("y", "lat", "latitude", "row", "line", "azimuth", "northing")
COLUMN_NAMES = ("x", "lon", "longitude", "col", "column", "pixel", "range", "easting")


class DataArraySource(ArraySource):
    """Rows and columns are found by name, or else are the last two dimensions."""

    def __init__(self, image: xr.DataArray, nodata: float | None) -> None:
        if image.ndim not in (2, 3):
            raise InputError(f"The image has dimensions {image.dims}: select until rows, columns and bands are left.")
        self._dims = image.dims
        rows, cols = (_dimension(image, names) for names in (ROW_NAMES, COLUMN_NAMES))
        self._template = image if rows is None or cols is None else image.transpose(..., rows, cols)
        # These are attributes only while the values are still as stored; decoding moves them to the encoding.
        attrs = image.attrs
        fills = [
            float(v)
            for name in ("_FillValue", "missing_value", "nodata")
            for v in np.ravel(attrs.get(name, ()))
            if v is not None
        ]
        scaling = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))
        super().__init__(self._template.to_numpy(), fills if nodata is None else [nodata], *scaling)
        self.header = _header(self._template, self.header, self.shape[0])
        self.declared = labels.declared_noise(self.header, image.dtype.name)

    def like_input(self, result: Array) -> xr.DataArray:
        template = self._template
        attrs = {name: value for name, value in template.attrs.items() if labels.still_holds(str(name))}
        labelled = xr.DataArray(super().like_input(result), template.coords, template.dims, template.name, attrs)
        if mapping := template.encoding.get("grid_mapping", template.attrs.get("grid_mapping")):
            labelled.encoding["grid_mapping"] = mapping
        return labelled.transpose(*self._dims)


def _dimension(image: xr.DataArray, names: tuple[str, ...]) -> Hashable | None:
    return next((dim for dim in image.dims if str(dim).lower() in names), None)


def _header(image: xr.DataArray, plain: Header, bands: int) -> Header:
    rows, cols = image.dims[-2:]
    names = np.ravel(image.attrs.get("long_name", image.name or ())).tolist()
    if image.ndim == 3 and image[image.dims[0]].dtype.kind in "UO":
        names = image[image.dims[0]].to_numpy().tolist()
    geo = image.copy(deep=False).rio.set_spatial_dims(cols, rows).rio
    points = geo.get_gcps() or ()
    placed = not points and all(dim in image.coords and image[dim].dtype.kind in "iuf" for dim in (rows, cols))
    return replace(
        plain,
        crs=geo.crs,
        transform=geo.transform(recalc=True)
        if (placed and min(image.shape[-2:]) > 1) or (geo.crs and not points)
        else None,
        gcps=tuple(points),
        band_names=tuple(map(str, names)) if len(names) == bands else (None,) * bands,
        band_units=(str(image.attrs.get("units", "")) or None,) * bands,
        tags={
            str(tag): text
            for tag, text in image.attrs.items()
            if isinstance(text, str) and labels.still_holds(str(tag))
        },
        files=(str(image.encoding["source"]),) if "source" in image.encoding else (),
    )
