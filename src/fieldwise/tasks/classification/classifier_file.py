"""A classifier's file: JSON with a format, a version and a checksum. Opening one runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputNotFoundError, ReadError
from fieldwise.core.types import PathLike

FORMAT = "fieldwise classifier"
# Raise this with any change to the schema, or to the features that the densities are of, and upgrade the older ones.
VERSION = 2


def write(path: Path, content: dict[str, Any]) -> None:
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), **content}
    path.write_text(json.dumps(document, allow_nan=False) + "\n", encoding="utf-8")


def read(path: PathLike) -> dict[str, Any]:
    """The content in the current schema, not yet validated. Damage raises ordinary errors."""
    try:
        document: dict[str, Any] = json.loads(Path(path).read_bytes())
    except FileNotFoundError:
        raise InputNotFoundError.at(path) from None
    match document:
        case {"format": "fieldwise classifier", "version": 1}:
            return _from_version_1(document)
        case {"format": "fieldwise classifier", "version": 2, "sha256": stated} if stated == checksum(document):
            return dict(document)
        case {"format": "fieldwise classifier", "version": int(version)} if version > VERSION:
            raise ReadError(f"{path} is a classifier of version {version}, from a later fieldwise: upgrade to open it.")
    raise ValueError("Unknown format, or wrong checksum.")


def checksum(content: dict[str, Any]) -> str:
    """Of the values, so that a tool may indent the file, sort its keys or write 1.0 as 1."""
    content = {key: value for key, value in content.items() if key not in ("format", "version", "sha256")}
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    def arrays(part: dict[str, Any], **old_names: str) -> dict[str, Any]:
        return {name: part[old]["array"] for name, old in old_names.items()}

    def density(part: dict[str, Any]) -> dict[str, Any]:
        if part["part"] == "CategoryLaws":
            return arrays(part, categories="categories", log_probabilities="log_shares")
        mixture = arrays(part["clusters"], weights="weights", means="means", covariances="covariances")
        return mixture | arrays(part, classes="owners")

    def fusion(part: dict[str, Any]) -> dict[str, Any]:
        return {"densities": list(map(density, part["laws"]))} | arrays(part, inputs="inputs", weights="weights")

    model, classes = document["model"], document["legend"]
    inputs, context = model["inputs"], model["context"]
    if model["numbers"]["array"] != [number for number, _, _ in classes]:
        raise ValueError("The legend is another model's.")
    if context is not None:
        numbers = {"evidence_weight": context["weight"], "fragmentation": context["mosaic"]}
        context = fusion(context["fusion"]) | numbers | arrays(context, log_priors="log_shares", tolerance="tolerance")
    return {
        "classes": [{"number": number, "name": name, "colour": colour} for number, name, colour in classes],
        "numbered_by_user": document["own_numbers"],
        "band_names": document["band_names"],
        "sensors": [
            arrays(bands, log_offsets="lifts", centres="centres", projection="mixing", percentiles="percentiles")
            for bands in inputs["sensors"]
        ],
        "prior_map": inputs["has_map"],
        "typical_steps": inputs["usual_steps"]["array"],
        "pixels": fusion(model["pixels"]),
        "strength": model["strength"],
        "error_rate": model["doubt"],
        "context": context,
    }
