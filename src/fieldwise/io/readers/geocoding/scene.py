"""A GRD product as a scene of backscatter on a map, computed window by window."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyproj
from rasterio import Affine

from fieldwise.core import checks
from fieldwise.core.averages import smooth_known
from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.interpolation import nearest
from fieldwise.core.separable import gaussian
from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers.damage import reporting_damage
from fieldwise.io.readers.geocoding.calibration import TABLES, ThermalNoise, gain_table
from fieldwise.io.readers.geocoding.footprint import map_grid
from fieldwise.io.readers.geocoding.geometry import Geometry
from fieldwise.io.readers.geocoding.lattice import Lattice
from fieldwise.io.readers.geocoding.terrain import Dem, around, obscured
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.readers.scene import FileScene, Request, Scene, View
from fieldwise.io.readers.sentinel1 import chosen, measurements, open_sentinel_1
from fieldwise.noise.description import Noise

# Places are solved for at three heights this many metres apart, and are quadratic in the height.
HEIGHT_STEP = 2500.0
# Each round takes the heights of the geolocation grid at the pixels that the last one found.
HEIGHT_ROUNDS = 4
# Layover and shadow are traced in cells of this many pixels, from this many metres away.
RAY_CELL, RAY_REACH = 2, 3000.0
# Junk has under this share of the thermal noise's power, in an average that speckle never brings so low.
MAX_JUNK, JUNK_AVERAGE = 0.25, gaussian(1.5)


def open_geocoded(path: str, request: Request, stack: ExitStack) -> Scene:
    """On a DEM the terrain is flattened, so that slopes and shadows do not pass for land cover."""
    return Geocoded(path, request, stack, "sigma0" if request.dem is None else "gamma0")


def _downloaded(path: str, request: Request) -> Request:
    """Download tools can fetch one polarisation of two, and leave the manifest as it was."""
    listed = chosen(path, request)
    there = [band.polarisation for band in listed if band.package.has(f"annotation/{band.stem}.xml")]
    return replace(request, variable=",".join(there)) if there and not request.variable else request


class Mapping(NamedTuple):
    """Where each pixel of a window of the map lies in the radar image."""

    window: Window
    """Of the radar image. Lines and pixels count from its corner."""
    lines: Array
    pixels: Array
    factor: Array | float
    """What flattens the terrain, and NaN where nothing can be said."""


class Powers(View):
    """Squared digital numbers, and their thermal noise if it is still in them. Zero marks a missing pixel."""

    def __init__(self, scene: Scene, noises: list[ThermalNoise]) -> None:
        super().__init__(scene, scene.shape, scene.header)
        self.declared, self.noises = Noise(units="intensity"), noises

    def read(self, window: Window) -> Array:
        old = any(noise.old for noise in self.noises)
        outer = window.grown(len(JUNK_AVERAGE[0]) // 2 * old, 1, Window.covering(self.shape))
        values = np.square(self.scene.read(outer))
        values[values == 0] = np.nan
        # Old products have faint junk along their borders. No measurement is darker than the receiver's own noise.
        for band, noise in zip(values, self.noises if old else (), strict=False):
            band[smooth_known(band, np.isfinite(band), JUNK_AVERAGE) < MAX_JUNK * noise.at(outer)] = np.nan
        return values[window.within(outer).index]


class Geocoded(FileScene):
    """`read` takes the nearest pixel, so that the speckle keeps its distribution."""

    def __init__(self, path: str, request: Request, stack: ExitStack, radiometry: str) -> None:
        self._flattened = checks.choice("radiometry", radiometry, tuple(TABLES)) == "gamma0"
        if measurements(path)[0].product_type != "GRD":
            raise InputError(f"{path} is an SLC product: give the GRD product of the same pass.")
        bands = chosen(path, request := _downloaded(path, request))
        numbers = open_sentinel_1(path, request, stack)
        with reporting_damage(path, "Sentinel-1 product"):
            self._geometry = Geometry(annotation := bands[0].annotation())
            self._gains = [gain_table(band.calibration(), radiometry) for band in bands]
            removed = annotation.findtext(".//thermalNoiseCorrectionPerformed") == "true"
            self.powers = Powers(numbers, [] if removed else [ThermalNoise(band) for band in bands])
        self._dem, files = None, self.powers.header.files
        if request.dem is not None:
            self._dem = Dem(stack.enter_context(open_scene(request.dem)), self._geometry.spacing)
            files += self._dem.scene.header.files
        crs, transform, shape = map_grid(self._geometry, request.bounds, self._dem)
        self.shape, self.dtype, self.declared = (len(bands), *shape), np.dtype(np.float32), Noise(units="intensity")
        self.header = Header(
            crs,
            transform,
            band_names=tuple(f"{radiometry}_{band.polarisation}" for band in bands),
            band_units=("intensity",) * len(bands),
            tags={"ACQUISITION_START": f"{self._geometry.start}Z", "PASS": annotation.findtext(".//pass", "")},
            files=files,
        )
        self._to_degrees = pyproj.Transformer.from_crs(crs.to_epsg(), 4326, always_xy=True)
        self._rays = self._ray_grid()

    def read(self, window: Window) -> Array:
        return self.resampled(window, lambda part: [self.powers.read(part)], nearest)[0]

    def resampled(
        self,
        window: Window,
        read: Callable[[Window], Sequence[Array]],
        interpolate: Callable[[Array, Array, Array], Array],
    ) -> list[Array]:
        """Calibrate what `read` gives, which is powers and maybe their errors, and bring it to the map.

        Nothing is clipped after the thermal noise is taken off, so that the mean of dark ground stays right.
        """
        if (mapping := self._mapping(window)) is None:
            return [np.full((self.shape[0], *window.shape), np.nan, self.dtype)]
        layers = read(mapping.window)
        for power, noise in zip(layers[0], self.powers.noises, strict=False):
            power -= noise.at(mapping.window)
        for band, table in enumerate(self._gains):
            gain = np.square(table.at(mapping.window))
            for layer in layers:
                layer[band] /= gain
        return [interpolate(layer, mapping.lines, mapping.pixels) * mapping.factor for layer in layers]

    def radar_window(self) -> Window | None:
        """The part of the radar image that lies on the map, roughly."""
        rows, cols = np.meshgrid(*(np.linspace(0, length, 9) for length in self.shape[1:]))
        lines, pixels, _ = self._on_grid_heights(*self._to_degrees.transform(*self.header.transform * (cols, rows)))
        return around(lines, pixels, 1).overlap(Window.covering(self.powers.shape))

    def _mapping(self, window: Window) -> Mapping | None:
        factor: Any
        if self._dem is None:
            lattice = Lattice(self.header.transform, window, self._to_degrees)
            nodes = self._on_grid_heights(lattice.lon, lattice.lat)
            lines, pixels = map(lattice.spread, nodes[:2])
            factor = lattice.spread(np.tan(nodes[2])) if self._flattened else 1.0
        else:
            # One pixel more on each side gives the slopes.
            outer = Window(window.top - 1, window.left - 1, window.bottom + 1, window.right + 1)
            (heights, known), places = self._on_dem(self._dem, self.header.transform, outer)
            lines, pixels, incidence, known = (each[1:-1, 1:-1].copy() for each in (*places, known))
            factor = self._flattening(self._dem, window, heights, incidence) if self._flattened else np.float32(1)
            factor = np.where(known, factor, np.nan)
        if not (part := around(lines, pixels, 1).overlap(Window.covering(self.powers.shape))):
            return None
        return Mapping(part, lines - part.top, pixels - part.left, factor)

    def _on_grid_heights(self, lon: Array, lat: Array) -> Array:
        places = self._geometry.locate(lon, lat, 0.0)
        for _ in range(HEIGHT_ROUNDS):
            places = self._geometry.locate(lon, lat, self._geometry.grid_height(*places[:2]))
        return places

    def _on_dem(self, dem: Dem, transform: Affine, window: Window) -> tuple[tuple[Array, Array], list[Array]]:
        """The heights and where they are known; then the lines, the pixels and the incidence on level ground."""
        lattice = Lattice(transform, window, self._to_degrees)
        heights, known = dem.heights(lattice)
        low, middle, high = (self._geometry.locate(lattice.lon, lattice.lat, n * HEIGHT_STEP) for n in range(3))
        curve, level = (high + low) / 2 - middle, heights / np.float32(HEIGHT_STEP)
        terms = zip(low, middle - low - curve, curve, strict=True)
        spread = lattice.spread
        return (heights, known), [spread(a) + level * (spread(b) + level * spread(c)) for a, b, c in terms]

    def _ray_grid(self) -> Affine:
        """From cells whose rows run away from the radar, to the map's pixels."""
        lon, lat = (each[len(each) // 2, [0, -1]] for each in (self._geometry.lon, self._geometry.lat))
        cols, rows = ~self.header.transform * self._to_degrees.transform(lon, lat, direction="INVERSE")
        # The grid's ends lie at unlike heights, but that moves them along the range alone.
        angle = np.degrees(np.arctan2(rows[1] - rows[0], cols[1] - cols[0]))
        return Affine.rotation(angle) * Affine.scale(RAY_CELL)

    def _flattening(self, dem: Dem, window: Window, heights: Array, incidence: Array) -> Array:
        """The tangent of the local incidence in the zero-Doppler plane, and NaN in layover and shadow."""
        size, rays = float(self._geometry.spacing), self._rays
        rise = rays.a * (heights[1:-1, 2:] - heights[1:-1, :-2]) + rays.d * (heights[2:, 1:-1] - heights[:-2, 1:-1])
        local = incidence - np.arctan(rise / (2 * RAY_CELL * size))

        rows, cols = (np.arange(*span, dtype=np.float32) + 0.5 for span in window.span)
        along, across = (each - 0.5 for each in ~rays * (cols, rows[:, None]))
        cells, reach = around(across, along, 0), int(RAY_REACH / (RAY_CELL * size))
        cells = replace(cells, left=cells.left - reach, right=cells.right + reach)
        (ground, _), (_, pixels, angles) = self._on_dem(dem, self.header.transform * rays, cells)
        seen = (local > 0) & (local < np.pi / 2)
        if (hidden := obscured(ground, pixels, angles, RAY_CELL * size)).any():
            seen &= nearest(hidden[None].astype(np.float32), across - cells.top, along - cells.left)[0] == 0
        return np.where(seen, np.tan(local), np.nan)
