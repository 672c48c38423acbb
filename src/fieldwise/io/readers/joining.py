"""Several files, as the bands or the dates of one scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Axis, Header, Part, is_date
from fieldwise.core.names import file_name, redacted
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.grids import grid_difference
from fieldwise.io.readers import declarations, products, values
from fieldwise.io.readers.paths import is_local, literal
from fieldwise.io.readers.scene import FileScene, Scene


class Joined(FileScene):
    """The first part's geometry, with every part's bands. A band without a name takes its file's."""

    def __init__(self, parts: Sequence[Scene], names: Sequence[str]) -> None:
        self._parts, headers = parts, [part.header for part in parts]
        self.shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        values.check_size(self.shape, "The scene")
        self.dtype = np.result_type(*(part.dtype for part in parts))
        self.declared = declarations.agreed([part.declared for part in parts])
        per_band: dict[str, Any] = {
            name: tuple(entry for part in parts for entry in getattr(part.header, name) or [blank] * part.shape[0])
            for name, blank in (("band_units", None), ("band_colours", "undefined"), ("band_tags", dict[str, str]()))
        }
        stems = [file_name(name).stem for name in names]
        self.header = replace(
            headers[0],
            band_names=tuple(name or stem for h, stem in zip(headers, stems, strict=True) for name in h.band_names),
            tags={tag: text for tag, text in headers[0].tags.items() if all(h.tags.get(tag) == text for h in headers)},
            complex=all(header.complex for header in headers),
            picture_dtype=headers[0].picture_dtype if len({h.picture_dtype for h in headers}) == 1 else None,
            variable=headers[0].variable if len({h.variable for h in headers}) == 1 else None,
            files=tuple(dict.fromkeys(file for header in headers for file in header.files)),
            axes=(),
            **per_band,
        )

    @classmethod
    def on_one_grid(cls, parts: Sequence[Scene], names: Sequence[str]) -> "Joined":
        """Bands of one area at several resolutions are brought to the finest."""
        if any(grid_difference(parts[0], part) for part in parts) and all(part.header.transform for part in parts):
            from fieldwise.io.readers.resampling import on_finest_grid

            parts = on_finest_grid(parts, names)
        for part, name in zip(parts, names, strict=True):
            if difference := grid_difference(parts[0], part):
                raise InputError(
                    f"{names[0]} and {name} differ in {difference}, so they are not on one grid: "
                    "give them one at a time, or resample them."
                )
        return cls(parts, names)

    def read(self, window: Window) -> Array:
        return np.concatenate([part.read(window) for part in self._parts])

    def read_bands(self, bands: Array, window: Window) -> Array:
        out, first = np.empty((len(bands), *window.shape), self.dtype), 0
        for part in self._parts:
            if (own := (first <= bands) & (bands < first + part.shape[0])).any():
                out[own] = part.read_bands(bands[own] - first, window)
            first += part.shape[0]
        return out


def join_files(parts: Sequence[Scene], paths: Sequence[str], series: bool) -> Scene:
    if series and all(part.header.transform for part in parts):
        from fieldwise.io.readers.resampling import on_union_grid

        parts = on_union_grid(parts, paths)
    scene, headers = Joined.on_one_grid(parts, paths), [part.header for part in parts]
    axes = _along_time(headers)
    if not series and headers[0].frame_axes and all(header.axes == headers[0].axes for header in headers):
        axes = (Axis("file", tuple(file_name(path).stem for path in paths)), *headers[0].axes)
    files = tuple(
        Part(literal(path) if is_local(path) else redacted(path), part.shape[0], _label(path))
        for path, part in zip(paths, parts, strict=True)
    )
    plane = scene.header.plane
    if plane:  # The first file's other coordinates do not describe the rest.
        own = [name for name, coord in plane[1].coords.items() if not coord.dims or {*coord.dims} - {*plane[0]}]
        plane = plane[0], plane[1].drop_vars(own)
    scene.header = replace(scene.header, axes=axes, parts=files, plane=plane)
    return scene


def _label(path: str) -> str:
    """A product's name holds ids that tell its files apart, and that are no bands."""
    if match := products.rtc_backscatter(path):
        return match["polarisation"]
    return "" if products.is_product(path) else file_name(path).stem


def _along_time(headers: list[Header]) -> tuple[Axis, ...]:
    """The axes of one variable that is cut into a file for each period."""
    first = headers[0]
    dated = all(header.axes and is_date(header.axes[0].values[0]) for header in headers)
    if not dated or any((header.variable, header.axes[1:]) != (first.variable, first.axes[1:]) for header in headers):
        return ()
    times = tuple(time for header in headers for time in header.axes[0].values)
    distinct = len({type(time) for time in times}) == 1 and len(set(times)) == len(times)
    return (first.axes[0]._replace(values=times), *first.axes[1:]) if distinct else ()
