"""An xarray DataArray as a source."""

from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header, is_date
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.grids import cropped_header
from fieldwise.io.readers import cf, declarations, placement
from fieldwise.io.readers.arrays import ArraySource, channels_first
from fieldwise.io.readers.formats import cube_format
from fieldwise.io.readers.scene import Request


def open_data_array(image: xr.DataArray | xr.Dataset, request: Request, stack: ExitStack) -> "DataArraySource":
    if isinstance(image, xr.Dataset):
        raise InputError("The image is an xarray Dataset: choose one variable, or stack them with .to_dataarray().")
    if image.ndim < 2 or sum(size > 1 for size in image.shape) > request.max_dims:
        raise InputError(f"The image has dimensions {image.dims}: select until rows, columns and bands are left.")
    return DataArraySource(image, request)


class DataArraySource(ArraySource):
    """Rows and columns are found by name, or else are the last two dimensions beside any `channel_axis`."""

    def __init__(self, image: xr.DataArray, request: Request) -> None:
        self._dims, self._request = image.dims, request
        plane = cf.plane(image) or [image.dims[n] for n in channels_first(image.ndim, request.channel_axis)[-2:]]
        self._template = template = image.transpose(..., *plane)
        if "flag_meanings" in image.attrs:
            raise declarations.class_map("The image", "category names")
        missing = cf.missing_in(image, netcdf=cube_format(str(image.encoding.get("source"))) == "netcdf")
        if request.nodata is not None:
            missing = replace(missing, fills=[request.nodata])
        super().__init__(
            template.variable if image.chunks is None else template.data,
            replace(request, channel_axis=-3 if cf.plane(image) or request.channel_axis is not None else None),
            missing,
            # These are attributes only while the values are still as stored; decoding moves them to the encoding.
            *cf.scaling(image.attrs, template.shape),
            unsigned=cf.is_unsigned(image.attrs, image.dtype),
        )
        self.header = replace(_header(template, self.header, self.shape[0]), channel_axis=request.channel_axis)
        self.declared = declarations.declared_noise(self.header, image.dtype.name)

    def cropped(self, window: Window) -> "DataArraySource":
        part = DataArraySource(self._template[window.index].transpose(*self._dims), self._request)
        part.header = cropped_header(self.header, window)
        if part.header.gcps and self._template.rio.get_gcps():
            part._template = part._template.rio.write_gcps(part.header.gcps, part.header.crs)
        elif part.header.transform and part._template.rio.grid_mapping in part._template.coords:
            part._template = part._template.rio.write_transform(part.header.transform)
        return part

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


def _header(image: xr.DataArray, plain: Header, bands: int) -> Header:
    names = np.ravel(image.attrs.get("long_name", image.name or ())).tolist()
    names *= bands if len(names) == 1 and image.name else 1
    if image.ndim == 3 and isinstance((labels := image[image.dims[0]].to_numpy().tolist())[0], str):
        names = labels
    return replace(
        plain,
        **placement.geometry(image),
        band_names=tuple(map(str, names)) if len(names) == bands else (None,) * bands,
        band_units=(str(image.attrs.get("units", "")) or None,) * bands,
        tags=text_tags(image.attrs),
        variable=str(image.name) if image.name else None,
        axes=tuple(Axis(str(dim), tuple(_coordinate(image, dim))) for dim in image.dims[:-2]),
        plane=(tuple(map(str, image.dims[-2:])), image.coords.to_dataset()),
        files=(str(image.encoding["source"]),) if "source" in image.encoding else (),
    )


def text_tags(attrs: dict[Any, Any], prefix: str = "") -> dict[str, str]:
    tags = {f"{prefix}{tag}": text for tag, text in attrs.items() if isinstance(text, str)}
    return {tag: text for tag, text in tags.items() if declarations.still_holds(tag)}


def _coordinate(image: xr.DataArray, dim: Hashable) -> Array:
    """Its dates, even if they are not its index."""
    along = (coord.to_numpy() for coord in (image[dim], *image.coords.values()) if coord.dims == (dim,))
    return next((values for values in along if is_date(values[0])), image[dim].to_numpy())
