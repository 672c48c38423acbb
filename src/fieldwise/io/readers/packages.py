"""A product as its maker delivers it: a folder of files, or the same in a zip."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from fieldwise.core.errors import ReadError
from fieldwise.io.readers import paths
from fieldwise.io.readers.damage import reporting_damage

# Sentinel-1's largest annotation files have a few megabytes.
MAX_XML_BYTES = 2**27


@dataclass(frozen=True)
class Package:
    path: Path
    """The folder or the zip, as an absolute path."""
    root: str | None = None
    """In a zip, the product's folder, with its final slash."""

    def __str__(self) -> str:
        return str(self.path)

    def names(self) -> list[str]:
        """The files in the product's own folder."""
        return sorted(entry.name for entry in self._entry("").iterdir() if not entry.name.startswith("."))

    def has(self, name: str) -> bool:
        return self._entry(name).is_file()

    def address(self, name: str) -> str:
        """By which GDAL opens a file that the product must have."""
        if not self.has(name):
            raise ReadError(f"{self.path} lacks {name}: download or unpack the whole product again.")
        return str(self.path / name) if self.root is None else f"/vsizip/{self.path}/{self.root}{name}"

    def xml(self, name: str) -> ElementTree.Element:
        with reporting_damage(self.address(name).removeprefix("/vsizip/"), "XML file"):
            if paths.size_of(file := self._entry(name)) > MAX_XML_BYTES:
                raise ValueError("it is too large")
            return ElementTree.fromstring(file.read_bytes())

    def _entry(self, name: str) -> Path | zipfile.Path:
        return self.path / name if self.root is None else zipfile.Path(self.path, self.root + name)


def find_package(path: str, marker: re.Pattern[str]) -> Package | None:
    """The product at a path, if a file in its own folder has such a name. A zip must hold just one."""
    archive, inner = paths.zip_member(path) or (Path(path).absolute(), "")
    if not paths.is_local(str(archive)):
        return None
    if archive.is_dir():
        with reporting_damage(path, "folder"):
            return Package(archive) if any(map(marker.fullmatch, Package(archive).names())) else None
    if archive.suffix.lower() != ".zip":
        return None
    with reporting_damage(path, "zip file"), zipfile.ZipFile(archive) as file:
        names = [name.rpartition("/") for name in file.namelist() if name.startswith(inner)]
    roots = {folder + slash for folder, slash, name in names if marker.fullmatch(name)}
    return Package(archive, roots.pop()) if len(roots) == 1 else None
