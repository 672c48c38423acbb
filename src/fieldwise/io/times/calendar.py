"""Which date and which band each layer of a series is."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import VARIABLES, Axis, Header, is_date
from fieldwise.core.types import Array
from fieldwise.io.times import dates

# A polarisation, a band's number or a colour, as a word of a name.
BAND_WORD = re.compile(r"(?i)(?<![a-z0-9])([vh]{2}|b\d\d?a?|red|green|blue|nir|swir\d*)(?![a-z0-9])")


@dataclass(frozen=True, eq=False)
class Calendar:
    frames: Array
    """The frame of each layer."""
    bands: Array
    """The band of each layer."""
    band_names: list[Any]
    times: Array | None
    """Of each frame, as dates or numbers. Without them, frames are evenly spaced and in order."""

    @property
    def days(self) -> Array:
        """Of each layer."""
        times = self.frames if self.times is None else (self.times - self.times.min())[self.frames]
        times = times.astype("m8[us]") if times.dtype.kind == "O" else times
        return np.asarray(times / np.timedelta64(1, "D") if times.dtype.kind == "m" else times, float)

    @property
    def slots(self) -> Array:
        """The place of each layer among all bands of all frames."""
        return np.asarray(self.frames * len(self.band_names) + self.bands)

    def completed(self) -> "Calendar":
        """With a layer in every slot."""
        frames, bands = np.indices((self.frames.max() + 1, len(self.band_names))).reshape(2, -1)
        return replace(self, frames=frames, bands=bands)

    def described(self, header: Header) -> Header:
        """The header, with the times as a cube's coordinate and the dates in the bands' names."""
        times = np.arange(self.frames.max() + 1) if self.times is None else self.times
        time, axes = Axis("time", tuple(times)), list(header.axes)
        if not axes:
            axes = [time, Axis("band", tuple(self.band_names))][: 1 + (len(self.band_names) > 1)]
        elif self.times is not None:
            along = _time_axis(header.axes)
            axes[along] = time._replace(name=axes[along].name)
        names = header.band_names or (None,) * len(self.frames)
        if is_date(times[0]):
            days = [dates.as_text(time)[:10] for time in times[self.frames]]
            names = tuple(
                name if name and dates.is_dated(name) else f"{day} {name or ''}".strip()
                for day, name in zip(days, names, strict=True)
            )
        return replace(header, axes=tuple(axes), band_names=names, band_colours=(), picture_dtype=None)

    def __str__(self) -> str:
        bands = f" of {', '.join(map(str, self.band_names))}" * (1 < len(self.band_names) <= 16)
        frames = f"{self.frames.max() + 1} frames{bands}"
        if self.times is None:
            return f"{frames} with no dates, taken as evenly spaced"
        first, last = (dates.as_text(end)[:10] if is_date(end) else end for end in (self.times.min(), self.times.max()))
        return f"{frames}, from {first} to {last}"


def calendar(header: Header, times: Any) -> Calendar:
    """Times come from `times`, or else from a cube's coordinate, the files' names or the bands' names."""
    given = None if times is None else dates.as_times(times)
    if header.axes:
        return _of_cube(header.axes, given)
    names = [name or "" for name in header.band_names]
    if not header.parts:
        found = dates.from_names(names) if given is None else given
        return _joined(np.arange(len(names)), _band_words(names, found), found)
    paths, sizes, labels = map(list, zip(*header.parts, strict=True))
    files, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    found = _from_paths(paths, [names[first] for first in firsts]) if given is None else given
    words = _band_words(labels, found)
    keys = []
    for layer, file in enumerate(files):
        own = " ".join(BAND_WORD.findall(names[layer])).lower()
        within = own if sizes[file] > 1 and own not in ("", words[file]) else str(layer - firsts[file] + 1)
        keys.append((words[file] or own) if sizes[file] == 1 else f"{words[file]} {within}".strip())
    return _joined(files, keys, found)


