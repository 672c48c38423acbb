"""What a raster file says beside its pixels."""

from dataclasses import replace
from typing import Any

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.io.gdal import category_names
from fieldwise.io.readers import declarations
from fieldwise.io.readers.formats import STACK_DESCRIPTION


def read_header(dataset: Any, bands: list[int], files: list[str]) -> Header:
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
        band_colours=tuple(dataset.colorinterp[band - 1].name.replace("alpha", "undefined") for band in bands),
        band_tags=tuple(
            {tag: text for tag, text in tags.items() if declarations.still_holds(tag)} for tags in band_tags
        ),
        tags={
            tag: text
            for tag, text in file_tags.items()
            if declarations.still_holds(tag) and not STACK_DESCRIPTION.match(text)
        },
        files=tuple(files),
    )


def as_rgb(header: Header, path: str) -> Header:
    """That of a band of indices, for the colours that they stand for."""
    if len(header.band_names) > 1:
        raise declarations.class_map(path, "a colour palette")
    blank, colours = (None,) * 3, ("red", "green", "blue")
    return replace(header, band_names=blank, band_units=blank, band_colours=colours, band_tags=({},) * 3)


def refuse_unmeasured(dataset: Any, path: str) -> None:
    """Refuse classes, and a NetCDF variable whose last two dimensions, which GDAL takes for the map's, are not."""
    tags = dataset.tags(1)
    if any("int" in name for name in dataset.dtypes) and ("flag_meanings" in tags or category_names(dataset)):
        raise declarations.class_map(path, "category names")
    further = {tag.removeprefix("NETCDF_DIM_").lower() for tag in tags if tag.startswith("NETCDF_DIM_")}
    if further & {*declarations.ROW_NAMES, *declarations.COLUMN_NAMES}:
        raise InputError(f"{path} does not store rows and columns last: give it as a local .nc file.")


def _variable_name(tags: dict[str, str], file_tags: dict[str, str]) -> str | None:
    """A NetCDF band's variable and its place along any further dimensions."""
    places = {tag.removeprefix("NETCDF_DIM_"): text for tag, text in tags.items() if tag.startswith("NETCDF_DIM_")}
    words = (f"{name}={place} {file_tags.get(f'{name}#units', '')}".strip() for name, place in places.items())
    return " ".join([tags.get("NETCDF_VARNAME", ""), *words]).strip() or None
