"""ImageJ hyperstacks, OME-TIFF, and TIFFs that were saved from Python with their shape."""

import math
import re
import threading
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fieldwise.core.errors import InputError, ReadError
from fieldwise.core.header import Axis, Header
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.gdal import open_dataset
from fieldwise.io.readers import damage, declarations, values
from fieldwise.io.readers.arrays import channels_first
from fieldwise.io.readers.microscope_tags import read_tags
from fieldwise.io.readers.raster_file import reading
from fieldwise.io.readers.scene import FileScene, Request, Scene
from fieldwise.io.readers.views import Selected

KIND = "TIFF stack"
AXIS_NAMES = {"T": "time", "Z": "z", "C": "channel", "S": "sample"}
# Tags that only GDAL writes. Its copies keep a description that no longer holds.
GDAL_TAGS = (42112, 42113)
# A slide scanner stores these beside the specimen.
PREVIEWS = ("label", "macro", "overview", "thumbnail")
# With no names for its axes, an array whose last one is this short, and under half the others, has its channels there.
MAX_LAST_CHANNELS = 16
# Compressed pages that stay open, well under the usual limit of 1024 files.
MAX_OPEN_PAGES = 128


def has_axes(path: str, request: Request) -> bool:
    """Whether the description says more than GDAL, which takes every page and sample for a band, would see."""
    with damage.reporting_damage(path, KIND), tifffile.TiffFile(Path(path).absolute()) as file:
        page = file.pages.first
        if any(tag in page.tags for tag in GDAL_TAGS) or (page.samplesperpixel > 3 and not file.is_ome):
            return False
        if file.is_imagej or file.is_ome:
            return True
        series = file.series[0]
        labelled = bool({*series.axes} & {*"TZC"}) or request.channel_axis is not None or _channels_last(series)
        return len(file.series) == 1 and series.ndim > 2 and labelled


def _channels_last(series: Any) -> bool:
    *others, last = series.shape[-3:]
    return bool(series.axes[-3:] == "QYX" and last <= MAX_LAST_CHANNELS and 2 * last < min(others))


def open_stack(path: str, request: Request, stack: ExitStack) -> Scene:
    """`variable` names one of several images, channels, or places along an axis, as in "time=3" or "z=1:20"."""
    with damage.reporting_damage(path, KIND), tifffile.TiffFile(Path(path).absolute()) as file:
        images = _images(file, path)
        chosen = [images[word] for word in request.variables if word in images] or list(images.values())
        if len(chosen) > 1:
            raise replace(request, variable=None).unknown_variable(path, list(images), "images")
        scene = Stack(path, file, chosen[0], request)
    stack.callback(scene.close)
    places: dict[str, list[int]] = {}
    for word in (word for word in request.variables if word not in images):
        if not (found := _places(word, scene.header.axes)):
            names = [value for axis in scene.header.axes for value in axis.values if isinstance(value, str)]
            ranges = [f"{axis.name}=1:{len(axis.values)}" for axis in scene.header.axes]
            raise request.unknown_variable(path, names + ranges or list(images))
        places.setdefault(found[0], []).extend(found[1])
    if not places:
        return scene
    part = Selected(scene, places)
    if (scope := part.header.microscopy) and len(scope.luts) > max(
        channels := places.get("channel", [len(scope.luts)])
    ):
        part.header = replace(part.header, microscopy=replace(scope, luts=tuple(scope.luts[n] for n in channels)))
    return part


def _images(file: Any, path: str) -> dict[str, int]:
    """Each image's place in the file, by its name or else by its number from 1."""
    if file.series[0].kind not in ("imagej", "ome", "shaped"):
        raise ReadError(f"{path} does not hold the images that it describes: copy it again, with any companion files.")
    names = [series.name or "" for series in file.series]
    images = [n for n, name in enumerate(names) if not name.lower().startswith(PREVIEWS)] or [0]
    usable = [name and names.count(name) == 1 and "," not in name for name in names]
    return {names[n].strip() if usable[n] else str(n + 1): n for n in images}


def _places(word: str, axes: tuple[Axis, ...]) -> tuple[str, range] | None:
    for axis in axes:
        if word in axis.values:
            return axis.name, range(first := axis.values.index(word), first + 1)
        if ends := re.fullmatch(rf"{axis.name}=(\d+)(?::(\d+))?", word):
            first, last = int(ends[1]), int(ends[2] or ends[1])
            return (axis.name, range(first - 1, last)) if 1 <= first <= last <= len(axis.values) else None
    return None


