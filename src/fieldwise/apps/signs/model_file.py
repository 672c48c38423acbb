"""A model's file, as docs/signs.md sets it out."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.apps.signs import archive
from fieldwise.apps.signs.features import WIDTHS
from fieldwise.apps.signs.matching import Matcher
from fieldwise.apps.signs.tracks import FRAMES
from fieldwise.apps.signs.validation import Validation
from fieldwise.core.header import Header
from fieldwise.core.types import Array
from fieldwise.io.writers.outputs import Document

FORMAT = "fieldwise signs"
# Raise this with any change to the arrays, the tracks or the features, and go on reading the older ones.
VERSION = 1


def model_output(files: tuple[str, ...]) -> Document:
    return Document("output", Header(files=files), FORMAT)


def write(path: Path, glosses: tuple[str, ...], validation: Validation, **matchers: Matcher | None) -> None:
    description = json.dumps({"glosses": glosses, "validation": validation.to_dict()}, ensure_ascii=False)
    arrays = {f"{name}/{key}": value for name, each in matchers.items() if each for key, value in vars(each).items()}
    archive.write(path, FORMAT, VERSION, {"description": description, **arrays})


def read(path: Path) -> dict[str, Any]:
    """The fields of a `Model`."""
    with archive.reading(path, "model of signs", "give a file that fieldwise signs train wrote"):
        arrays = archive.read(path, FORMAT, VERSION)
        described = json.loads(str(arrays["description"]))
        glosses, validation = tuple(map(str, described["glosses"])), described["validation"]
        if arrays[FORMAT] != VERSION or len(set(glosses)) < max(len(glosses), 2):
            raise ValueError("No such version, or too few glosses.")
        return {
            "glosses": glosses,
            "validation": Validation(**validation | {"confused": tuple(map(tuple, validation["confused"]))}),
            "hands_only": _matcher(arrays, "hands_only", len(glosses)),
            "with_face": _matcher(arrays, "with_face", len(glosses)) if "with_face/labels" in arrays else None,
        }


def _matcher(arrays: dict[str, Array], name: str, glosses: int) -> Matcher:
    """Its shapes are checked here, since the kernel checks no bounds."""
    parts: dict[str, Any] = {part.name: arrays[f"{name}/{part.name}"].astype(np.float32) for part in fields(Matcher)}
    count, _, dimensions = parts["templates"].shape
    width = WIDTHS[name == "with_face"]
    shapes = [(width,), (width, dimensions), (count, FRAMES, dimensions), (count,), (count,), ()]
    sound = all(
        part.shape == shape and (abs(part) < 1e9).all() for part, shape in zip(parts.values(), shapes, strict=True)
    )
    if not (sound and parts["sharpness"] > 0 and set(parts["labels"].tolist()) == set(range(glosses))):
        raise ValueError("The arrays do not fit each other.")
    parts.update(labels=parts["labels"].astype(int), sharpness=float(parts["sharpness"]))
    return Matcher(**parts)
