"""A video with new pictures, and with the sound, subtitles, chapters, timing and rotation of its source."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from fieldwise import __version__
from fieldwise.core.errors import InputError, needs_extra
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.io.video import Frame, Orientation, Video, open_container, planes_of
from fieldwise.io.writers.provenance import SOFTWARE

with needs_extra("video"):
    import av

Codec: TypeAlias = Literal["h264", "h265"]
ENCODERS = {"h264": "libx264", "h265": "libx265"}
CONTAINERS = {".mp4": "mp4", ".mkv": "matroska", ".y4m": "yuv4mpegpipe"}
# Tags that describe how the source was stored, and would be untrue of its copy.
STALE_TAGS = ("encod", "major_brand", "minor_version", "compatible_brands", "duration", "bps", "number_of_", "_stat")
# A copy is made to be passed on, so it does not say where it was filmed, as com.apple.quicktime.location.ISO6709 does.
PLACE_TAG = re.compile(r"location|gps|xyz|latitude|longitude", re.I)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoOutput:
    """An `Output` whose sink is a `VideoSink`. A .y4m file holds the pictures exactly, upright, and nothing else."""

    name: str
    source: Video
    codec: Codec = "h264"
    crf: float = 18
    endings: tuple[str, ...] = tuple(CONTAINERS)

    @property
    def header(self) -> Header:
        return Header(files=(str(self.source.path),))

    def check(self, path: Path) -> None:
        if self.codec not in ENCODERS:
            raise InputError(f"There is no codec {self.codec!r}: use 'h264' or 'h265'.")
        if not 0 <= self.crf <= 51:
            raise InputError(f"A constant rate factor of {self.crf} is out of range: give crf from 0 to 51.")

    def is_ours(self, path: Path) -> bool:
        with suppress(av.FFmpegError), open_container(path) as file:
            return any(file.metadata.get(tag, "").startswith(SOFTWARE) for tag in ("encoder", "SOFTWARE"))
        return False

    @contextmanager
    def open(self, path: Path, cog: bool) -> Iterator["VideoSink"]:
        options = {".mp4": {"movflags": "faststart"}, ".y4m": {"strict": "-1"}}.get(path.suffix, {})
        with (
            self._refusing(path),
            open_container(self.source.path) as original,
            av.open(f"file:{path}", "w", CONTAINERS[path.suffix], container_options=options) as container,
        ):
            sink = VideoSink(self, original, container)
            yield sink
            sink.finish()

    @contextmanager
    def _refusing(self, path: Path) -> Iterator[None]:
        """Some streams are turned down only when the header or a packet is written."""
        try:
            yield
        except av.FFmpegError as error:
            if isinstance(error, OSError | MemoryError):
                raise
            remedy = _remedy(path.suffix == ".mkv")
            raise InputError(f"This format cannot hold {self.source.path} ({error.strerror}): {remedy}.") from None


class VideoSink:
    def __init__(self, output: VideoOutput, original: Any, container: Any) -> None:
        self._video, self._container = output.source, container
        self._raw = container.format.name == CONTAINERS[".y4m"]
        self._orientation = Orientation() if self._raw else self._video.orientation
        self._stream = self._add_pictures(output)
        self._written = 0
        others = [s for s in original.streams if s.index != self._video.stream.index]
        self._copies = {s.index: copy for s in others if (copy := self._add_copy(s))}
        if left_out := sorted({s.type for s in others if s.index not in self._copies}):
            log.warning(f"The output's format has no place for a further stream of {' or '.join(left_out)}.")
        signature = f"{SOFTWARE} {__version__}"
        container.metadata.update(_tags(original), encoding_tool=signature, SOFTWARE=signature)
        container.set_chapters(original.chapters())
        # The source is read a second time for these, so that its frames can be worked on at any distance ahead.
        packets = original.demux([original.streams[index] for index in self._copies]) if self._copies else ()
        self._packets = (packet for packet in packets if packet.size)
        self._waiting = next(self._packets, None)

    def write(self, frame: Frame, picture: Array | Sequence[Array], *, intra: bool = False) -> None:
        """Put a picture, of the form of `frame.rgb()` or `frame.planes()`, in the place of a frame of the source."""
        if isinstance(picture, np.ndarray):
            stored = av.VideoFrame(*self._video.stored_size, "rgb24")
            self._video.orientation.upright(np.moveaxis(stored.to_ndarray(), 2, 0))[:] = picture
            picture = [self._video.orientation.upright(plane) for plane in planes_of(self._video.to_yuv(stored))]
        new = av.VideoFrame(self._stream.width, self._stream.height, self._stream.pix_fmt)
        for target, plane in zip(planes_of(new), picture, strict=True):
            self._orientation.upright(target)[:] = plane
        new.pts, new.time_base = self._written if self._raw else frame.pts, self._stream.codec_context.time_base
        if not self._raw:
            new.duration = frame.decoded.duration
        if intra:
            new.pict_type = av.video.frame.PictureType.I
        self._written += 1
        self._mux(self._stream.encode(new))

    def finish(self) -> None:
        self._mux(self._stream.encode())
        self._copy_until(np.inf)

    def _mux(self, packets: Sequence[Any]) -> None:
        for packet in packets:
            self._copy_until((packet.dts or 0) * packet.time_base)
            self._container.mux(packet)

    def _copy_until(self, time: Fraction | float) -> None:
        while (packet := self._waiting) is not None and (packet.dts or 0) * packet.time_base <= time:
            self._waiting, copy = next(self._packets, None), self._copies[packet.stream.index]
            if copy.codec_context is None:
                packet = _as_subrip(packet)
            if packet.size:
                packet.stream = copy
                self._container.mux(packet)

    def _add_pictures(self, output: VideoOutput) -> Any:
        video, source = self._video, self._video.stream
        options = {"crf": str(output.crf), "preset": "veryfast", "x265-params": "log-level=none"}
        encoder, time_base = ("rawvideo", 1 / video.rate) if self._raw else (ENCODERS[output.codec], video.time_base)
        stream = self._container.add_stream(encoder, video.rate, options, time_base=time_base)
        stream.width, stream.height = video.shape[::-1] if self._raw else video.stored_size
        stream.pix_fmt, stream.thread_type = video.pixel_format, "AUTO"
        stream.colorspace, stream.color_range = video.colorspace, video.color_range
        stream.color_primaries, stream.color_trc = source.color_primaries, source.color_trc
        if aspect := source.sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = video.pixel_aspect if self._raw else aspect
        if self._orientation != Orientation():
            stream.set_display_matrix(self._orientation.matrix)
        if encoder == "libx265" and self._container.format.name == "mp4":
            stream.codec_tag = "hvc1"  # Apple's players open no other.
        stream.metadata.update(_tags(source))
        stream.disposition = source.disposition
        return stream

    def _add_copy(self, stream: Any) -> Any:
        """None for what may be left out: cover pictures, cameras' data, and fonts outside Matroska."""
        matroska = self._container.format.name == "matroska"
        if stream.type == "attachment" and matroska:
            return self._container.add_stream_from_template(stream)
        if self._raw or stream.type not in ("audio", "subtitle") or stream.codec_context is None:
            return None
        if matroska and stream.codec_context.name == "mov_text":
            copy = self._container.add_mux_stream("subrip", time_base=stream.time_base)
        else:
            try:
                copy = self._container.add_stream_from_template(stream)
            except ValueError:
                raise InputError(
                    f"This format cannot hold the {stream.codec_context.name} {stream.type} of {self._video.path}: "
                    f"{_remedy(matroska)}."
                ) from None
        copy.metadata.update(_tags(stream))
        copy.disposition = stream.disposition
        return copy


def _remedy(matroska: bool) -> str:
    return "convert the source to usual codecs first" if matroska else "write .mkv instead"


def _tags(holder: Any) -> dict[str, str]:
    tags = holder.metadata.items()
    return {name: text for name, text in tags if not (name.lower().startswith(STALE_TAGS) or PLACE_TAG.search(name))}


def _as_subrip(packet: Any) -> Any:
    """MP4's timed text, which Matroska does not take, is a length, the text, and styles."""
    data = bytes(packet)
    text = av.Packet(data[2 : 2 + int.from_bytes(data[:2])])
    text.pts, text.dts, text.duration, text.time_base = packet.pts, packet.dts, packet.duration, packet.time_base
    return text