class Stack(FileScene):
    """The planes are bands, the last axis fastest. Lookup tables are for display, so values are as stored."""

    def __init__(self, path: str, file: Any, number: int, request: Request) -> None:
        series = file.series[number]
        self._path, self._stored = path, (series.dtype.newbyteorder(file.byteorder), series.shape)
        self._lock, self._open = threading.Lock(), dict[str, Any]()
        letters = list(series.axes)
        channel_axis = -1 if request.channel_axis is None and _channels_last(series) else request.channel_axis
        if channel_axis is not None and series.ndim > 2:
            self._order = channels_first(series.ndim, channel_axis)
            letters[channel_axis] = "C"
        else:
            self._order = sorted(range(series.ndim), key=lambda n: "YX".find(letters[n]))
        *leading, rows, cols = (series.shape[n] for n in self._order)
        self.shape = (math.prod(leading), rows, cols)
        self._pages, files = _pages(series, path)
        self._offset, self._whole = None, None
        if len(files) == 1 and series.dataoffset is not None:
            self._offset = series.dataoffset
        elif [series.axes[n] for n in self._order[-2:]] != ["Y", "X"]:
            # Its pages lie across the image, so any window needs them all.
            values.check_size(self.shape, path)
            self._whole = series.asarray()
        self._file = str(Path(series.keyframe.parent.filehandle.path))
        microscopy, channels, scaling = read_tags(file, number)
        scaled = values.is_scaled(*scaling)
        self.dtype = values.working_dtype(series.dtype, scaled=scaled)
        missing = values.Missing([] if request.nodata is None else [request.nodata])
        self._decoding = values.Decoding(self.dtype, missing, *scaling, phase=request.phase)
        axes = _axes([letters[n] for n in self._order[:-2]], leading, channels)
        header = Header(
            band_units=(None,) * self.shape[0],
            band_colours=("red", "green", "blue") if leading == [3] and axes[0].name == "sample" else (),
            complex=series.dtype.kind == "c",
            picture_dtype=values.picture_dtype(series.dtype, scaled=scaled),
            files=tuple(dict.fromkeys([str(Path(path).absolute()), *files])),
            axes=axes,
            microscopy=microscopy if series.kind != "shaped" or {*series.axes} & {*"TZC"} else None,
        )
        self.header = replace(header, band_names=_band_names(axes, channels))
        self.declared = declarations.declared_noise(header.for_result(), series.dtype.name)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None, "_open": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def read(self, window: Window) -> Array:
        return self.read_bands(np.arange(self.shape[0]), window)

    def read_bands(self, bands: Array, window: Window) -> Array:
        dtype, shape = self._stored
        leading = [shape[n] for n in self._order[:-2]]
        places = np.unravel_index(bands, leading) if leading else ()
        with reading(self._path):
            if self._whole is None and self._offset is None:
                return self._decoding(self._from_pages(bands, window))
            # Mapped for one read only, so that the pages that it touches are given back.
            stored = np.memmap(self._file, dtype, "r", self._offset or 0, shape) if self._whole is None else self._whole
            index: Any = (*places, *window.index[1:])
            return self._decoding(stored.transpose(self._order)[index])

    def _from_pages(self, bands: Array, window: Window) -> Array:
        """Through GDAL, which has every codec and decodes only the strips or tiles that a window needs."""
        shape, leading = self._stored[1], self._order[:-2]
        numbers = np.arange(self.shape[0]).reshape([shape[n] for n in sorted(leading)])
        stored = numbers.transpose(np.argsort(np.argsort(leading))).ravel()[bands]
        planes = []
        with self._lock:
            for page, sample in zip(*np.divmod(stored, self.shape[0] // len(self._pages)), strict=True):
                if (address := self._pages[page]) not in self._open:
                    if len(self._open) >= MAX_OPEN_PAGES:
                        self._open.popitem()[1].close()
                    self._open[address] = open_dataset(address)
                planes.append(self._open[address].read(int(sample) + 1, window=window.span))
        return np.array(planes)


def _pages(series: Any, path: str) -> tuple[list[str], list[str]]:
    """GDAL's address of each page, and the files that hold them. Refuses a stack that is not whole."""
    pages = list(series.pages)
    if any(page is None for page in pages):
        raise ReadError(f"{path} lacks some of its planes: copy it again, with the files that belong to it.")
    files = {page.parent.filehandle.path: page.parent.filehandle.size for page in pages}
    ends = [(page.parent.filehandle.path, np.max(np.add(page.dataoffsets, page.databytecounts))) for page in pages]
    if series.dataoffset is not None and len(files) == 1:
        ends.append((next(iter(files)), series.dataoffset + series.nbytes))
    elif len(pages) * series.keyframe.size != series.size:
        raise damage.cut_short(path)
    if short := next((name for name, end in ends if end > files[name]), None):
        raise damage.cut_short(short)
    return [f"GTIFF_DIR:off:{page.offset}:{page.parent.filehandle.path}" for page in pages], list(files)


def _axes(letters: list[str], sizes: list[int], channels: list[str]) -> tuple[Axis, ...]:
    if len(set(known := [letter for letter in letters if letter in AXIS_NAMES])) < len(known):
        raise InputError("The stack already has channels, on another axis: leave out channel_axis.")
    named = {"C": channels, "S": ["red", "green", "blue"]}
    return tuple(
        Axis(
            AXIS_NAMES.get(letter, f"axis_{number}"),
            tuple(names if len(names := named.get(letter, [])) == size else range(size)),
        )
        for number, (letter, size) in enumerate(zip(letters, sizes, strict=True))
    )


def _band_names(axes: tuple[Axis, ...], channels: list[str]) -> tuple[str | None, ...]:
    """As in "z=3 DAPI", counted from 1 as microscopists do."""
    words = [
        [value if isinstance(value, str) else f"{axis.name}={value + 1}" for value in axis.values] for axis in axes
    ]
    only = channels if len(channels) == 1 else []
    return tuple(" ".join([*place, *only]) or None for place in product(*words))
