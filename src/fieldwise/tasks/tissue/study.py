"""What the names of a study's files say: each image's time, its sample, and the areas that were drawn on it."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.names import file_name
from fieldwise.io.labels.opening import VECTOR_ENDINGS
from fieldwise.io.readers.folders import is_folder, is_scene, scenes_in
from fieldwise.io.readers.opening import paths_of
from fieldwise.io.times import dates

# Every image and its two maps are open at once.
MAX_IMAGES = 250
DAYS = {"hour": 1 / 24, "hr": 1 / 24, "day": 1, "d": 1, "week": 7, "wk": 7, "w": 7, "month": 365.25 / 12}
_UNIT, _COUNT = f"(?P<unit>{'|'.join(DAYS)})s?", r"(?P<count>\d+(?:\.\d+)?)"
# As in "week_2" and "14days". A single letter must touch its number.
ELAPSED = [
    re.compile(rf"(?<![a-z\d]){_UNIT}(?:(?<=[a-z]{{2}})[-_ ])?{_COUNT}(?!\d)", re.I),
    re.compile(rf"(?<![a-z\d]){_COUNT}(?:[-_ ](?=[a-z]{{2}}))?{_UNIT}(?![a-z\d])", re.I),
]
VIEW = re.compile(
    r"[-_ ]*(?:(?<![a-z])(?:view|angle|tilt|field)[-_ ]*(?:[-+]?\d+|[a-z](?![a-z]))|[-+]?\d+ ?(?:deg[a-z]*|°))", re.I
)


class Shot(NamedTuple):
    """One image of a study."""

    path: str
    name: str
    sample: str
    """Its name without the words that tell views apart."""
    time: str
    day: float


def shots(images: Any, times: Any, others: Sequence[str], output: Path) -> list[Shot]:
    """`others` are files that may lie among the images and are none."""
    skipped = {Path(path).resolve() for path in (*others, str(output))}
    paths = [path for given in paths_of(images) for path in _within(given, skipped)]
    if not 0 < len(paths) <= MAX_IMAGES:
        raise InputError(f"Give the paths of 1 to {MAX_IMAGES} images, or their folder: {len(paths)} were found.")
    names = _names(paths)
    found = [
        Shot(p, name, VIEW.sub("", name) or name, *time)
        for p, name, time in zip(paths, names, _times(names, times), strict=True)
    ]
    return sorted(found, key=lambda shot: shot.day)


def _within(path: str, skipped: set[Path], depth: int = 1) -> list[str]:
    """A folder may have a folder for each time."""
    if not is_folder(path):
        return [] if Path(path).resolve() in skipped else [path]
    if depth and Path(path).resolve() in skipped:
        raise InputError(f"{path} would hold more than the images: keep the training and the results in others.")
    entries = [entry for entry in sorted(Path(path).iterdir()) if entry.resolve() not in skipped]
    own = list(map(str, scenes_in(Path(path)))) if any(map(is_scene, entries)) else []
    folders = [str(entry) for entry in entries if depth and not own and is_folder(str(entry)) and entry.name[0] != "."]
    return [scene for scene in own if Path(scene).resolve() not in skipped] + [
        scene for folder in folders for scene in _within(folder, skipped, 0)
    ]


def _names(paths: list[str]) -> list[str]:
    """Each file's, after its folder's if they lie in several."""
    folders = [file_name(os.path.dirname(path)).name for path in paths]  # noqa: PTH120
    apart = len(set(folders)) > 1
    names = [f"{folder}_" * apart + file_name(path).stem for folder, path in zip(folders, paths, strict=True)]
    if (commonest := Counter(name.casefold() for name in names).most_common(1)[0])[1] > 1:
        raise InputError(f"Two images are called {commonest[0]}, and so would their results be: rename one.")
    return names


def _day_numbers(given: Any) -> list[float]:
    """From a list with commas, or a file with one on each line. There are none if it holds anything else."""
    if not isinstance(given, str | Path):
        return []
    text = str(given)
    # A file that cannot be read is refused as a list of dates is.
    with suppress(OSError, ValueError):
        if Path(text).is_file() and Path(text).stat().st_size <= dates.MAX_BYTES:
            lines = (line.split("#")[0].strip() for line in Path(text).read_text("utf-8-sig").splitlines())
            # The first may be a spreadsheet's heading.
            text = re.sub(r"^[^\d,]*,", "", ",".join(filter(None, lines)))
    plain = re.fullmatch(r"\d+(\.\d+)?(, ?\d+(\.\d+)?)*", text) and not dates.is_dated(text)
    return [float(day) for day in text.split(",")] if plain else []


def _times(names: list[str], given: Any) -> list[tuple[str, float]]:
    """Each image's time, in words and in days."""
    times = dates.from_names(names) if given is None else dates.as_times(_day_numbers(given) or given)
    if times is not None:
        if len(times) != len(names):
            raise InputError(f"There are {len(names)} images and {len(times)} times: give one for each, in order.")
        if times.dtype.kind != "M":
            return [(f"day {time:g}", float(time)) for time in times]
        days = times.astype("M8[D]")
        return [(str(day), float((day - days.min()) / np.timedelta64(1, "D"))) for day in days]
    found = [next(filter(None, (form.search(name) for form in ELAPSED)), None) for name in names]
    if any(found) and not all(found):
        lacking = names[found.index(None)]
        raise InputError(f"Other images have a time in their names and {lacking} has none: rename it, or give --dates.")
    elapsed = [float(match["count"]) * DAYS[match["unit"].lower()] for match in found if match]
    weeks = all(day % 7 == 0 for day in elapsed) and any(match and match["unit"][0] in "wW" for match in found)
    return [(f"week {day / 7:g}" if weeks else f"day {day:.4g}", day) for day in elapsed] or [("", 0.0)] * len(names)


