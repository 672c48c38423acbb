"""Which labels go with which image."""

import os
from pathlib import Path
from typing import Any

from fieldwise.core.errors import InputError
from fieldwise.io.labels.opening import VECTOR_ENDINGS
from fieldwise.io.readers.folders import is_folder, is_scene, scenes_in


def paired(images: Any, labels: Any) -> list[tuple[Any, Any]]:
    """Each image with its labels, or with None."""
    images = scenes_in(Path(images)) if _is_folder(images) else _listed(images, 4)
    if not images:
        raise InputError("There are no images: give at least one.")
    if _is_folder(labels):
        return list(zip(images, _by_name(images, Path(labels)), strict=True))
    labels = [None] * len(images) if labels is None else _listed(labels, 3 if len(images) > 1 else 4)
    if len(labels) != len(images):
        raise InputError(
            f"There are {len(images)} image(s) and {len(labels)} set(s) of labels: "
            "give one for each image, in the same order, with None for an image that has none."
        )
    return list(zip(images, labels, strict=True))


def _is_folder(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and is_folder(os.fspath(given))


def _listed(given: Any, stack_dims: int) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) or getattr(given, "ndim", 0) == stack_dims else [given]


def _by_name(images: list[Any], folder: Path) -> list[Path | None]:
    """A file of labels has its image's name, with any ending."""
    if not all(isinstance(image, str | os.PathLike) for image in images):
        raise InputError("Labels in a folder are matched to images by name: give the images as paths.")
    taken = {Path(image).resolve() for image in images}
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if (is_scene(path) or path.suffix.lower() in VECTOR_ENDINGS) and path.resolve() not in taken:
            found.setdefault(_stem(path), []).append(path)
    matches = [found.get(_stem(Path(image)), []) for image in images]
    for first, second, *_ in (paths for paths in matches if len(paths) > 1):
        raise InputError(f"{first} and {second.name} are both labels of one image: move one away.")
    if not any(matches):
        raise InputError(
            f"No file in {folder} has the name of an image: keep label rasters in a folder of their own, "
            f"with names such as {_stem(Path(images[0]))}.png."
        )
    return [paths[0] if paths else None for paths in matches]


def _stem(path: Path) -> str:
    return path.stem.casefold().removesuffix(".ome")
