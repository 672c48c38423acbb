"""Named arrays in a `.npz` file, with a format and a version. Opening one runs no code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import FieldwiseError, InputNotFoundError, ReadError
from fieldwise.core.types import Array


def write(path: Path, kind: str, version: int, arrays: Mapping[str, Any]) -> None:
    """The first array is the version. It is named for the format, so that this stands near the start."""
    named: dict[str, Any] = {kind: version, **arrays}
    with path.open("wb") as file:
        np.savez_compressed(file, **named)


def read(path: Path, kind: str, version: int, bare: str = "") -> dict[str, Array]:
    """ZIP's checksums find any damage. The one array of a `.npy` file is given the name `bare`."""
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return {bare: content}
        if (found := int(content.get(kind, 0))) > version:
            raise ReadError(f"{path} is of version {found}, from a later fieldwise: upgrade to open it.")
        if content.zip.testzip():
            raise ValueError("Wrong checksum.")
        return dict(content)


@contextmanager
def reading(path: Path, what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except FieldwiseError:
        raise
    except FileNotFoundError:
        raise InputNotFoundError.at(path) from None
    except Exception as error:  # Those of zipfile, zlib and numpy's parser have no other base.
        raise ReadError(f"{path} is damaged or holds no {what}: {remedy}.") from error
