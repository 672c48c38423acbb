"""What a raster file says beside its pixels."""

from typing import Any

import numpy as np

from fieldwise.core.header import Header
from fieldwise.io.readers import declarations


def read_header(dataset: Any, bands: list[int], stored: np.dtype[Any], picture: bool, files: list[str]) -> Header:
    points, points_crs = dataset.gcps
    gridded = not dataset.transform.is_identity
    file_tags = dataset.tags()
    band_tags = [dataset.tags(band) for band in bands]
    return Header(
        crs=dataset.crs if gridded or not points else points_crs,
        transform=dataset.transform if gridded else None,
        gcps=() if gridded else tuple(points),
        rpcs=dataset.rpcs,
        band_names=tuple(
            dataset.descriptions[band - 1] or _variable_name(tags, file_tags)
            for band, tags in zip(bands, band_tags, strict=True)
        ),
        band_units=tuple(dataset.units[band - 1] for band in bands),
        band_colours=tuple(dataset.colorinterp[band - 1].name for band in bands),
        band_tags=tuple(
            {tag: text for tag, text in tags.items() if declarations.still_holds(tag)} for tags in band_tags
        ),
        tags={tag: text for tag, text in file_tags.items() if declarations.still_holds(tag)},
        complex=stored.kind == "c",
        picture_dtype=stored.name if picture else None,
        files=tuple(files),
    )


def _variable_name(tags: dict[str, str], file_tags: dict[str, str]) -> str | None:
    """A NetCDF band's variable and its place along any further dimensions."""
    places = {tag.removeprefix("NETCDF_DIM_"): text for tag, text in tags.items() if tag.startswith("NETCDF_DIM_")}
    words = (f"{name}={place} {file_tags.get(f'{name}#units', '')}".strip() for name, place in places.items())
    return " ".join([tags.get("NETCDF_VARNAME", ""), *words]).strip() or None