def _of_cube(axes: tuple[Axis, ...], times: Array | None) -> Calendar:
    places, along = np.indices([len(axis.values) for axis in axes]).reshape(len(axes), -1), _time_axis(axes)
    others = [
        [str(axis.values[n]) for n in row] for axis, row in zip(axes, places, strict=True) if axis is not axes[along]
    ]
    keys = [" ".join(parts) for parts in zip(*others, strict=True)] or [""] * places.shape[1]
    own = axes[along].values
    if times is None and own != tuple(range(len(own))):
        if is_date(own[0]) and not any(time != time for time in own):
            times = np.array(own)
        else:
            plain = isinstance(own[0], np.datetime64 | np.number)
            times = dates.as_times(np.array(own)) if plain else dates.from_names(list(map(str, own)))
    _check_count(len(own), times)
    return Calendar(places[along], _numbered(keys), list(dict.fromkeys(keys)), times)


def _joined(parts: Array, keys: list[str], times: Array | None) -> Calendar:
    """Files or layers that hold different bands of one date are one frame. Dates are given for the parts or frames."""
    bands = _numbered(keys)
    first_bands = bands[np.unique(parts, return_index=True)[1]].tolist()
    each_dated = times is not None and len(times) == len(first_bands)
    days = times.astype("datetime64[D]" if times.dtype.kind == "M" else float).tolist() if times is not None else []
    repeats: Counter[Any] = Counter()
    marks = []
    for day, band in zip(days if each_dated else [None] * len(first_bands), first_bands, strict=True):
        marks.append((day, repeats[day, band]))
        repeats[day, band] += 1
    frames = _numbered(marks)
    if times is not None and each_dated:
        times = times[np.unique(frames, return_index=True)[1]]
    _check_count(frames.max() + 1, times)
    names = [key or str(number) for number, key in enumerate(dict.fromkeys(keys), 1)]
    return Calendar(frames[parts], bands, list(map(int, names)) if all(map(str.isdigit, names)) else names, times)


def _check_count(frames: int, times: Array | None) -> None:
    if times is not None and len(times) != frames:
        raise InputError(f"The series has {frames} frames, and {len(times)} dates are given: give one for each.")


def _band_words(names: list[str], times: Array | None) -> list[str]:
    """The words that name a band or, failing those, the words that tell a date's names apart on several dates."""
    known = [" ".join(BAND_WORD.findall(name)).lower() for name in names]
    if len(set(known)) > 1 or times is None or len(times) != len(names):
        return known
    words = [re.findall(r"(?<![a-z0-9])[a-z][a-z0-9]*", name.lower()) for name in names]
    telling: Counter[str] = Counter()
    for time in np.unique(times):
        together = [set(words[n]) for n in np.flatnonzero(times == time)]
        telling.update(set.union(*together) - set.intersection(*together))
    return [" ".join(word for word in own if telling[word] > 1) for own in words]


def _from_paths(paths: list[str], band_names: list[str]) -> Array | None:
    """From the files' names, their first bands' or their folders'."""
    folders = [[Path(path).parts[-depth:][0] for path in paths] for depth in (1, 2, 3, 4)]
    for names in (folders[0], band_names, *folders[1:]):
        if (found := dates.from_names(names)) is not None and (names is folders[0] or len(set(found)) > 1):
            return found
    undated = [path for path in paths if not dates.is_dated(Path(path).name)]
    if len(undated) < len(paths) / 2:
        raise InputError(f"{undated[0]} has no date in its name, as the others do: leave it out, or give --dates.")
    return None


def _time_axis(axes: tuple[Axis, ...]) -> int:
    dated = (n for n, axis in enumerate(axes) if is_date(axis.values[0]))
    named = (n for n, axis in enumerate(axes) if axis.is_time)
    return next(dated, next(named, int(len(axes) > 1 and axes[0].name == VARIABLES)))


def _numbered(keys: list[Any]) -> Array:
    """Number the distinct keys in the order in which they first come."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])
