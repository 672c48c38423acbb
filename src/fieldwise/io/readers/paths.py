"""Local paths, in which no character has a meaning of its own, and GDAL's addresses, in which many do."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

from fieldwise.core.names import is_remote, redacted

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
ARCHIVES = re.compile(r"(?:/vsi(?:zip|tar|gzip)/\{?)*")


def paths_of(image: Any) -> list[str]:
    """The files that an input names: none, if it is an array."""
    items = image if isinstance(image, list | tuple) else [image]
    return [os.fspath(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


def is_local(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (`Path.exists` raises for a long URL)


def literal(path: str) -> str:
    """A file that exists is never an address. No library looks for a scheme or a driver in an absolute path."""
    return str(Path(path).absolute()) if is_local(path) else path


def anchored(address: str, file: str) -> str:
    """An address that reaches the same `file`, as GDAL names it, from any working directory."""
    if is_remote(file) or Path(relative := ARCHIVES.sub("", file, count=1)).is_absolute():
        return address
    # rasterio spells an archive as a URL, and GDAL does not.
    address = address if file in address else file
    return re.sub(rf"""(?<=[:"/{{]){re.escape(relative)}""", lambda name: f"{Path.cwd()}/{name[0]}", address, count=1)


def on_disk(file: str) -> str:
    """What holds a file that GDAL names: itself, or its archive."""
    if is_remote(file) and not is_local(file):
        return redacted(file)
    if not (prefix := ARCHIVES.match(file)) or not prefix[0]:
        return str(Path(file).absolute())
    inner = Path(file[prefix.end() :].replace("}", "", prefix[0].count("{"))).absolute()
    return str(next((path for path in (inner, *inner.parents) if path.is_file()), inner))


def zip_member(file: str) -> tuple[Path, str] | None:
    """The local archive and the name within it, for an address such as /vsizip/a.zip/b.tif."""
    if not file.startswith("/vsizip/") or not zipfile.is_zipfile(archive := Path(on_disk(file))):
        return None
    return archive, file.partition(archive.name)[2].strip("}/")


def stored_file(file: str) -> Path | zipfile.Path | None:
    """A file that GDAL names, if it is on this machine and plain or zipped."""
    found = zipfile.Path(*member) if (member := zip_member(file)) else Path(file) if is_local(file) else None
    return found if found and found.is_file() else None


def size_of(file: Path | zipfile.Path) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