def training_files(training: Any) -> list[str]:
    """Those that are named, or that lie in a folder that is."""
    if isinstance(training, Mapping):
        return [path for areas in training.values() for path in paths_of(areas)]
    return [file for path in paths_of(training) for file in (_areas_in(Path(path)) if is_folder(path) else [path])]


def _areas_in(folder: Path) -> list[str]:
    entries = (entry for entry in sorted(folder.iterdir()) if not entry.name.startswith("."))
    return [str(entry) for entry in entries if is_scene(entry) or entry.suffix.lower() in VECTOR_ENDINGS]


def drawn_on(found: list[Shot], training: Any) -> dict[Shot, Any]:
    """Areas belong to the image whose name theirs holds. One set without such a name belongs to the first image."""
    if isinstance(training, Mapping):
        named = [(os.fspath(image), areas) for image, areas in training.items()]
    else:
        named = [(path, path) for path in training_files(training)] if paths_of(training) else [("", training)]
    if training is None or not named:
        raise InputError("The classes are learned from marked areas: give training (--training), such as a .geojson.")
    owners: dict[Shot, Any] = {}
    for key, areas in named:
        owner = _owner(found, key) or (found[0] if len(named) == 1 and not isinstance(training, Mapping) else None)
        if owner is None or owner in owners:
            raise InputError(f"{key} belongs to no image of its own: name it after the image that it was drawn on.")
        owners[owner] = areas
    return owners


def _owner(found: list[Shot], key: str) -> Shot | None:
    """The longest name that fits, so that "week10" is not taken for "week1"."""
    text = f"{Path(key).parent.name}_{Path(key).name}"
    fits = [
        (len(name), shot)
        for shot in found
        for name in {shot.name, file_name(shot.path).stem}
        if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text, re.I)
    ]
    best = [shot for length, shot in fits if length == max(fits)[0]]
    if len(best) > 1:
        raise InputError(f"{key} could belong to {best[0].name} or {best[1].name}: give it one of these names.")
    return best[0] if best else None
