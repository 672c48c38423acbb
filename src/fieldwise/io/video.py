"""A video file, read a frame at a time and upright. `writers/video.py` writes one like it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from fieldwise.core.errors import InputError, InputNotFoundError, ReadError, needs_extra
from fieldwise.core.names import is_remote
from fieldwise.core.types import Array, PathLike
from fieldwise.io.video_formats import FORMATS

with needs_extra("video"):
    import av

MAX_PIXELS = 8192 * 4352
# A file's streams may end this many seconds before the length that it declares.
LENGTH_TOLERANCE = 0.5
LIMITED_RANGE, BT601 = 1, 6
# Before version 19, PyAV refuses by default a file whose tags are not UTF-8.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


@contextmanager
def open_container(path: Path) -> Iterator[Any]:
    """FFmpeg is given the open file and no name, so it finds no protocol or pattern in one."""
    limits = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    with (
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as file,
        av.open(file, container_options=limits, **LENIENT_TAGS) as container,
    ):
        yield container


@dataclass(frozen=True)
class Orientation:
    """How stored pixels are turned for display."""

    matrix: tuple[int, ...] = (65536, 0, 0, 0, 65536, 0, 0, 0, 2**30)
    """The display matrix of ISO/IEC 14496-12."""

    @property
    def transposes(self) -> bool:
        return abs(self.matrix[1]) > abs(self.matrix[0])

    def upright(self, stored: Array) -> Array:
        """A view, turned in its last two axes."""
        return self._flip(stored.swapaxes(-1, -2) if self.transposes else stored)

    def _flip(self, array: Array) -> Array:
        across, down = (self.matrix[3], self.matrix[1]) if self.transposes else (self.matrix[0], self.matrix[4])
        return array[..., :: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


def planes_of(picture: Any) -> list[Array]:
    """Views of the planes of one of PyAV's frames."""
    dtype = np.dtype("<u2" if picture.format.components[0].bits > 8 else "u1")
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width] for p in picture.planes]


@dataclass(frozen=True)
class Frame:
    video: "Video"
    index: int
    pts: int
    """Its presentation time, in units of the video's `time_base`."""
    decoded: Any

    @property
    def time(self) -> float:
        """Seconds since the first frame."""
        return float((self.pts - self.video.start) * self.video.time_base)

    @property
    def is_intra(self) -> bool:
        """Whether it was stored as an I-frame."""
        return bool(self.decoded.pict_type == av.video.frame.PictureType.I)

    def rgb(self, shape: tuple[int, int] | None = None) -> Array:
        """uint8 (band, row, col), upright and resized to any `shape` given: a view of interleaved pixels."""
        rows, cols = shape or self.video.shape
        size = (rows, cols) if self.video.orientation.transposes else (cols, rows)
        picture = self.decoded.reformat(*size, "rgb24", threads=1)
        return self.video.orientation.upright(np.moveaxis(picture.to_ndarray(), 2, 0))

    def planes(self) -> Sequence[Array]:
        """Y, Cb and Cr, upright, of the video's `bits`. They are the decoder's own, and are not to be changed."""
        return [self.video.orientation.upright(plane) for plane in planes_of(self.video.to_yuv(self.decoded))]


