"""Refusing files that are truncated or damaged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np

from fieldwise.core.errors import FieldwiseError, ReadError
from fieldwise.core.names import redacted
from fieldwise.io.readers import paths
from fieldwise.io.readers.formats import CLASSIC_NETCDF
from fieldwise.io.readers.values import MAX_BANDS

# A virtual file's sources with these endings hold no further files, and GDAL notices if they are truncated.
SELF_CONTAINED = (".tif", ".tiff", ".jp2", ".png", ".jpg")
MAX_REASON_WORDS = 30
DESCRIPTION_TAG = 270
PCRASTER_HEADER_BYTES = 256


@contextmanager
def reporting_damage(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (FieldwiseError, MemoryError):
        raise
    except Exception as error:  # Each codec and parser has errors of its own.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        words = redacted(str(cause)).split(". ")[0].split()[:MAX_REASON_WORDS]
        reason = " ".join(words).rstrip(".") or type(cause).__name__
        # The library's own error may quote a URL whole, so it is not chained where that would show.
        shown = None if redacted(path) != path else error
        raise ReadError(f"Cannot read {redacted(path)} ({reason}): check that it is a whole {kind}.") from shown


def cut_short(file: object) -> ReadError:
    return ReadError(f"{file} is shorter than its header declares: copy or download it again.")


def whole_files(dataset: Any, seen: frozenset[str] = frozenset()) -> list[str]:
    """Every file behind a GDAL dataset, through any depth of virtual ones. Refuses one that is truncated."""
    from rasterio import RasterioIOError

    from fieldwise.io.gdal import open_dataset

    for name, size in _declared_sizes(dataset):
        if (file := paths.stored_file(name)) and paths.size_of(file) < size:
            raise cut_short(file)
    files = list(map(paths.on_disk, dataset.files))
    if dataset.driver == "VRT":
        for name in sorted(set(dataset.files) - seen - {dataset.name}):
            if not name.lower().endswith(SELF_CONTAINED):
                try:
                    source = open_dataset(name)
                except RasterioIOError:  # Bare pixels that the virtual file itself describes.
                    continue
                with source:
                    files += whole_files(source, seen | {name, dataset.name})
    return files


def _declared_sizes(dataset: Any) -> Iterator[tuple[str, int]]:
    """The files past whose end GDAL reads zeros and says nothing, each with the bytes that it must have."""
    if not dataset.files:
        return
    name, widths = dataset.files[0], [_width(dtype) for dtype in dataset.dtypes]
    if dataset.driver == "ENVI" and (envi := dataset.tags(ns="ENVI")).get("file_compression", "0") == "0":
        yield name, int(envi.get("header_offset", 0)) + dataset.height * dataset.width * sum(widths)
    elif dataset.driver == "GTiff" and paths.is_local(name):
        with Path(name).open("rb") as stream:
            yield name, max(_tiff_ends(stream))
    elif dataset.driver == "PCRaster":
        yield name, PCRASTER_HEADER_BYTES + dataset.height * dataset.width * widths[0]
    elif dataset.driver == "PCIDSK" and (file := paths.stored_file(name)):
        with file.open("rb") as stream:
            yield name, 512 * int(stream.read(32)[16:])
    elif dataset.driver == "netCDF" and (file := paths.stored_file(name)):
        refuse_truncated_netcdf(file)
    elif dataset.driver == "VRT":
        bands = ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"]).findall("VRTRasterBand")
        for band, width in zip(bands, widths, strict=True):
            if band.get("subClass") == "VRTRawRasterBand" and (source := band.find("SourceFilename")) is not None:
                start, pixel, line = (int(band.findtext(f"{step}Offset", 0)) for step in ("Image", "Pixel", "Line"))
                folder = name.rpartition("/")[0] + "/" if source.get("relativeToVRT") == "1" and "/" in name else ""
                last = start + max(pixel, 0) * (dataset.width - 1) + max(line, 0) * (dataset.height - 1)
                yield f"{folder}{source.text}", last + width


def _tiff_ends(stream: BinaryIO) -> Iterator[int]:
    """Where each page's directory and description end. GDAL passes over those that are cut off."""
    head = stream.read(16)
    order, big = "<" if head[:2] == b"II" else ">", b"+" in head[2:4]
    count, pointer = (np.dtype(order + code) for code in (("u8", "u8") if big else ("u2", "u4")))
    entry = np.dtype([("tag", order + "u2"), ("type", order + "u2"), ("count", pointer), ("offset", pointer)])
    start, size = int(np.frombuffer(head, pointer)[1]), stream.seek(0, os.SEEK_END)
    for _ in range(MAX_BANDS):
        yield (end := start + count.itemsize)
        if not start or end > size:
            return
        stream.seek(start)
        length = int(np.frombuffer(stream.read(count.itemsize), count)[0]) * entry.itemsize
        yield (end := end + length + pointer.itemsize)
        if end > size:
            return
        for tag, _, letters, offset in np.frombuffer(stream.read(length), entry).tolist():
            yield offset + letters if tag == DESCRIPTION_TAG and letters > pointer.itemsize else 0
        start = int(np.frombuffer(stream.read(pointer.itemsize), pointer)[0])


def _width(dtype: str) -> int:
    return 4 if dtype == "complex_int16" else np.dtype(dtype).itemsize


def refuse_truncated_netcdf(file: Any) -> None:
    from scipy.io import netcdf_file

    with file.open("rb") as stream:
        if stream.read(4) in CLASSIC_NETCDF:
            stream.seek(0)
            try:
                netcdf_file(stream, mmap=isinstance(file, Path)).close()
            except (ValueError, IndexError):
                raise cut_short(file) from None
