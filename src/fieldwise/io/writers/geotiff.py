"""A compressed, tiled GeoTIFF, written tile by tile."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import ColorInterp

from fieldwise import __version__
from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.io.gdal import open_dataset

SOFTWARE_TAG = "TIFFTAG_SOFTWARE"
SOFTWARE = "fieldwise"
MAX_BLOCK_SIDE = 256
# Every GIS reads DEFLATE. Its higher levels find little more in floating-point numbers.
COMPRESSION = {"compress": "deflate", "num_threads": "all_cpus", "bigtiff": "if_safer"}
PALETTE_TYPES = ("uint8", "uint16")
# Class names are also tags of the band, which stay with a TIFF that is copied without its sidecar.
CLASS_TAG = "CLASS_"
# The columns of a raster attribute table, with GDAL's codes for their types and uses.
LEGEND_COLUMNS = (("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))


class GeoTiffSink:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def write(self, window: Window, values: Array) -> None:
        dtype = np.dtype(self._dataset.dtypes[0])
        if values.dtype != dtype and dtype.kind == "f":
            values = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max)
        self._dataset.write(values.astype(dtype, copy=False), window=window.span)


@contextmanager
def geotiff_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[GeoTiffSink]:
    block = min(MAX_BLOCK_SIDE, tile_side(shape))
    layout = {"tiled": True, "blockxsize": block, "blockysize": block, "interleave": "band", "zlevel": 1}
    coding = {"nodata": np.nan, "predictor": 3} if "float" in dtype else {"nodata": 0, "predictor": 2}
    with create(path, shape, header, dtype=dtype, **coding, **layout) as dataset:
        if sorted(colours := header.band_colours[:3]) == ["blue", "green", "red"]:
            dataset.colorinterp = [ColorInterp[name] for name in (*colours, *["undefined"] * (shape[0] - 3))]
        if header.classes and dtype in PALETTE_TYPES:
            dataset.write_colormap(1, {0: (0, 0, 0, 0)} | {entry.number: entry.colour for entry in header.classes})
        dataset.update_tags(1, **{f"{CLASS_TAG}{entry.number}": entry.name for entry in header.classes})
        yield GeoTiffSink(dataset)
    if header.classes:
        _write_legend(path, header.classes, dtype in PALETTE_TYPES)
    check_whole(path)


def _write_legend(path: Path, classes: Sequence[ClassEntry], listed: bool) -> None:
    """A TIFF has no place for class names, so GDAL and QGIS look beside it, for a list of them and for a table."""
    sidecar = path.with_name(path.name + ".aux.xml")
    root = ElementTree.parse(sidecar).getroot() if sidecar.exists() else ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    if listed:
        names, categories = (
            {entry.number: entry.name for entry in classes},
            ElementTree.SubElement(band, "CategoryNames"),
        )
        for number in range(max(names) + 1):
            ElementTree.SubElement(categories, "Category").text = names.get(number, "")
    table = ElementTree.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, column in enumerate(LEGEND_COLUMNS):
        definition = ElementTree.SubElement(table, "FieldDefn", index=str(index))
        for tag, value in zip(("Name", "Type", "Usage"), column, strict=True):
            ElementTree.SubElement(definition, tag).text = str(value)
    for index, entry in enumerate(classes):
        row = ElementTree.SubElement(table, "Row", index=str(index))
        for value in (entry.number, entry.name, *entry.colour):
            ElementTree.SubElement(row, "F").text = str(value)
    ElementTree.ElementTree(root).write(sidecar, "utf-8")


def create(path: Path, shape: tuple[int, int, int], header: Header, **options: Any) -> Any:
    """A new GeoTIFF that carries the header."""
    bands, rows, cols = shape
    geometry = {"crs": header.crs, "transform": header.transform, "rpcs": header.rpcs}
    if header.gcps:
        geometry |= {"gcps": header.gcps, "crs": header.crs or CRS()}
    dataset = open_dataset(
        path, "w", driver="GTiff", count=bands, height=rows, width=cols, **geometry, **COMPRESSION, **options
    )
    dataset.update_tags(**_writable(header.tags) | {SOFTWARE_TAG: f"{SOFTWARE} {__version__}"})
    for band, name in enumerate(header.band_names, 1):
        dataset.set_band_description(band, name or "")
    for band, units in enumerate(header.band_units, 1):
        dataset.set_band_unit(band, units or "")
    for band, tags in enumerate(header.band_tags, 1):
        dataset.update_tags(band, **_writable(tags))
    return dataset


def check_whole(path: Path) -> None:
    """GDAL writes its last blocks on closing, where a full disk raises nothing; so read every one back."""
    with open_dataset(path, num_threads="all_cpus") as dataset:
        for band in dataset.indexes:
            # A block that was never written would read as nodata, but has no size.
            if not all(
                dataset.get_tag_item(f"BLOCK_SIZE_{c}_{r}", "TIFF", band) for (r, c), _ in dataset.block_windows(band)
            ):
                raise OSError("it was cut short")
            for window in Window.covering(dataset.shape).tiles(2048):
                dataset.read(band, window=window.span)


def _writable(tags: dict[str, str]) -> dict[str, str]:
    """rasterio takes tags as keywords, beside two of its own."""
    return {tag: text for tag, text in tags.items() if tag not in ("bidx", "ns")}
