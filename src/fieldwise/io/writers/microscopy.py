"""ImageJ hyperstacks and OME-TIFF, written tile by tile. They are uncompressed, so that Fiji opens them at once."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from fieldwise.core.header import Axis, Header, Microscopy
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.writers.geotiff import stored
from fieldwise.io.writers.provenance import Provenance

# A classic TIFF's offsets end at 4 GB. Past this, ImageJ describes only the first page, and OME takes BigTIFF.
MAX_CLASSIC_BYTES = 2**32 - 2**27
RGB_LUTS = tuple(np.eye(3, dtype=np.uint8)[:, :, None] * np.arange(256, dtype=np.uint8))


class StackSink:
    def __init__(self, file: BinaryIO, start: int, layout: "_Layout") -> None:
        self._file, self._start, self._layout = file, start, layout

    def write(self, window: Window, values: Array) -> None:
        dtype, (rows, cols) = self._layout.dtype, self._layout.shape[-2:]
        for page, band in enumerate(self._layout.bands):
            plane = np.ascontiguousarray(stored(values[band], dtype), dtype)
            for row, line in enumerate([plane] if window.shape[1] == cols else plane, window.top):
                self._file.seek(self._start + dtype.itemsize * ((page * rows + row) * cols + window.left))
                self._file.write(line.data)


class _Layout:
    """Pages run through frames, slices and channels. Any other axis counts as channels."""

    def __init__(self, shape: tuple[int, int, int], header: Header, dtype: str) -> None:
        named = len(set(header.band_names) - {None}) == shape[0]
        axes = header.axes or (Axis("channel", header.band_names if named else tuple(range(shape[0]))),)
        letters = ["T" if axis.is_time else "Z" if axis.name == "z" else "C" for axis in axes]
        order = sorted(range(len(axes)), key=lambda n: "TZC".index(letters[n]))
        values = {key: [axis.values for axis, own in zip(axes, letters, strict=True) if own == key] for key in "TZC"}
        self.shape = (*(math.prod(map(len, each)) for each in values.values()), *shape[1:])
        self.bands = np.arange(shape[0]).reshape([len(axis.values) for axis in axes]).transpose(order).ravel()
        names = [" ".join(word for word in words if isinstance(word, str)) for words in product(*values["C"])]
        self.channels = names if all(names) else []
        self.dtype = np.dtype(dtype).newbyteorder("<")
        self.is_large = math.prod(shape) * self.dtype.itemsize > MAX_CLASSIC_BYTES


@contextmanager
def imagej_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[StackSink]:
    layout, scope = _Layout(shape, header, dtype), header.microscopy or Microscopy()
    frames, slices, channels = layout.shape[:3]
    luts = RGB_LUTS if layout.channels == ["red", "green", "blue"] else scope.luts
    tags = {
        "unit": "um" if scope.pixel_size or scope.z_step else None,
        "spacing": scope.z_step,
        "finterval": scope.interval,
        "Labels": layout.channels * frames * slices,
        "LUTs": list(luts) if len(luts) == channels and "float" in dtype else None,
    }
    tags["mode"] = "composite" if tags["LUTs"] and channels > 1 else None
    with _stack(path, layout, header, tags, imagej=True, truncate=layout.is_large) as sink:
        yield sink
    if dtype == "int32":
        with tifffile.TiffFile(path, mode="r+") as file:
            for page in file.pages:
                page.aspage().tags["SampleFormat"].overwrite(tifffile.SAMPLEFORMAT.INT)


@contextmanager
def ome_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[StackSink]:
    layout, scope = _Layout(shape, header, dtype), header.microscopy or Microscopy()
    tags = {
        **dict(zip(("PhysicalSizeY", "PhysicalSizeX"), scope.pixel_size or (), strict=False)),
        "PhysicalSizeZ": scope.z_step,
        "TimeIncrement": scope.interval,
        "Channel": layout.channels and {"Name": layout.channels},
    }
    with _stack(path, layout, header, tags, ome=True, bigtiff=layout.is_large) as sink:
        yield sink


@contextmanager
def _stack(path: Path, layout: _Layout, header: Header, tags: dict[str, Any], **kind: Any) -> Iterator[StackSink]:
    """tifffile lays out an empty file, whose pixels lie in one run."""
    truncate, size = kind.pop("truncate", False), header.microscopy and header.microscopy.pixel_size
    # ImageJ names its own unit, and others expect the TIFF's.
    unit, micrometres = ("none", 1) if "imagej" in kind else ("centimeter", 1e4)
    resolution: Any = (
        {"resolution": (micrometres / size[1], micrometres / size[0]), "resolutionunit": unit} if size else {}
    )
    with ignoring(UserWarning), tifffile.TiffWriter(path, byteorder="<", **kind) as writer:
        place = writer.write(
            shape=layout.shape,
            # ImageJ reads 32-bit integers, but tifffile will not write them for it, so they are retagged later.
            dtype="<f4" if "imagej" in kind and layout.dtype.itemsize == 4 else layout.dtype,
            photometric="minisblack",
            metadata={"axes": "TZCYX"} | {tag: value for tag, value in tags.items() if value},
            software=str(Provenance.of(header.files)),
            truncate=truncate,
            returnoffset=True,
            **resolution,
        )
    assert place
    with path.open("r+b") as file:
        yield StackSink(file, place[0], layout)
