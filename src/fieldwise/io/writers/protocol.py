"""What a task declares that it writes."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from fieldwise.core.header import Header

Overwrite: TypeAlias = bool | Literal["ours"]
"""True replaces the file that is named, and "ours" only one that fieldwise wrote."""


class Output(Protocol):
    """One result of a task, in whichever format the ending of its path picks."""

    @property
    def name(self) -> str:
        """The keyword that gives its path. Of several outputs with one name, the ending chooses one."""

    @property
    def header(self) -> Header:
        """Its place on the ground, and the files that it is made from."""

    @property
    def endings(self) -> tuple[str, ...]: ...

    def check(self, path: Path) -> None:
        """Refuse a format that cannot hold it, or a container that holds more than it."""

    def is_ours(self, path: Path) -> bool:
        """Whether fieldwise wrote all of this file."""

    def open(self, path: Path, cog: bool) -> AbstractContextManager[Any]:
        """A sink that writes straight to the path, and raises `OSError` if the file did not come out whole."""
