"""CPU time and peak memory of marking and reading 1080p with sound, beside a plain re-encoding.

Usage: watermark_speed.py SECONDS CLIP...

The clips are enlarged and repeated to fill that time. Each job runs in a process of its own, from start-up.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from measuring import usage
from results import record

WIDTH, HEIGHT, RATE, SAMPLES = 1920, 1080, 25, 48000

# The same decoder, encoder and settings as `embed`.
PLAIN = """
import av, sys
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as out:
    source.streams.video[0].thread_type = "AUTO"
    video = out.add_stream("libx264", 25, {"crf": "17", "preset": "veryfast"}, width=1920, height=1080)
    video.thread_type, sound = "AUTO", out.add_stream_from_template(source.streams.audio[0])
    for packet in source.demux():
        if packet.stream.type == "video":
            for frame in packet.decode():
                frame.pict_type = 0
                out.mux(video.encode(frame))
        elif packet.size:
            packet.stream = sound
            out.mux(packet)
    out.mux(video.encode())
"""


def make(path: Path, seconds: int, clips: list[str]) -> None:
    def frames():
        for clip in cycle(clips):
            with av.open(clip) as file:
                yield from file.decode(video=0)

    with av.open(path, "w") as out:
        video = out.add_stream("libx264", RATE, {"crf": "20", "preset": "superfast"}, width=WIDTH, height=HEIGHT)
        sound, tone = out.add_stream("aac", SAMPLES, layout="mono"), np.sin(np.arange(SAMPLES // RATE) * np.pi / 48)
        for index, small in enumerate(islice(frames(), RATE * seconds)):
            frame = small.reformat(WIDTH, HEIGHT, "yuv420p")
            frame.pts, frame.time_base, frame.pict_type = index, 1 / video.codec_context.framerate, 0
            wave = av.AudioFrame.from_ndarray(np.float32([tone / 2]), "fltp", "mono")
            wave.sample_rate, wave.pts = SAMPLES, index * len(tone)
            out.mux(video.encode(frame) + sound.encode(wave))
        out.mux(video.encode() + sound.encode())


def measure(name: str, *arguments: object) -> tuple:
    used = usage([sys.executable, *arguments])
    return name, f"{used.cpu_seconds:.1f}", f"{used.peak_mib:.0f}"


def rows(seconds: int, clips: list[str]) -> Iterator[tuple]:
    os.environ["FIELDWISE_WATERMARK_KEY"] = "a benchmark's key"
    verb = ("-m", "fieldwise", "watermark")
    with tempfile.TemporaryDirectory() as folder:
        source, plain, marked, warm = (Path(folder, f"{name}.mp4") for name in ("source", "plain", "marked", "warm"))
        make(source, seconds, clips)
        subprocess.run([sys.executable, *verb, "embed", clips[0], warm, "--message", "compile", "-q"], check=True)
        yield measure("Plain re-encoding", "-c", PLAIN, source, plain)
        yield measure("`embed`", *verb, "embed", source, marked, "--message", "Ada 2027", "-q")
        yield measure("`read`", *verb, "read", marked)
        yield measure("`read --quick`", *verb, "read", marked, "--quick")


if __name__ == "__main__":
    record("watermark-speed", ("Job", "CPU seconds", "Peak MiB"), rows(int(sys.argv[1]), sys.argv[2:]))
