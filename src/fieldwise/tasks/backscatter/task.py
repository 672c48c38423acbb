"""The backscatter task: each tile of the map is despeckled where it lies in the radar image, and then resampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio

from fieldwise.core.errors import InputError
from fieldwise.core.interpolation import bilinear
from fieldwise.core.protocols import Operator
from fieldwise.core.types import Array, PathLike
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.engine.task import Task, Tiles
from fieldwise.engine.tiles import even_tiles, read_and_apply
from fieldwise.io.readers.geocoding.scene import Geocoded
from fieldwise.io.readers.paths import paths_of
from fieldwise.io.readers.scene import Request
from fieldwise.noise.description import Noise
from fieldwise.noise.speckle import DB_PER_NEPER
from fieldwise.tasks.backscatter.subswaths import AcrossSubswaths
from fieldwise.tasks.denoising.result import restoration_outputs

# What is left of the darkest ground may be under zero, and has no logarithm. This is 10 dB below any product's noise.
MIN_POWER = 1e-4
# Tiles climb through the image as they cross it, so only the lines under two or three of them are read again.
CACHE_BYTES = 112 * 2**20
# The networks take 500 bytes a pixel, so what lies under a tile is despeckled in pieces of up to this side.
PIECE_SIDE = 400


@dataclass(frozen=True, eq=False)
class Processing:
    denoiser: Operator | None
    db: bool


class BackscatterTask(Task[Processing]):
    source: Geocoded
    # A tile of the map is turned against the image, so with its halo it takes in twice as many pixels as it has.
    pixel_bytes = 600

    def __init__(self, run: Runner, product: PathLike, radiometry: str, db: bool, raw: bool) -> None:
        if len(paths := paths_of(product)) != 1:
            raise InputError("backscatter takes one Sentinel-1 GRD product: give the path of its zip or .SAFE folder.")
        if raw and run.paths.get("std"):
            raise InputError("Raw backscatter has no error bars: leave out std, or raw.")
        request = Request(**{name: run.options[name] for name in ("nodata", "variable", "bounds", "dem")})
        self.source, self._run, self._db, self._raw = Geocoded(paths[0], request, run, radiometry), run, db, raw
        self.header = replace(self.source.header, band_units=("dB" if db else "intensity",) * self.source.shape[0])
        self.outputs = restoration_outputs(self.source.shape, self.header)[: 1 if raw else 2]
        self.noise = Noise(units="db" if db else "intensity")

    def fit(self) -> Processing:
        if self._raw:
            return Processing(None, self._db)
        from fieldwise.engine.survey import survey
        from fieldwise.tasks.denoising.denoiser import Denoiser

        if not (window := self.source.radar_window()):
            raise _no_pixels()
        # The thermal noise is still in the powers, and is speckled like the rest.
        found = survey(self.source.powers.cropped(window), Noise(units="intensity", floor=0))
        noise = replace(found.noise, level=None)
        self.noise = replace(found.reported, units=self.noise.units, level=None)
        denoiser = Denoiser.fit(found.sample, noise, "auto")
        return Processing(AcrossSubswaths(denoiser, self.source.powers.noises), self._db)

    @staticmethod
    def apply(fitted: Processing, source: Any, window: Window) -> list[Array]:
        def read(part: Window) -> list[Array]:
            if fitted.denoiser is None:
                return [source.powers.read(part)]
            layers = np.empty((2, source.shape[0], *part.shape), np.float32)
            for piece in even_tiles(part, PIECE_SIDE):
                layers[piece.within(part).index] = read_and_apply(fitted.denoiser, source.powers, piece)
            return list(layers)

        image, *std = source.resampled(window, read, bilinear)
        std = std or [image] * bool(fitted.denoiser)
        if not fitted.db:
            return [image, *std]
        image = np.maximum(image, MIN_POWER)
        return [DB_PER_NEPER * np.log(image), *(DB_PER_NEPER * each / np.maximum(image, each) for each in std)]

    def merge(self, tiles: Tiles, sinks: Sequence[Any]) -> None:
        empty = True
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            for window, results in tiles:
                empty = empty and bool(np.isnan(results[0]).all())
                super().merge([(window, results)], sinks)
        if empty:
            raise _no_pixels()


def _no_pixels() -> InputError:
    return InputError("The product has no pixels where the bounds and the DEM lie: check both against its footprint.")
