"""Landmarks from whatever stands for a clip: a video, a photograph, a file of landmarks or an array."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from fieldwise.apps.signs import landmarks
from fieldwise.apps.signs.detection import Detector, solutions
from fieldwise.apps.signs.landmarks import Landmarks, frame_step, refuse_too_long
from fieldwise.core.errors import InputError, InputNotFoundError, ReadError
from fieldwise.core.names import is_remote
from fieldwise.core.quiet import ignoring
from fieldwise.core.types import Array, PathLike

Progress: TypeAlias = Callable[[int, int], None] | None
PHOTOGRAPHS: tuple[str, ...] = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif")
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
# Larger pictures are reduced to this, since MediaPipe samples them without smoothing.
MAX_SIDE = 960


def landmarks_of(clip: Any, *, face: bool, progress: Progress = None) -> Landmarks:
    """A face is sought only if it is wanted."""
    if isinstance(clip, Landmarks):
        return clip
    if not is_path(clip):
        return Landmarks(clip)
    if (path := local_file(clip)).suffix.lower() in landmarks.ENDINGS:
        return Landmarks.read(path)
    solutions()
    return _in_photograph(path, face) if path.suffix.lower() in PHOTOGRAPHS else _in_video(path, face, progress)


def local_file(name: PathLike) -> Path:
    if (path := Path(name)).is_file():
        return path
    if path.is_dir():
        raise InputError(f"{name} is a folder, and clips are taken one at a time: name a file in it.")
    if path.exists() or is_remote(name):
        raise InputError(f"{name} is not a local file: name a video, a photograph or landmarks on disk.")
    raise InputNotFoundError.at(name)


def is_path(clip: Any) -> bool:
    return isinstance(clip, str | os.PathLike)


def is_video(clip: Any) -> bool:
    """Any file is tried as one, unless its ending says otherwise."""
    return is_path(clip) and Path(clip).suffix.lower() not in (*PHOTOGRAPHS, *landmarks.ENDINGS)


def _in_video(path: Path, face: bool, progress: Progress) -> Landmarks:
    from fieldwise.io.video import Video

    hands: list[Array] = []
    faces: list[Array] = []
    with Video(path) as video, Detector(still=False) as detector:
        refuse_too_long(float(video.count / (video.stream.average_rate or video.rate)))
        rate = max(float(video.rate / frame_step(float(video.rate))), 1)
        size = np.array([video.shape[0], float(video.shape[1] * video.pixel_aspect)])
        rows, cols = np.ceil(size * min(MAX_SIDE / size.max(), 1)).astype(int).tolist()
        for frame in video.counted(progress):
            refuse_too_long(frame.time)
            # By the clock, since a phone's frames come unevenly. One stands for any that were dropped before it.
            if (due := int(frame.time * rate + 0.25) + 1 - len(hands)) > 0:
                picture = np.ascontiguousarray(np.moveaxis(frame.rgb((rows, cols)), 0, 2))
                hands += [detector.hands(picture)] * due
                faces += [detector.face(picture)] * due if face else []
    return Landmarks(np.array(hands), np.array(faces) if face else None, cols / rows, rate, (str(path.absolute()),))


def _in_photograph(path: Path, face: bool) -> Landmarks:
    picture = _upright(path)
    with Detector(still=True) as detector:
        found = detector.hands(picture)[None], detector.face(picture)[None] if face else None
    return Landmarks(*found, picture.shape[1] / picture.shape[0], 1, (str(path.absolute()),))


def _upright(path: Path) -> Array:
    try:
        with ignoring(), Image.open(path, formats=FORMATS) as stored:
            stored.draft(None, (MAX_SIDE, MAX_SIDE))
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            # A hand that was cut out is seen on white, as a viewer shows it.
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
            image.thumbnail((MAX_SIDE, MAX_SIDE))
            return np.asarray(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ReadError(f"{path} cannot be read as a photograph: export it as JPEG or PNG.") from None
