"""A compressed, tiled GeoTIFF, written tile by tile."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from fieldwise.core.header import ClassEntry, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window, tile_side
from fieldwise.io.gdal import CACHE_BYTES, category_names, open_dataset
from fieldwise.io.labels.legends import CLASS_TAG
from fieldwise.io.writers.existing import SOFTWARE_TAG
from fieldwise.io.writers.provenance import Provenance

MAX_BLOCK_SIDE = 256
# A file is read back once, so nothing gains from being kept.
CHECK_CACHE_BYTES = 2**25
# Every GIS reads DEFLATE. Its higher levels find little more in floating-point numbers.
COMPRESSION = {"compress": "deflate", "bigtiff": "if_safer"}
PALETTE_TYPES = ("uint8", "uint16")
# The columns of a raster attribute table, with GDAL's codes for their types and uses.
LEGEND_COLUMNS = (("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))
_FIRST_PROCESS = os.getpid()


class GeoTiffSink:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def write(self, window: Window, values: Array) -> None:
        self._dataset.write(stored(values, self._dataset.dtypes[0]), window=window.span)


@contextmanager
def geotiff_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[GeoTiffSink]:
    block = min(MAX_BLOCK_SIDE, tile_side(shape))
    layout = {"tiled": True, "blockxsize": block, "blockysize": block, "interleave": "band", "zlevel": 1}
    coding = {"nodata": 0, "predictor": 2} if "int" in dtype else {"nodata": np.nan, "predictor": 3}
    with gdal_writing(), create(path, shape, header, dtype=dtype, **coding, **layout) as dataset:
        if sorted(colours := header.band_colours[:3]) == ["blue", "green", "red"]:
            dataset.colorinterp = [ColorInterp[name] for name in (*colours, *["undefined"] * (shape[0] - 3))]
        if header.classes and dtype in PALETTE_TYPES:
            dataset.write_colormap(1, {0: (0, 0, 0, 0)} | {entry.number: entry.colour for entry in header.classes})
        dataset.update_tags(1, **{f"{CLASS_TAG}{entry.number}": entry.name for entry in header.classes})
        yield GeoTiffSink(dataset)
    if header.classes:
        _write_legend(path, header.classes, dtype in PALETTE_TYPES)
    check_whole(path)


@contextmanager
def cog_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[GeoTiffSink]:
    """GDAL's COG driver would hold a raster written by window in memory, so it copies a finished GeoTIFF."""
    with geotiff_sink(tiles := path.with_name("tiles.tif"), shape, header, dtype) as sink:
        yield sink
    resampling = "nearest" if "int" in dtype else "average"
    copy(tiles, path, "COG", predictor="yes", level=1, resampling=resampling, num_threads=_threads(), **COMPRESSION)
    check_whole(path)


def copy(source: Path, target: Path, driver: str, **options: Any) -> None:
    """GDAL says nothing if a sidecar cannot be made, so what would be in it is compared."""
    with gdal_writing():
        rasterio.shutil.copy(source, target, driver=driver, **options)
        facts: list[tuple[Any, ...]] = []
        for path in (source, target):
            with open_dataset(path) as one:
                facts.append((one.transform.is_identity, bool(one.crs), len(one.gcps[0]), bool(category_names(one))))
                facts[-1] += (set(one.scales) == {1}, set(one.offsets) == {0})
    if facts[0] != facts[1]:
        raise OSError("its aux.xml was not written")


@contextmanager
def gdal_writing() -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            yield
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(error) from error


def stored(values: Array, dtype: Any) -> Array:
    """Values in a file's type. Missing labels become zero, and nothing overflows to infinity."""
    if values.dtype != dtype and values.dtype.kind == "f":
        floating = np.dtype(dtype).kind == "f"
        values = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max) if floating else np.nan_to_num(values)
    return values.astype(dtype, copy=False)


def _threads() -> str:
    """GDAL's pool of threads does not survive a fork, and a worker has its share of the cores already."""
    return "1" if os.getpid() != _FIRST_PROCESS or multiprocessing.parent_process() else "all_cpus"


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
    tags = _writable(header.tags) | {SOFTWARE_TAG: str(Provenance.of(header.files))}
    options |= {"crs": header.crs, "transform": header.transform, "rpcs": header.rpcs, "num_threads": _threads()}
    if header.gcps:
        options |= {"gcps": header.gcps, "crs": header.crs or CRS()}
        # GDAL has already moved the points to pixel corners, and the tag would move them again.
        tags.pop("AREA_OR_POINT", None)
    dataset = open_dataset(path, "w", driver="GTiff", count=bands, height=rows, width=cols, **COMPRESSION, **options)
    dataset.update_tags(**tags)
    for band, name in enumerate(header.band_names, 1):
        dataset.set_band_description(band, name or "")
    for band, units in enumerate(header.band_units, 1):
        dataset.set_band_unit(band, units or "")
    for band, tags in enumerate(header.band_tags, 1):
        dataset.update_tags(band, **_writable(tags))
    return dataset


def check_whole(path: Path) -> None:
    """GDAL writes its last blocks on closing, where a full disk raises nothing; so read every one back."""
    with (
        gdal_writing(),
        rasterio.Env(GDAL_CACHEMAX=CHECK_CACHE_BYTES),
        open_dataset(path, num_threads=_threads()) as dataset,
    ):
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
