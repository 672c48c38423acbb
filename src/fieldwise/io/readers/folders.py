"""Which entries of a folder are scenes."""

import re
from pathlib import Path

from fieldwise.core.errors import InputError, ReadError
from fieldwise.io.readers.paths import is_local

ENDINGS = {
    *(".tif", ".tiff", ".cog", ".btf", ".svs", ".jp2", ".vrt", ".img", ".nc", ".nc4", ".ntf", ".h5"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".webp", ".ppm", ".pgm"),
}
# Folders with these endings are one scene each.
STORES = {".zarr", ".safe"}


def is_folder(name: str) -> bool:
    """Of scenes, and not itself one."""
    return is_local(name) and Path(name).is_dir() and not (Path(name).suffix.lower() in STORES or _is_product(name))


def _is_product(name: str) -> bool:
    from fieldwise.io.readers import products  # It loads numpy, which --help does without.

    try:
        return products.is_product(name)
    except ReadError:  # A broken download is a scene that fails, not one that is passed over.
        return bool(re.match(r"S[12][A-D]_.*\.zip", Path(name).name))


def is_scene(path: Path) -> bool:
    """By its ending, or by the ENVI header beside it. Hidden files, such as those that macOS leaves, are not."""
    ending = path.suffix.lower()
    if path.name.startswith(".") or path.is_dir() or ending == ".zip":
        return not path.name.startswith(".") and (ending in STORES or _is_product(str(path)))
    headers = path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr")
    raw = ending in ("", ".dat", ".bin", ".bil", ".bip", ".bsq", ".raw") and any(map(Path.is_file, headers))
    return ending in ENDINGS | STORES or raw


def scenes_in(folder: Path) -> list[Path]:
    from fieldwise.io.readers import products

    try:
        scenes = sorted(filter(is_scene, folder.iterdir()), key=_counting_order)
    except OSError as error:
        raise ReadError(f"Cannot list {folder} ({error.strerror}): give a folder of scenes.") from error
    if not scenes:
        raise InputError(f"{folder} holds no rasters: give the folder that the scenes lie in.")
    # A product that was unpacked beside its zip counts once.
    unpacked = {scene.name.removesuffix(".SAFE") for scene in scenes if scene.is_dir()}
    kept = [
        str(scene) for scene in scenes if scene.suffix != ".zip" or scene.stem.removesuffix(".SAFE") not in unpacked
    ]
    return list(map(Path, products.without_ancillary(kept)))


def _counting_order(path: Path) -> str:
    """So that frame2 comes before frame10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)
