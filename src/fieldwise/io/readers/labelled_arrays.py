"""An xarray DataArray as a source."""

import math
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import rioxarray  # noqa: F401 (adds the .rio accessor)
import xarray as xr

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header
from fieldwise.core.types import Array
from fieldwise.io.readers import declarations
from fieldwise.io.readers.arrays import ArraySource
from fieldwise.io.readers.scene import Request


class DataArraySource(ArraySource):
    """Rows and columns are found by name, or else are the last two dimensions."""

    def __init__(self, image: xr.DataArray, nodata: float | None, max_dims: int = 3) -> None:
        if not 2 <= image.ndim <= max_dims and not (image.ndim > 3 and sum(n > 1 for n in image.shape) <= max_dims):
            raise InputError(f"The image has dimensions {image.dims}: select until rows, columns and bands are left.")
        self._dims = image.dims
        rows, cols = (dimension(image, names) for names in (declarations.ROW_NAMES, declarations.COLUMN_NAMES))
        self._template = image if rows is None or cols is None else image.transpose(..., rows, cols)
        # These are attributes only while the values are still as stored; decoding moves them to the encoding.
        attrs = image.attrs
        stored = self._template.variable if image.chunks is None else self._template.data
        if "flag_meanings" in attrs:
            raise declarations.class_map("The image", "category names")
        fills = np.concatenate([_numbers(attrs.get(name)) for name in ("_FillValue", "missing_value", "nodata")])
        if unsigned := str(attrs.get("_Unsigned")).lower() == "true" and stored.dtype.kind == "i":
            fills = fills % 256.0**stored.dtype.itemsize
        scaling = []
        for one, each, neutral in (("scale_factor", "scales", 1), ("add_offset", "offsets", 0)):
            numbers = _numbers(attrs.get(each, attrs.get(one, neutral)))
            if len(np.unique(numbers)) > 1 and (stored.ndim == 2 or len(numbers) != math.prod(stored.shape[:-2])):
                raise InputError(f"The image's {each} do not match its bands: apply them, and drop the attribute.")
            scaling.append(numbers[:, None, None] if len(np.unique(numbers)) > 1 else float([*numbers, neutral][0]))
        missing = fills.tolist() if nodata is None else [nodata]
        super().__init__(stored, missing, *scaling, unsigned=unsigned, max_dims=max(image.ndim, 3))
        self.header = _header(self._template, self.header, self.shape[0])
        self.declared = declarations.declared_noise(self.header, image.dtype.name)

    def like_input(self, result: Any) -> xr.DataArray:
        template = self._template
        attrs = {name: value for name, value in template.attrs.items() if declarations.still_holds(str(name))}
        return self._labelled(super().like_input(result), template, template.name, attrs).transpose(*self._dims)

    def labels_like_input(self, labels: Any, name: str = "region") -> xr.DataArray:
        return self.map_like_input(labels, name)

    def map_like_input(self, result: Any, name: str, axis: Axis | None = None) -> xr.DataArray:
        like = self._template.isel(dict.fromkeys(self._template.dims[:-2], 0), drop=True)
        if axis:
            like = like.drop_vars(axis.name, errors="ignore").expand_dims({axis.name: list(axis.values)})
        return self._labelled(result, like, name, {})

    def _labelled(self, values: Array, like: xr.DataArray, name: Hashable, attrs: dict[Any, Any]) -> xr.DataArray:
        labelled = xr.DataArray(values, like.coords, like.dims, name, attrs)
        if mapping := self._template.encoding.get("grid_mapping", self._template.attrs.get("grid_mapping")):
            labelled.encoding["grid_mapping"] = mapping
        return labelled


def open_data_array(image: xr.DataArray | xr.Dataset, request: Request) -> nullcontext[DataArraySource]:
    if isinstance(image, xr.Dataset):
        raise InputError("The image is an xarray Dataset: choose one variable, or stack them with .to_dataarray().")
    return nullcontext(DataArraySource(image, request.nodata, request.max_dims))


def _numbers(attribute: object) -> Array:
    values = np.ravel(np.asarray(attribute))
    return values.real.astype(float) if values.dtype.kind in "iufc" else np.zeros(0)


def dimension(image: xr.DataArray, names: tuple[str, ...]) -> Hashable | None:
    return next((dim for dim in image.dims if str(dim).lower() in names), None)


def _header(image: xr.DataArray, plain: Header, bands: int) -> Header:
    names = np.ravel(image.attrs.get("long_name", image.name or ())).tolist()
    names *= bands if len(names) == 1 and image.name else 1
    if image.ndim == 3 and image[image.dims[0]].dtype.kind in "UO":
        names = image[image.dims[0]].to_numpy().tolist()
    return replace(
        plain,
        **_geometry(image),
        band_names=tuple(map(str, names)) if len(names) == bands else (None,) * bands,
        band_units=(str(image.attrs.get("units", "")) or None,) * bands,
        tags={
            str(tag): text
            for tag, text in image.attrs.items()
            if isinstance(text, str) and declarations.still_holds(str(tag))
        },
        variable=str(image.name) if image.name else None,
        axes=tuple(Axis(str(dim), tuple(_coordinate(image, dim))) for dim in image.dims[:-2]),
        plane=_plane(image),
        files=(str(image.encoding["source"]),) if "source" in image.encoding else (),
    )


def _coordinate(image: xr.DataArray, dim: Hashable) -> Array:
    """Its dates, even if they are not its index."""
    dated = (coord for coord in image.coords.values() if coord.dims == (dim,) and coord.dtype.kind == "M")
    return (image[dim] if image[dim].dtype.kind == "M" else next(dated, image[dim])).to_numpy()


def _plane(image: xr.DataArray) -> Any:
    dims = image.dims[-2:]
    own = {name: coord.variable for name, coord in image.coords.items() if coord.dims and set(coord.dims) <= set(dims)}
    return (tuple(map(str, dims)), xr.Dataset(coords=own).drop_encoding()) if own else None


def _geometry(image: xr.DataArray) -> dict[str, Any]:
    rows, cols = image.dims[-2:]
    geo = image.copy(deep=False).rio.set_spatial_dims(cols, rows).rio
    placed = all(
        dim in image.coords and image[dim].dtype.kind in "iuf" and image.sizes[dim] > 1 for dim in (rows, cols)
    )
    if points := geo.get_gcps():
        return {"crs": geo.crs, "gcps": tuple(points)}
    for places in (image[dim].to_numpy().astype(float) for dim in (rows, cols) if placed):
        even, step = np.linspace(places[0], places[-1], len(places), retstep=True)
        if not np.abs(places - even).max() < abs(step) / 4:
            return {}
    transform = geo.transform(recalc=placed)
    return {} if transform.is_identity else {"crs": geo.crs, "transform": transform}
