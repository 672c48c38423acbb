"""The table of regions: their places on the map, and their statistics in each band."""

import re
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.header import Header, is_date
from fieldwise.core.types import Array
from fieldwise.io import georeference
from fieldwise.io.times.dates import as_text
from fieldwise.io.writers.protocol import Output
from fieldwise.io.writers.rasters import Raster
from fieldwise.io.writers.tables import Features

DATE = r"(19|20)\d\d-?[01]\d-?[0-3]\d"


class RegionBatch(NamedTuple):
    """Some regions that follow each other, with the fields that a `Segmentation` has for all."""

    polygons: list[Any]
    table: dict[str, Array]
    crs: Any
    outlines: list[Any]


def region_outputs(shape: tuple[int, int, int], header: Header) -> list[Output]:
    fields = ("region", "pixels", "area", *_band_columns(header, shape[0]))
    return [
        Features("output", header, "regions", fields, optional=("mean_*", "std_*")),
        Raster("output", (1, shape[1], shape[2]), header.for_result("region"), np.int32),
    ]


def described(
    header: Header, numbers: range, outlines: list[Any], pixels: Array, means: Array, spreads: Array
) -> RegionBatch:
    polygons, crs = georeference.on_map(outlines, header)
    areas = georeference.areas(polygons, crs) * header.area_scale
    table = {"region": np.array(numbers, np.int32), "pixels": pixels, "area": areas}
    table |= zip(_band_columns(header, len(means)), chain(*zip(means, spreads, strict=True)), strict=True)
    return RegionBatch(polygons, table, crs, outlines)


def _band_columns(header: Header, bands: int) -> list[str]:
    """By the bands' dates or short names if all are distinct, and otherwise by their numbers."""
    names = [name or "" for name in header.band_names]
    if any(is_date(axis.values[0]) for axis in header.axes):
        places = product(*(axis.values for axis in header.axes))
        names = [" ".join(as_text(value) if is_date(value) else str(value) for value in place) for place in places]
    dated = [re.sub(r"(?a)\W+", "_", re.sub(r"\w+=|-", "", name)) for name in names if re.search(DATE, name)]
    short = [name for name in names if re.fullmatch(r"[A-Za-z0-9_]{1,5}", name)]
    keys = next((each for each in (dated, short) if len({name.lower() for name in each}) == bands), range(1, bands + 1))
    return [f"{statistic}_{key}" for key in keys for statistic in ("mean", "std")]
