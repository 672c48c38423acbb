"""Marking and reading a file, whether it is a picture or a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fieldwise.apps.watermark import order
from fieldwise.apps.watermark.detection import Detector
from fieldwise.apps.watermark.embedding import COLOUR_PICTURE, GREY_PICTURE, VIDEO, Marker
from fieldwise.apps.watermark.format import Carriers, grid_shape
from fieldwise.apps.watermark.pictures import Picture, PictureOutput
from fieldwise.apps.watermark.resizing import resized, with_change
from fieldwise.apps.watermark.result import Geometry, Reading
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array
from fieldwise.io.writers.outputs import open_outputs
from fieldwise.io.writers.protocol import Output, Overwrite

if TYPE_CHECKING:
    from fieldwise.io.video import Frame, Video

Progress: TypeAlias = Callable[[int, int], None] | None
# The sides of the smallest squares. The finest carrier has 2.4 pixels to a wave in the first.
MIN_SIDE_TO_MARK, MIN_SIDE_TO_READ = 140, 64
MAX_ELONGATION = 16


@dataclass(frozen=True)
class Job:
    """One message, under one key, for one destination."""

    carriers: Carriers
    message: bytes
    destination: Any
    overwrite: Overwrite

    def mark_picture(self, picture: Picture) -> None:
        _check_size(picture, MIN_SIDE_TO_MARK)
        if not picture.is_whole:
            raise InputError(f"{picture.path} is not one frame of 8-bit grey or RGB: export it as that first.")
        marker = Marker(self.carriers, self.message, GREY_PICTURE if picture.is_grey else COLOUR_PICTURE)
        with self._open(PictureOutput("output", picture)) as sink:
            sink.append(picture.changed(marker.change(picture.on_grid())))

    def mark_video(self, path: Path, progress: Progress, **encoding: Any) -> None:
        from fieldwise.io.writers.video import VideoOutput

        marker, was_intra = Marker(self.carriers, self.message, VIDEO), False
        with _open_video(path, MIN_SIDE_TO_MARK) as video, self._open(VideoOutput("output", video, **encoding)) as sink:
            for frame in video.counted(progress):
                # Where every frame is an I-frame, they say nothing of shots.
                intra, was_intra = frame.is_intra and not was_intra, frame.is_intra
                luma, blue, red = frame.planes()
                change = marker.change(_on_grid(frame), intra) * 2 ** (video.bits - 8)
                marked = [with_change(*pair, 2**video.bits - 1) for pair in zip((luma, blue), change, strict=True)]
                sink.write(frame, [*marked, red], intra=intra)

    @contextmanager
    def _open(self, output: Output) -> Iterator[Any]:
        verified: Any = _Verified(output, self)
        with open_outputs([verified], {"output": self.destination}, overwrite=self.overwrite) as (sink,):
            yield sink


@dataclass(frozen=True)
class _Verified:
    """An `Output` that appears only once its message has been read back from it."""

    output: Output
    job: Job

    def __getattr__(self, name: str) -> Any:
        return getattr(self.output, name)

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator[Any]:
        with self.output.open(path, cog) as sink:
            yield sink
        found, source = read_file(path, self.job.carriers, quick=True).message, self.output.header.files[0]
        if found is None:
            raise InputError(
                f"The mark could not be read back, since {source} is too dark, too noisy or already marked, "
                "or the compression is too strong: use another original, or a lower crf."
            )
        if found != self.job.message:
            raise InputError(f"{source} already holds another message under this key: mark the unmarked original.")


def read_file(path: Path, carriers: Carriers, quick: bool, progress: Progress = None) -> Reading:
    numbers = np.empty(0, int)
    if picture := Picture.open(path):
        _check_size(picture, MIN_SIDE_TO_READ)
        found = Detector(carriers).find([picture.on_grid()])
    else:
        with _open_video(path, MIN_SIDE_TO_READ) as video:
            found = Detector(carriers).find(map(_on_grid, video.counted(progress)))
        if found and not quick:
            # The clock is read from the start again, now that the geometry is known.
            with _open_video(path, MIN_SIDE_TO_READ) as video:
                lumas = (_on_grid(frame, 1)[0] for frame in video.counted(progress))
                numbers = order.original_numbers(order.clock_values(lumas, carriers, found), carriers)
    return Reading(found.message, found.false_alarm, Geometry.of(found.linear), numbers) if found else Reading()


@contextmanager
def _open_video(path: Path, min_side: int) -> Iterator["Video"]:
    from fieldwise.io.video import Video

    with Video(path) as video:
        _check_size(video, min_side)
        yield video


def _on_grid(frame: "Frame", planes: int = 2) -> Array:
    """In 8-bit levels. Pixels count as square once they are displayed, as they are in most copies."""
    rows, cols = frame.video.shape
    shape = grid_shape((rows, cols * frame.video.pixel_aspect))
    levels = np.array([resized(plane, shape) for plane in frame.planes()[:planes]])
    return np.asarray(levels / 2 ** (frame.video.bits - 8))


def _check_size(source: "Picture | Video", min_side: int) -> None:
    rows, cols = source.shape
    if rows * cols < min_side**2 or max(rows, cols) > MAX_ELONGATION * min(rows, cols):
        raise InputError(
            f"{source.path}, at {cols} x {rows}, is too small to carry a message: it needs as many pixels as "
            f"{min_side} x {min_side}, and one side at most {MAX_ELONGATION} times the other."
        )
