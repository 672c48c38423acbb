"""Change between two dates, into memory or from files to a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.preview import Preview
from fieldwise.core.protocols import Progress, Sink, Source
from fieldwise.core.stacked import Stacked
from fieldwise.core.threads import serial_blas
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine import running
from fieldwise.engine.runner import Engine
from fieldwise.engine.sample import draw_windows
from fieldwise.engine.survey import survey
from fieldwise.io.readers.chunking import chunked_alike
from fieldwise.io.readers.opening import Scene, open_scene, refuse_other_grids
from fieldwise.noise.description import Noise
from fieldwise.tasks.change.detector import ChangeDetector
from fieldwise.tasks.change.result import BRIGHTER, DARKER, Change, ChangeSummary

# Only the kind of noise matters here, and a few windows tell it.
NOISE_WINDOWS = 32
# Change is rare, so it is sought in a larger sample than noise is: a million pixels.
CHANGE_WINDOWS = 256


def detect_change(
    before: Any,
    after: Any,
    *,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Change:
    """Find what changed between two images on one grid, and whether it grew darker or brighter.

    Radar is compared by its log-ratio d, and other images by their difference after a gain; an offset common to the
    scene is no change. The law of unchanged ground, and the size m of each population that stands apart from it, are
    found in the pair itself. Each pixel then has the log-likelihood ratio m (d - m / 2) / variance for each, and the
    result is the posterior under a Potts prior.

    The images and the options are as for `denoise`. The results of chunked input are lazy.

    >>> before, after = np.random.default_rng(0).gamma(4, 1 / 4, (2, 128, 128))
    >>> after[32:96, 32:96] /= 4
    >>> change = detect_change(before, after)
    >>> round(float(change.mask.mean()), 2), int(change.direction[64, 64])
    (0.25, -1)
    """
    engine = Engine(tile, jobs, scheduler)
    with _open_pair(before, after, noise, nodata, variable) as pair:
        layouts = [(1, np.uint8), (1, np.float32), (1, np.float32)]
        labels, probability, signed = running.rasters(engine, pair.fit(), pair.source, layouts)
        darker, brighter = (labels[0] == label for label in (DARKER, BRIGHTER))
        maps = {
            "mask": darker | brighter,
            "probability": probability[0],
            "direction": brighter.astype(np.int8) - darker,
        }
        pictures = running.preview(pair.source, [signed + 0 * probability])
        (dates, change), bands = pictures.rasters, pair.scene.shape[0]
        return Change(
            **{name: pair.scene.map_like_input(values, name) for name, values in maps.items()},
            noise=pair.noises,
            header=pair.header,
            preview=Preview((dates[:bands], dates[bands:], change), pictures.step),
        )


def detect_change_file(
    before: Any,
    after: Any,
    output: PathLike,
    *,
    probability: PathLike | None = None,
    noise: Noise | None = None,
    nodata: float | None = None,
    variable: str | None = None,
    cog: bool = False,
    overwrite: bool = False,
    tile: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    identified: Callable[[Noise], None] | None = None,
    progress: Progress | None = None,
) -> ChangeSummary:
    """`detect_change` tile by tile into a file, in memory that does not grow with the scene.

    A raster (`.tif`, `.cog.tif`, `.zarr`, `.nc`) holds 1 for unchanged, 2 for darker, 3 for brighter and 0 for missing.
    A vector file (`.gpkg`, `.geojson`, `.fgb`, `.shp`) holds a polygon for each changed patch. `probability` names a
    raster for the probability of change. The other options are as for `denoise_file`.
    """
    from fieldwise.tasks.change.outputs import change_sinks  # GDAL is slow to import, and arrays do without

    engine = Engine(tile, jobs, scheduler, progress)
    with (
        _open_pair(before, after, noise, nodata, variable) as pair,
        change_sinks(output, probability, pair.source.shape[1:], pair.header, cog=cog, overwrite=overwrite) as sinks,
    ):
        if identified:
            for each in pair.noises:
                identified(each)
        detector, counter = pair.fit(), _Counter(sinks[0])
        engine.run(detector, pair.source, [counter, *sinks[1:]])
    _, unchanged, darker, brighter = counter.pixels.tolist()
    return ChangeSummary(unchanged, darker, brighter, detector.least_db, pair.noises)


@dataclass(frozen=True)
class _Pair:
    scene: Scene
    """The first date."""
    source: Source
    noises: tuple[Noise, Noise]
    stated: bool
    """Whether the user gave the kind of noise."""
    header: Header

    def fit(self) -> ChangeDetector:
        with serial_blas():
            return ChangeDetector.fit(*draw_windows(self.source, CHANGE_WINDOWS), self.noises, self.stated)


@contextmanager
def _open_pair(
    before: Any, after: Any, noise: Noise | None, nodata: float | None, variable: str | None
) -> Iterator[_Pair]:
    before, after = chunked_alike(before, after)
    with open_scene(before, nodata, variable) as first, open_scene(after, nodata, variable) as second:
        refuse_other_grids({"The first date": first, "the second": second})
        if first.shape[0] != second.shape[0]:
            raise InputError(
                f"The dates have {first.shape[0]} and {second.shape[0]} bands: give both the same bands, in one order."
            )
        if second.header.reorders(first.header.band_names):
            orders = " and as ".join(", ".join(map(str, scene.header.band_names)) for scene in (first, second))
            raise InputError(f"The dates have their bands as {orders}: give both in one order.")
        one, other = (survey(scene, noise, NOISE_WINDOWS) for scene in (first, second))
        placed = first.header if first.header.placed else second.header
        header = replace(placed.for_result(), tags={}, files=first.header.files + second.header.files)
        stated = bool(noise and noise.kind)
        yield _Pair(first, Stacked([one.source, other.source]), (one.reported, other.reported), stated, header)


class _Counter:
    """Counts the labels on their way to a sink."""

    def __init__(self, sink: Sink | None) -> None:
        self._sink, self.pixels = sink, np.zeros(BRIGHTER + 1, np.int64)

    def write(self, window: Window, values: Array) -> None:
        self.pixels += np.bincount(values.ravel(), minlength=len(self.pixels))
        if self._sink is not None:
            self._sink.write(window, values)
