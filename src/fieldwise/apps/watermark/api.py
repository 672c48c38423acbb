"""The two public functions."""

import logging
import re
import unicodedata
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fieldwise.apps.watermark.files import Job, Progress, read_file
from fieldwise.apps.watermark.format import MESSAGE_BYTES, Carriers, carriers_of
from fieldwise.apps.watermark.pictures import Picture
from fieldwise.apps.watermark.result import Reading
from fieldwise.core.errors import InputError, InputNotFoundError
from fieldwise.core.names import is_remote
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import PathLike
from fieldwise.io.writers.protocol import Overwrite

# The copy that this program marked last, as `_identity` gives it.
_last_marked: deque[tuple[object, ...] | None] = deque(maxlen=1)


def embed(
    source: PathLike,
    destination: PathLike,
    message: bytes | str,
    key: bytes | str,
    *,
    codec: Literal["h264", "h265"] = "h264",
    crf: float = 17,
    overwrite: Overwrite | None = None,
    progress: Progress = None,
) -> None:
    """Write a copy of a video or a picture with an invisible message in it.

    The mark costs no more than a PSNR of 42 dB. A video is streamed, and keeps its sound, subtitles, timing and
    rotation. The copy appears only once the message has been read back from it.

    Parameters
    ----------
    source : path
        A video, which needs the extra `video`, or a PNG, JPEG, WebP, TIFF or BMP picture.
    destination : path
        .mp4, .mkv or .y4m for a video; .png, .jpg or .webp for a picture.
    message : bytes or str
        8 bytes, 16 hexadecimal digits, or text of up to 8 bytes in UTF-8.
    key : bytes or str
        The secret without which the mark can be neither read nor written.
    codec : {"h264", "h265"}
        For .mp4 and .mkv.
    crf : float
        The codec's constant rate factor. Lower is finer and larger.
    overwrite : bool or "ours", optional
        True replaces the destination, and "ours" only a picture, .mp4 or .mkv that fieldwise wrote. By default all
        files are kept but the copy that this program's previous call wrote, if unchanged, and that is logged.
    progress : callable, optional
        Is told how many frames are done, of how many.

    References
    ----------
    Favorskaya and Jain, eds., Computer Vision in Advanced Control Systems-5 (2020), chapter 5, for the joint map.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.radial_gradient("L").save(f"{folder}/plain.png")
    ...     embed(f"{folder}/plain.png", f"{folder}/marked.png", "Ada 2027", "a long secret")
    ...     read(f"{folder}/marked.png", "a long secret").message
    b'Ada 2027'
    """
    again = overwrite is None and _identity(destination) in [*filter(None, _last_marked.copy())]
    path = _local_file(source)
    job = Job(_carriers(key), _message(message), destination, "ours" if again else overwrite or False)
    with serial_blas():
        if picture := Picture.open(path):
            job.mark_picture(picture)
        else:
            job.mark_video(path, progress, codec=codec, crf=crf)
    _last_marked.append(_identity(destination))
    if again:
        logging.getLogger("fieldwise").warning("%s replaces the copy that was just marked there.", destination)


def read(path: PathLike, key: bytes | str, *, quick: bool = False, progress: Progress = None) -> Reading:
    """Find the message in a copy, without the original, and tell what was done to the copy.

    Parameters
    ----------
    path : path
        A video or a picture.
    key : bytes or str
        The key with which it was marked.
    quick : bool
        Stop as soon as the message verifies, and number no frames.
    progress : callable, optional
        Is told how many frames are done, of how many. It starts again when the message has been found.

    Returns
    -------
    Reading
        Its `message` is None unless a keyed 32-bit tag verifies.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image, ImageOps
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.radial_gradient("L").save(f"{folder}/plain.png")
    ...     embed(f"{folder}/plain.png", f"{folder}/marked.png", "Ada", "a long secret")
    ...     ImageOps.mirror(Image.open(f"{folder}/marked.png")).save(f"{folder}/copy.png")
    ...     found = read(f"{folder}/copy.png", "a long secret")
    >>> found.text, found.geometry.mirrored
    ('Ada', True)
    """
    with serial_blas():
        return read_file(_local_file(path), _carriers(key), quick, progress)


def _identity(path: PathLike) -> tuple[object, ...] | None:
    """It changes when the file is moved, edited or replaced."""
    with suppress(OSError):
        status = Path(path).stat()
        return Path(path).resolve(), status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _local_file(name: PathLike) -> Path:
    if (path := Path(name)).is_file():
        return path
    if path.exists() or is_remote(name):
        raise InputError(f"{name} is not a local file: name a video or a picture on disk.")
    raise InputNotFoundError.at(name)


def _carriers(key: bytes | str) -> Carriers:
    if isinstance(key, str):
        # Keyboards differ in how they compose accents, and a shell's echo may add a space that nobody sees.
        key = unicodedata.normalize("NFC", key.strip()).encode(errors="surrogateescape")
    if not isinstance(key, bytes) or not key:
        raise InputError("The key is missing or empty: give a secret of text or bytes.")
    return carriers_of(key)


def _message(message: bytes | str) -> bytes:
    if isinstance(message, str) and message:
        if re.fullmatch("[0-9a-fA-F]{16}", message):
            return bytes.fromhex(message)
        message = message.encode(errors="surrogateescape").ljust(MESSAGE_BYTES, b"\0")
    if not isinstance(message, bytes | bytearray) or len(message) != MESSAGE_BYTES:
        raise InputError("The message does not fit: give 8 bytes, 16 hexadecimal digits, or text of 1 to 8 bytes.")
    return bytes(message)
