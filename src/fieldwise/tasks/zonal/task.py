"""The zonal task, whose tiles each add to the sums of the zones that they meet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import is_date
from fieldwise.core.names import file_name
from fieldwise.core.protocols import Source
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.survey import survey
from fieldwise.engine.task import Task, Tiles
from fieldwise.io.readers.folders import is_folder, scenes_in
from fieldwise.io.readers.opening import Scene, paths_of
from fieldwise.io.times import dates
from fieldwise.io.times.calendar import calendar
from fieldwise.io.types import Image
from fieldwise.io.writers.tables import Features, Table
from fieldwise.noise.description import Noise
from fieldwise.tasks.zonal.averaging import Averager
from fieldwise.tasks.zonal.zones import COLUMNS, read_zones

# These fix the looks to a few per cent, and so an error bar to half of that.
NOISE_WINDOWS = 32
ROWS_AT_ONCE = 2**16


class ZonalTask(Task[Averager]):
    def __init__(self, run: Runner, image: Image, polygons: Any, times: Any, layer: str | None) -> None:
        self.zones = read_zones(polygons, layer)
        if len(paths := paths_of(image)) == 1 and is_folder(paths[0]):
            image = scenes_in(Path(paths[0]))
        scene, noise = run.open(image, series=True), run.options["noise"]
        self._bands, self.band_names, self._times = _layers(scene, image, times)
        if isinstance(noise, Noise) and self._bands.any():
            noise = noise.for_layers(self._bands)
        self._found = found = survey(scene, noise, NOISE_WINDOWS)
        self.source, self.noises = found.source, [found.reported]
        self._header = header = replace(scene.header, files=scene.header.files + self.zones.files)
        self._crs = None if self.zones.in_pixels else self.zones.crs or header.crs
        fields = (*COLUMNS, *self.zones.attributes)
        self.outputs = [
            Table("output", header, fields),
            Features("output", replace(header, crs=self._crs), "zones", fields, endings=(".gpkg", ".geojson", ".fgb")),
        ]
        self._sums = np.zeros((len(self.zones.shapes), scene.shape[0], 3))

    def fit(self) -> Averager:
        fitted = Averager.fit(*self.zones.polygons(self._header), self._found.noise, self.source.shape)
        if not len(fitted.within(Window.covering(self.source.shape))):
            raise InputError("No polygon lies on the image: check that both name their coordinate systems rightly.")
        return fitted

    @staticmethod
    def apply(fitted: Averager, source: Source, window: Window) -> list[Any]:
        if not len(polygons := fitted.within(window)):
            return [None]
        starts, stops = np.hsplit(fitted.boxes[polygons], 2)
        window = window.overlap(Window(*starts.min(axis=0).tolist(), *stops.max(axis=0).tolist())) or window
        outer = window.grown(fitted.halo, 1, Window.covering(source.shape))
        return [(fitted.zones[polygons], fitted.sums(source.read(outer), outer, window, polygons))]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        for _, (found,) in tiles:
            if found:
                np.add.at(self._sums, *found)
        (table, features), step = sinks, max(ROWS_AT_ONCE // len(self._bands), 1)
        for first in range(0, len(self._sums) if table or features else 0, step):
            rows = self.rows(slice(first, first + step))
            if table:
                table({name: _cells(column) for name, column in rows.items()})
            else:
                rows["time"] = _cells(rows["time"]) if rows["time"].dtype == object else rows["time"]
                features.write(self.zones.shapes[rows["zone"]], rows, self._crs)

    def rows(self, zones: slice = slice(None)) -> dict[str, Array]:
        """A row for each zone and layer, by column."""
        statistics = self.fitted.statistics(self._sums[zones])
        zone, layer = (each.ravel() for each in np.indices(statistics[0].shape))
        zone += zones.start or 0
        own = zone, np.array(self.band_names)[self._bands[layer]], self._times[layer], *map(np.ravel, statistics)
        return dict(zip(COLUMNS, own, strict=True)) | {name: each[zone] for name, each in self.zones.attributes.items()}


def _layers(scene: Scene, image: Image, times: Any) -> tuple[Array, list[Any], Array]:
    """Each layer's band, the names of the bands, and each layer's time. One image's layers are all bands."""
    header, count = scene.header, scene.shape[0]
    names = header.band_names or (None,) * count
    found = calendar(replace(header, band_names=names), times)
    # A plain array's first axis is named as time too, though it has no coordinates to show it.
    along_time = header.plane and any(axis.is_time for axis in header.axes)
    dated = found.times is not None and (times is not None or is_date(found.times[0]))
    if dated or along_time or len(header.axes) > 1 or (header.parts and found.frames.max() + 1 < count):
        bands, labels = found.bands, list(found.band_names)
        when = found.frames if found.times is None else found.times[found.frames]
    else:
        bands, labels = np.arange(count), list(header.axes[0].values) if header.plane and header.axes else []
        labels = labels or list(range(1, count + 1))
        named = dates.from_names([file_name(path).name for path in paths_of(image)[:1]]) if paths_of(image) else None
        when = np.full(count, np.datetime64("NaT", "s") if named is None or not is_date(named[0]) else named[0])
    own = [{names[layer] for layer in np.flatnonzero(bands == band)} for band in range(len(labels))]
    if all(len(each) == 1 and None not in each for each in own) and len(set().union(*own)) == len(labels):
        labels = [each.pop() for each in own]
    return bands, [1 if label == "" else label for label in labels], when


def _cells(column: Array) -> Array:
    """Dates in ISO 8601."""
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), "", np.datetime_as_string(column, "auto"))
    if column.dtype == object:
        return np.array([cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in column], object)
    return column
