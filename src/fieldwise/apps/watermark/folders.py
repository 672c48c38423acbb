"""The pictures and videos of a folder, as a batch.

It is not the rasters' batch, which would pass over videos, and skip as finished a copy that holds another message.
"""

from collections.abc import Sequence
from pathlib import Path

from fieldwise.apps.watermark.pictures import SETTINGS
from fieldwise.core.errors import InputError, ReadError
from fieldwise.engine.batch import NAME
from fieldwise.io import video_formats

PICTURES, VIDEOS = (*SETTINGS, ".tif", ".tiff", ".bmp"), (*video_formats.ENDINGS, ".gif")
WRITTEN = (*SETTINGS, ".mp4", ".mkv", ".y4m")


def media_in(folder: Path) -> list[Path]:
    try:
        shown = sorted(file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir())
    except OSError as error:
        raise ReadError(f"Cannot list {folder} ({error.strerror}): give a folder of pictures or videos.") from None
    if not (files := [file for file in shown if file.suffix.lower() in (*PICTURES, *VIDEOS)]):
        raise InputError(f"{folder} holds no pictures or videos: give the folder that they lie in.")
    return files


def copies_in(folder: Path, files: Sequence[Path]) -> dict[Path, Path]:
    """Each keeps its name, and gains an ending if its own format is not written."""
    if folder.suffix.lower() in WRITTEN or NAME in str(folder) or folder.resolve() == files[0].parent.resolve():
        raise InputError(f"A folder gives a marked copy of each file: in place of {folder}, name another folder.")

    def added(ending: str) -> str:
        return "" if ending in WRITTEN else ".png" if ending in PICTURES else ".mp4"

    copies = {file: folder / (file.name + added(file.suffix.lower())) for file in files}
    names = {file.name.casefold() for file in files}
    for file, copy in copies.items():
        if copy.name != file.name and copy.name.casefold() in names:
            raise InputError(f"The copies of {file.name} and {copy.name} would have one name: rename one.")
    return copies
