"""The settings under which GDAL is used, and what rasterio leaves out of it."""

import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
import rasterio.shutil
from rasterio.errors import NotGeoreferencedWarning

from fieldwise.core.errors import InputError
from fieldwise.core.quiet import ignoring

# GDAL's block cache holds a row of tiles of a wide scene that is stored in strips. Its default is 5% of all memory.
CACHE_BYTES = 192 * 2**20
# Left to themselves, libjpeg and GDAL's short cuts for PNG and raw files make up the lost part of a truncated file.
READ_OPTIONS = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False, "GDAL_ONE_BIG_READ": False}


def open_dataset(path: str | Path, mode: str = "r", **profile: Any) -> Any:
    """`rasterio.open`, without its warning about plain pictures."""
    with ignoring(NotGeoreferencedWarning):
        try:
            return rasterio.open(path, mode, **profile)
        except UnicodeEncodeError:
            raise InputError(f"The name {str(path)!a} is not UTF-8, which GDAL needs: choose another.") from None


@contextmanager
def vector_path(path: Path) -> Iterator[Path]:
    """A name by which pyogrio reaches this local file. It would take a `!` for the end of an archive's name."""
    from pyogrio.util import vsi_path

    def is_plain(name: Path) -> bool:
        return str(vsi_path(str(name))).removeprefix("/vsizip/") == str(name)

    if is_plain(path := path.absolute()):
        yield path
        return
    with tempfile.TemporaryDirectory() as name:
        if is_plain(linked := Path(name, "folder", path.name)):
            linked.parent.symlink_to(path.parent)
        else:
            linked = Path(name, f"file{path.suffix}")
            for part in path.parent.glob(f"{glob.escape(path.stem)}.*"):
                Path(name, f"file{part.name.removeprefix(path.stem)}").symlink_to(part)
        yield linked


def gdal_reason(error: BaseException) -> str:
    """The first thing that went wrong, on one line."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


def category_names(dataset: Any) -> list[str]:
    """By class number. rasterio does not expose them, but a virtual copy spells them out, whatever the format."""
    with rasterio.MemoryFile(ext=".vrt") as virtual:
        rasterio.shutil.copy(dataset, virtual.name, driver="VRT")
        listed = re.search("<CategoryNames>.*?</CategoryNames>", virtual.read().decode(errors="replace"), re.DOTALL)
    return [category.text or "" for category in ElementTree.fromstring(listed[0])] if listed else []
