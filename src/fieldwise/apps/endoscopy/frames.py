"""Frames from arrays, picture files, folders and videos."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.io.readers.folders import is_folder, is_scene, scenes_in
from fieldwise.io.readers.opening import open_scene

MAX_PIXELS = 8192 * 4352


class Shot(NamedTuple):
    """One frame of a film, which any thread may turn into pixels."""

    number: int
    time: float | None
    """In seconds, in a video."""
    name: str
    """That of its file."""
    source: Any

    def pixels(self) -> Array:
        return read_frame(self.source)[0] if self.time is None else np.ascontiguousarray(self.source.rgb())


class Film(NamedTuple):
    shots: Iterator[Shot]
    length: int
    """About how many frames there are."""
    header: Header
    video: Any = None


def read_frame(frame: Any) -> tuple[Array, Header]:
    """uint8 `(3, row, col)`. What a file leaves transparent is black."""
    if type(frame) is np.ndarray and frame.dtype == np.uint8 and frame.ndim == len(frame) == 3 and frame.size:
        return frame, Header(picture_dtype="uint8")
    if isinstance(frame, np.ndarray) and frame.ndim == 3 and frame.shape[2] == 3 != len(frame):
        raise InputError("The frame has its bands last: put them first, as np.moveaxis(frame, -1, 0) does.")
    with open_scene(frame) as scene:
        bands, rows, cols = scene.shape
        if bands != 3 or scene.header.picture_dtype != "uint8":
            raise InputError("A frame must be 8-bit red, green and blue: convert it to uint8 (3, row, col).")
        if rows * cols > MAX_PIXELS:
            raise InputError(f"A frame of {cols} x {rows} pixels is too large: scale it to 8K or less.")
        return np.nan_to_num(scene.read(Window.covering(scene.shape))).astype(np.uint8), scene.header


@contextmanager
def open_film(path: PathLike) -> Iterator[Film]:
    if (folder := is_folder(str(path))) or is_scene(Path(path)):
        files = scenes_in(Path(path)) if folder else [Path(path)]
        shots = (Shot(number, None, file.name, file) for number, file in enumerate(files))
        yield Film(shots, len(files), Header(files=tuple(str(file.absolute()) for file in files)))
        return
    from fieldwise.io.video import Video

    with Video(path) as video:
        shots = (Shot(frame.index, frame.time, video.path.name, frame) for frame in video)
        yield Film(shots, video.count, Header(files=(str(video.path.absolute()),)), video)
