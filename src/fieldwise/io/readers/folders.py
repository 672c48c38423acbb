"""Which entries of a folder are scenes."""

import re
from pathlib import Path

from fieldwise.core.errors import InputError, ReadError

ENDINGS = {".tif", ".tiff", ".cog", ".jp2", ".png", ".jpg", ".jpeg", ".vrt", ".img", ".nc", ".nc4", ".ntf", ".h5"}
# Folders with these endings are one scene each.
STORES = {".zarr", ".safe"}


def is_folder(name: str) -> bool:
    return Path(name).is_dir() and Path(name).suffix.lower() not in STORES


def is_scene(path: Path) -> bool:
    """By its ending, or by the ENVI header beside it. Hidden files, such as those that macOS leaves, are not."""
    ending = path.suffix.lower()
    if path.name.startswith(".") or path.is_dir():
        return not path.name.startswith(".") and ending in STORES
    headers = path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr")
    raw = ending in ("", ".dat", ".bin", ".bil", ".bip", ".bsq", ".raw") and any(map(Path.is_file, headers))
    return ending in ENDINGS | STORES or raw


def scenes_in(folder: Path) -> list[Path]:
    try:
        scenes = sorted(filter(is_scene, folder.iterdir()), key=_counting_order)
    except OSError as error:
        raise ReadError(f"Cannot list {folder} ({error.strerror}): give a folder of scenes.") from error
    if not scenes:
        raise InputError(f"{folder} holds no rasters: give the folder that the scenes lie in.")
    return scenes


def _counting_order(path: Path) -> str:
    """So that frame2 comes before frame10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)
