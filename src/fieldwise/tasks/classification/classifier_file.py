"""A fitted classifier as JSON: numbers and names only, so that opening one runs no code."""

import json
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputNotFoundError, ReadError
from fieldwise.core.types import PathLike
from fieldwise.models.mixture import GaussianMixture
from fieldwise.tasks.classification.bands import Bands
from fieldwise.tasks.classification.fusion import Fusion
from fieldwise.tasks.classification.inputs import Inputs
from fieldwise.tasks.classification.laws import CategoryLaws, ClassLaws
from fieldwise.tasks.classification.model import Context, Model

FORMAT = "fieldwise classifier"
# Raise this with any change to the parts' fields, or to the features that their laws are of.
VERSION = 1
PARTS = {
    part.__name__: part for part in (Model, Context, Inputs, Bands, Fusion, ClassLaws, CategoryLaws, GaussianMixture)
}


def write(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **content}, default=_encoded, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def is_classifier(path: Path) -> bool:
    """Of any version, by how `write` begins it."""
    beginning = json.dumps({"format": FORMAT}).removesuffix("}").encode()
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(beginning)) == beginning
    return False


def read(path: PathLike) -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_bytes())
    except FileNotFoundError:
        raise InputNotFoundError.at(path) from None
    except (OSError, ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise damaged(path)
    if (version := content.pop("version", None)) != VERSION:
        raise ReadError(
            f"{path} is a classifier of version {version}, and this fieldwise reads {VERSION}: train again."
        )
    return content


def decoded(value: Any) -> Any:
    """The inverse of what `write` does to a part. It raises ordinary errors on anything else."""
    if isinstance(value, list):
        return tuple(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"], {"f": float, "i": int}[value["kind"]])
    return PARTS[value["part"]](**{name: decoded(entry) for name, entry in value.items() if name != "part"})


def damaged(path: PathLike) -> ReadError:
    return ReadError(f"{path} is not a whole fieldwise classifier: give a file that --save-classifier or .save wrote.")


def _encoded(value: Any) -> Any:
    if is_dataclass(value):
        return {"part": type(value).__name__} | {entry.name: getattr(value, entry.name) for entry in fields(value)}
    return {"kind": value.dtype.kind, "array": value.tolist()} if isinstance(value, np.ndarray) else value.item()