class Video:
    """A context manager, and an iterable of `Frame` that runs once. Damage raises `ReadError` where it is met."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not self.path.exists():
            if is_remote(path):
                raise InputError(f"A video must be a local file: download {path} first.")
            raise InputNotFoundError.at(path)
        with ExitStack() as stack:
            try:
                self.container = stack.enter_context(open_container(self.path))
            except (av.FFmpegError, OSError) as error:
                raise ReadError(
                    f"{path} cannot be opened as a video ({error.strerror}): check that it is one, and is whole."
                ) from None
            self.stream = self._main_stream()
            self.rate: Fraction = self.stream.guessed_rate or self.stream.average_rate or Fraction(25)
            self.time_base: Fraction = self.stream.time_base
            self._decoded = self._decode()
            self._first = next(self._decoded)
            self._describe(self._first)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Frame]:
        step = max(round(1 / (self.rate * self.time_base)), 1)
        pts = self.start - step
        for index, picture in enumerate(chain([self._first], self._decoded)):
            # Raw streams have no times, and joined ones may go back.
            pts = picture.pts if picture.pts is not None and picture.pts > pts else pts + step
            yield Frame(self, index, pts, picture)

    def counted(self, progress: Callable[[int, int], None] | None) -> Iterator[Frame]:
        """The frames. `progress` is told how many are done, of how many."""
        for frame in self:
            yield frame
            if progress:
                progress(frame.index + 1, max(self.count, frame.index + 1))

    def to_yuv(self, picture: Any) -> Any:
        """One of PyAV's frames, in the size, pixel format and colours in which this video is worked on."""
        colours = {"dst_colorspace": self.colorspace, "dst_color_range": self.color_range}
        converts = picture.format.is_rgb or picture.format.has_palette
        return picture.reformat(*self.stored_size, self.pixel_format, threads=1, **(colours if converts else {}))

    def _main_stream(self) -> Any:
        moving = [s for s in self.container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not moving or moving[0].codec_context is None:
            raise InputError(f"{self.path} holds no moving picture that can be decoded: name a video.")
        stream = moving[0]
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{self.path} has frames of {stream.width} x {stream.height}: scale it to 8K or less.")
        return stream

    def _describe(self, first: Any) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        self.orientation = Orientation(tuple(np.frombuffer(matrix, np.int32).tolist())) if matrix else Orientation()
        self.stored_size = width, height = first.width, first.height
        self.shape = (width, height) if self.orientation.transposes else (height, width)
        """Rows and columns, upright."""
        aspect = self.stream.sample_aspect_ratio or Fraction(1)
        self.pixel_aspect: Fraction = 1 / aspect if self.orientation.transposes else aspect
        """The width of an upright pixel over its height."""
        self.start: int = first.pts or 0
        self.count: int = self.stream.frames or math.ceil((self.container.duration or 0) / av.time_base * self.rate)
        """About how many frames there are, or 0 if the file does not say."""
        layout = first.format
        is_yuv = not (layout.is_rgb or layout.has_palette)
        self.bits = 10 if layout.components[0].bits > 8 else 8
        # Encoders cannot halve the chroma of an odd size.
        chroma = "444" if width % 2 or height % 2 else next((c for c in ("422", "444") if c in layout.name), "420")
        self.pixel_format = f"yuv{chroma}p{'10le' if self.bits > 8 else ''}"
        if layout.name == f"yuvj{chroma}p":
            self.pixel_format = layout.name
        self.colorspace: int = first.colorspace if is_yuv else BT601
        self.color_range: int = first.color_range if is_yuv else LIMITED_RANGE

    def _decode(self) -> Iterator[Any]:
        # Decoders would otherwise conceal damage in silence.
        self.stream.codec_context.options = {"err_detect": "explode"}
        self.stream.codec_context.thread_type = "AUTO"
        frames, end, position = 0, 0.0, 0
        try:
            for packet in self.container.demux():
                if (stamp := packet.pts or packet.dts) is not None:
                    end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                position = max(position, (packet.pos or 0) + packet.size)
                if packet.is_corrupt:
                    raise self._damaged(frames)
                if packet.stream is self.stream:
                    for picture in packet.decode():
                        if picture.is_corrupt:
                            raise self._damaged(frames)
                        frames += 1
                        yield picture
        except av.FFmpegError:
            raise self._damaged(frames) from None
        if not frames or self._is_cut_short(end, position):
            raise self._damaged(frames)

    def _is_cut_short(self, end: float, position: int) -> bool:
        """Given the time and the byte at which its packets ended. The length of other formats is only an estimate."""
        family, length = self.container.format.name.partition(",")[0], (self.container.duration or 0) / av.time_base
        if family == "yuv4mpegpipe":
            return position < self.path.stat().st_size
        return family in ("mov", "matroska") and end < length - LENGTH_TOLERANCE - float(1 / self.rate)

    def _damaged(self, frames: int) -> ReadError:
        return ReadError(f"{self.path} is damaged or cut short after {frames} frames: copy or export it again.")
