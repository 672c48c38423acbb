"""A copy of a video with the hands, the mouth and the answer drawn on it."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, ft2font, get_data_path
from PIL import Image, ImageDraw, ImageFont

from fieldwise.apps.signs import media
from fieldwise.apps.signs.landmarks import Landmarks
from fieldwise.apps.signs.tracks import PARENTS, is_seen, tracked
from fieldwise.apps.signs.transcript import Transcript, caption
from fieldwise.core.errors import InputError
from fieldwise.core.types import Array, PathLike
from fieldwise.io.video import Video
from fieldwise.io.writers.video import VideoOutput, VideoSink

BONES = [*enumerate(PARENTS, 1), (5, 9), (9, 13), (13, 17)]
# The outer and inner edges of the lips, in MediaPipe's face mesh.
LIPS = (
    [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61],
    [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95, 78],
)
HAND_COLOUR, LIP_COLOUR = "#00d0ff", "#ffd000"
# Latin, Cyrillic, Greek, Armenian, Georgian, Hebrew and Arabic.
BUNDLED_FONT = str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


@dataclass(frozen=True)
class Drawing:
    video: Video
    fonts: dict[str, str]
    """A file for each gloss."""

    @classmethod
    @contextmanager
    def of(cls, clip: Any, glosses: Sequence[str], font: PathLike | None) -> Iterator["Drawing"]:
        """It refuses before any work is done."""
        if not media.is_video(clip):
            raise InputError("Only a video can be drawn on: name one, or leave out draw (--draw).")
        with Video(clip) as video:
            yield cls(video, fonts_for(glosses, font))

    @property
    def output(self) -> VideoOutput:
        return VideoOutput("draw", self.video, endings=(".mp4", ".mkv"))

    def draw(self, sink: VideoSink, landmarks: Landmarks, transcript: Transcript, progress: media.Progress) -> None:
        hands = tracked(landmarks.hands) if is_seen(landmarks.hands).any() else landmarks.hands
        for frame in self.video.counted(progress):
            image = Image.fromarray(np.ascontiguousarray(np.moveaxis(frame.rgb(), 0, 2)))
            place = frame.time * (landmarks.rate or 1)
            _outline(image, _at(hands, place), BONES, HAND_COLOUR, 240)
            if landmarks.face is not None:
                _outline(image, _at(landmarks.face, place)[None], LIPS, LIP_COLOUR, 480)
            for sign in transcript.signs:
                if sign.start <= frame.time + 1e-3 < sign.end:
                    _label(image, caption(*sign.ranked[0]), self.fonts[sign.gloss])
            sink.write(frame, np.moveaxis(np.asarray(image), 2, 0))


def fonts_for(glosses: Sequence[str], given: PathLike | None) -> dict[str, str]:
    """For each gloss, the first font that has all its letters."""
    fonts: dict[str, str] = {}
    for file in _installed_fonts() if given is None else [str(given), BUNDLED_FONT]:
        letters = _letters(file)
        if given is not None and not letters:
            raise InputError(f"{given} cannot be read as a font: name a TrueType or OpenType file.")
        for gloss in glosses:
            if {ord(c) for c in caption(gloss, 0) if unicodedata.category(c) != "Cf"} <= letters:
                fonts.setdefault(gloss, file)
        if len(fonts) == len(glosses):
            return fonts
    missing = next(gloss for gloss in glosses if gloss not in fonts)
    raise InputError(f"No font here can draw the gloss {missing}: install Noto for its script, or give font (--font).")


def _installed_fonts() -> Iterator[str]:
    yield BUNDLED_FONT
    # A font of last resort claims every letter, and draws a box for each. Short names are the plain styles.
    files = (file for file in font_manager.findSystemFonts() if "lastresort" not in file.lower())
    yield from sorted(files, key=lambda file: (len(Path(file).name), file))


def _letters(file: str) -> set[int]:
    with suppress(OSError, RuntimeError):
        ImageFont.truetype(file, 17)  # Some fonts come only in fixed sizes.
        return set(ft2font.FT2Font(file).get_charmap())
    return set()


def _at(points: Array, place: float) -> Array:
    """Between two samples, or as in the first if the second has lost them."""
    before, after = points.take([int(place), int(place) + 1], axis=0, mode="clip")
    return np.asarray(before + place % 1 * np.nan_to_num(after - before))


def _outline(image: Image.Image, things: Array, lines: Sequence[Sequence[int]], colour: str, fineness: int) -> None:
    pen, width = ImageDraw.Draw(image), max(round(min(image.size) / fineness), 1)
    for points in things[is_seen(things)]:
        for line in lines:
            pen.line((points[list(line), :2] * image.size).ravel().tolist(), colour, width, "curve")


def _label(image: Image.Image, text: str, file: str) -> None:
    """At the top, where a signer's hands seldom are, and small enough to fit."""
    size = min(image.size) / 14
    size *= min(0.9 * image.width / ImageFont.truetype(file, max(size, 1)).getlength(text), 1)
    font, pen, margin = ImageFont.truetype(file, max(size, 1)), ImageDraw.Draw(image), size / 3
    left, top, right, bottom = font.getbbox(text)
    pen.rectangle((0, 0, right - left + 2 * margin, bottom - top + 2 * margin), "black")
    pen.text((margin - left, margin - top), text, "white", font)
