"""Which date and which band each layer of a series is."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.errors import InputError
from fieldwise.io import dates
from fieldwise.io.opening import Scene
from fieldwise.results import Array, Axis, Header

TIME_NAMES = ("time", "t", "date", "datetime", "valid_time")
# A polarisation or a band's number, as a word of a name.
BAND_WORD = re.compile(r"(?<![a-z0-9])([vh]{2}|b\d\d?a?)(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Calendar:
    frames: Array
    """The frame of each layer."""
    bands: Array
    times: Array | None
    """The date of each frame. Without them, frames are evenly spaced and in order."""

    @property
    def days(self) -> Array:
        """Of each layer."""
        if self.times is None:
            return self.frames.astype(float)
        return np.asarray((self.times - self.times.min())[self.frames] / np.timedelta64(1, "D"))

    def described(self, header: Header) -> Header:
        """The header, with the dates as a cube's coordinate and in the bands' names."""
        frames, bands = self.frames.max() + 1, self.bands.max() + 1
        time = Axis("time", tuple(range(frames) if self.times is None else self.times.astype("datetime64[ns]")))
        axes = header.axes
        if axes:
            axes = tuple(
                time._replace(name=axis.name) if n == _time_axis(axes) and self.times is not None else axis
                for n, axis in enumerate(axes)
            )
        elif np.array_equal(self.frames * bands + self.bands, np.arange(frames * bands)):
            axes = (time, Axis("band", tuple(range(1, bands + 1))))[: 1 + (bands > 1)]
        names = header.band_names or (None,) * len(self.frames)
        if self.times is not None:
            days = np.datetime_as_string(self.times[self.frames], "D").tolist()
            names = tuple(
                name if name and dates.from_names([name]) is not None else f"{day} {name or ''}".strip()
                for day, name in zip(days, names, strict=True)
            )
        return replace(header, axes=axes, band_names=names, band_colours=(), picture_dtype=None)


def calendar(scene: Scene, paths: list[str], times: Any) -> Calendar:
    """Dates come from `times`, or else from a cube's coordinate, the files' names or the bands' names."""
    layers, axes = scene.shape[0], scene.header.axes
    names = [name or "" for name in scene.header.band_names] or [""] * layers
    if axes:
        places, along = np.indices([len(axis.values) for axis in axes]).reshape(len(axes), -1), _time_axis(axes)
        frames, bands = places[along], _numbered(list(map(tuple, np.delete(places, along, axis=0).T)))
        own = np.array(axes[along].values)
        found = (
            None if times is not None else own if own.dtype.kind == "M" else dates.from_names(own.astype(str).tolist())
        )
    elif len(paths) > 1:
        files = np.array([number for number, source in enumerate(scene.sources) for _ in range(source.shape[0])])  # type: ignore[attr-defined]
        if files.max() + 1 != len(paths):
            raise InputError("A file holds several pages: give one file for each date, or one file for all.")
        words = [_band_word(Path(path).name) for path in paths]
        within = np.arange(layers) - np.searchsorted(files, files)
        bands = _numbered(
            [(words[file], _band_word(name) or place) for file, name, place in zip(files, names, within, strict=True)]
        )
        frames, found = files, None if times is not None else _from_paths(paths)
    else:
        frames, bands = np.arange(layers), _numbered(list(map(_band_word, names)))
        found = None if times is not None else dates.from_names(names)
    chosen = found if times is None else dates.as_dates(times)
    if chosen is not None and np.isnat(chosen).any():
        raise InputError("The series has a frame with no date: drop it, or give times.")
    return _joined(frames, bands, chosen)


def _joined(parts: Array, bands: Array, times: Array | None) -> Calendar:
    """Files or layers that hold different bands of one date are one frame. Dates are given for the parts or frames."""
    count = parts.max() + 1
    first_bands = bands[np.unique(parts, return_index=True)[1]].tolist()
    if times is not None and len(times) == count:
        seen = list(zip(times.tolist(), first_bands, strict=True))
        frames = _numbered([(time, seen[:n].count((time, band))) for n, (time, band) in enumerate(seen)])
        return Calendar(frames[parts], bands, times[np.unique(frames, return_index=True)[1]])
    frames = np.array([first_bands[:n].count(band) for n, band in enumerate(first_bands)])
    if times is not None and len(times) != frames.max() + 1:
        raise InputError(
            f"The series has {frames.max() + 1} frames, and {len(times)} dates are given: give one for each."
        )
    return Calendar(frames[parts], bands, times)


def _from_paths(paths: list[str]) -> Array | None:
    """From the files' names, or else from their folders'."""
    for depth in (1, 2, 3, 4):
        if (found := dates.from_names([Path(path).absolute().parts[-depth:][0] for path in paths])) is not None:
            return found if depth == 1 or len(set(found)) > 1 else None
    undated = [path for path in paths if dates.from_names([Path(path).name]) is None]
    if len(undated) < len(paths) / 2:
        raise InputError(f"{undated[0]} has no date in its name, as the others do: leave it out, or give --dates.")
    return None


def _time_axis(axes: tuple[Axis, ...]) -> int:
    dated = (n for n, axis in enumerate(axes) if isinstance(axis.values[0], np.datetime64))
    named = (n for n, axis in enumerate(axes) if axis.name.lower() in TIME_NAMES)
    return next(dated, next(named, int(len(axes) > 1 and axes[0].name == "variable")))


def _band_word(name: str) -> str:
    return " ".join(BAND_WORD.findall(name)).lower()


def _numbered(keys: list[Any]) -> Array:
    """Number the distinct keys in the order in which they first come."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])
