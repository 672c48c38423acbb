"""Outputs are written in a hidden folder, and appear whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from fieldwise.core.errors import FieldwiseError, WriteError
from fieldwise.io.writers import sidecars

PREFIX, LOCK = ".fieldwise-", "lock"


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    """Tell a failure of the disk in a sentence."""
    try:
        yield
    except FieldwiseError:
        raise
    except OSError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = " ".join(str(error.strerror or cause).split()).rstrip(".")
        raise WriteError(
            f"Cannot write {name} ({reason}): choose a folder that you can write to, with room."
        ) from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """It is locked for as long as its process lives, so a later run can tell what a killed one left."""
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    try:
        with (folder / LOCK).open("wb", buffering=0) as lock:
            with suppress(OSError):  # Some file systems have no locks.
                _lock(lock)
                lock.write(b"locked")
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path) -> None:
    for path in parent.glob(f"{PREFIX}*/{LOCK}"):
        with suppress(OSError):
            with path.open("r+b", buffering=0) as lock:
                if not os.fstat(lock.fileno()).st_size:  # Its run has yet to lock it.
                    continue
                _lock(lock)
            shutil.rmtree(path.parent)


def _lock(file: IO[bytes]) -> None:
    """Raises `OSError` if it is held."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def move_into_place(targets: Mapping[Path, Path]) -> None:
    """Each scratch file goes last, after its sidecars, so that one which exists is whole."""
    for path in targets:
        _check_sidecars(path)
    for path, name in targets.items():
        target = name.resolve()
        for old in (*sidecars.stale(name), *sidecars.stale(target), *sidecars.parts(target)):
            old.unlink(missing_ok=True)
        for part, place in zip(sidecars.parts(path), sidecars.parts(target), strict=False):
            if part.exists():
                part.replace(place)
        for sidecar in sidecars.stale(path):
            # GDAL looks beside the name that it is given, even if that is a link.
            shutil.move(sidecar, name.with_name(name.name + sidecar.name.removeprefix(path.name)))
        if target.is_dir():  # A store is not renamed over. It leaves with the scratch folder.
            target.replace(path.with_name("replaced"))
        path.replace(target)


def check_ending(path: Path, ending: bytes) -> None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ending), 0))
        if file.read() != ending:
            raise OSError("it was cut short")


def _check_sidecars(path: Path) -> None:
    """GDAL writes them on closing, where a full disk raises nothing."""
    for file in filter(Path.exists, (*sidecars.parts(path), path.with_name(f"{path.name}.aux.xml"))):
        try:
            whole = ElementTree.parse(file).getroot() is not None if file.suffix == ".xml" else file.stat().st_size
        except ElementTree.ParseError:
            whole = False
        if not whole:
            raise OSError(f"its {file.name.partition('.')[2]} was cut short")
