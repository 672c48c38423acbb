"""Small drawn videos, and what FFmpeg finds in one."""

from fractions import Fraction

import av
import numpy as np
from scipy import ndimage

SUBTITLE = "Привет".encode()


def drawn(count=12, shape=(48, 64), seed=0):
    """Drifting coloured clouds, as uint8 (frame, row, col, band)."""
    rng = np.random.default_rng(seed)
    size = (shape[0], shape[1] + count)
    grey = sum(scale * ndimage.gaussian_filter(rng.normal(size=size), scale) for scale in (1, 3, 9))
    tint = ndimage.gaussian_filter(rng.normal(size=(*size, 3)), (12, 12, 0))
    scene = np.clip(128 + 10 * grey[..., None] / grey.std() + 10 * tint / tint.std(), 0, 255).astype(np.uint8)
    return np.stack([scene[:, k : k + shape[1]] for k in range(count)])


def film(
    path, pictures, *, crf=16, times=None, sound=False, subtitles=False, turn=None, pixels="yuv420p", tags=(), **options
):
    """`times` are in milliseconds, and `turn` is (degrees, mirrored)."""
    with av.open(f"file:{path}", "w", container_options=options) as out:
        out.metadata.update(tags)
        codec, base = ("rawvideo", Fraction(1, 25)) if path.suffix == ".y4m" else ("libx264", Fraction(1, 1000))
        stream = out.add_stream(codec, 25, {"crf": str(crf), "preset": "veryfast"}, time_base=base)
        stream.height, stream.width, stream.pix_fmt, stream.thread_count = *pictures[0].shape[:2], pixels, 1
        if turn:
            stream.set_display_rotation(*turn)
        packets = []
        if sound:
            audio = out.add_stream("aac", 8000, layout="mono")
            audio.metadata["language"] = "fra"
            tone = np.sin(np.arange(320 * len(pictures), dtype=np.float32))[None] / 2
            wave = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            wave.sample_rate, wave.pts = 8000, 0
            packets += audio.encode(wave) + audio.encode()
        if subtitles:
            timed = path.suffix == ".mp4"
            cue = av.Packet(len(SUBTITLE).to_bytes(2) + SUBTITLE if timed else SUBTITLE)
            cue.stream = out.add_mux_stream("mov_text" if timed else "subrip", time_base=Fraction(1, 1000))
            cue.pts, cue.dts, cue.duration, cue.time_base = 100, 100, 200, Fraction(1, 1000)
            packets.append(cue)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = times[index] if times else round(index / 25 / base), base
            packets += stream.encode(frame)
        out.mux(packets + stream.encode())
    return path


def decoded(path):
    """As stored, in the form that `film` takes."""
    with av.open(f"file:{path}") as file:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def packets(path, kind):
    """The time in milliseconds, and the bytes, of each."""
    with av.open(f"file:{path}") as file:
        return sorted((round(1000 * p.pts * p.time_base), bytes(p)) for p in file.demux(**{kind: 0}) if p.size)
