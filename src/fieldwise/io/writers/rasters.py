"""Raster outputs, and the table of their formats."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.errors import InputError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.window import Window, tile_side
from fieldwise.io.readers.opening import open_result, open_scene
from fieldwise.io.writers.provenance import Provenance

Writer = Callable[[Path, tuple[int, int, int], Header, str], AbstractContextManager[Sink]]
# The longest ending that fits picks the writer, whose libraries load only then.
WRITERS = {
    ".tif": "geotiff.geotiff_sink",
    ".tiff": "geotiff.geotiff_sink",
    ".cog.tif": "geotiff.cog_sink",
    ".cog": "geotiff.cog_sink",
    ".ome.tif": "microscopy.ome_sink",
    ".ome.tiff": "microscopy.ome_sink",
    ".png": "png.png_sink",
    ".zarr": "cubes.zarr_sink",
    ".nc": "cubes.netcdf_sink",
    ".nc4": "cubes.netcdf_sink",
}


@dataclass(frozen=True)
class Raster:
    """A `(band, row, col)` output. Floating-point ones mark missing pixels by NaN, and labels by zero."""

    name: str
    shape: tuple[int, int, int]
    header: Header
    dtype: Any = np.float32
    """In memory."""

    @property
    def is_labels(self) -> bool:
        return not np.issubdtype(self.dtype, np.floating)

    @property
    def stored_dtype(self) -> str:
        """A class map has the smallest type that holds its numbers, since only small ones can have a palette."""
        if not self.is_labels:
            return "float64" if self.header.needs_double else "float32"
        most = max(self.header.classes).number if self.header.classes else 2**16
        return next(name for name in ("uint8", "uint16", "int32") if np.iinfo(name).max >= most)

    @property
    def endings(self) -> tuple[str, ...]:
        return tuple(ending for ending in WRITERS if not (self.is_labels and ending == ".png"))

    def check(self, path: Path) -> None:
        ending = path.suffix.lower()
        if ending == ".png" and self.shape[0] not in (1, 3):
            raise InputError(f"A PNG holds one band or three, not {self.shape[0]}: write a .tif.")
        if path.name.lower().endswith((".ome.tif", ".ome.tiff")) and self.header.placed:
            raise InputError("An OME-TIFF cannot hold this scene's place on the map: write a plain .tif.")
        if WRITERS[ending].startswith("cubes") and path.exists():
            from fieldwise.io.writers.cubes import refuse_other_contents

            refuse_other_contents(path, self.header, self.shape[0])

    def is_ours(self, path: Path) -> bool:
        return Provenance.read(path) is not None

    def open(self, path: Path, cog: bool) -> AbstractContextManager[Sink]:
        entry = WRITERS["".join(path.suffixes)]
        module, function = (self._tiff_writer(cog) if entry == WRITERS[".tif"] else entry).split(".")
        writer: Writer = getattr(import_module(f"{__package__}.{module}"), function)
        return writer(path, self.shape, self.header, self.stored_dtype)

    def _tiff_writer(self, cog: bool) -> str:
        """A microscope's stack comes back in its own format. Only a GeoTIFF has a place for a legend."""
        if cog or not (scope := self.header.microscopy) or self.header.classes:
            return WRITERS[".cog" if cog else ".tif"]
        return WRITERS[".ome.tif"] if scope.ome or self.header.needs_double else "microscopy.imagej_sink"


def write_tile(sinks: Sequence[Sink | None], window: Window, results: Sequence[Any]) -> None:
    for sink, values in zip(sinks, results, strict=True):
        if sink is not None:
            sink.write(window, values)


def read_tiles(result: Any) -> Iterator[tuple[Window, Any]]:
    """A result in any kind of array, as `(band, row, col)` tiles in reading order."""
    with open_scene(result) as scene:
        for window in Window.covering(scene.shape).tiles(tile_side(scene.shape)):
            yield window, scene.read(window)


def copy_rasters(results: Sequence[Any], sinks: Sequence[Sink | None], channel_axis: int | None = None) -> None:
    """Write results of any kind of array to their sinks. Lazy ones are computed once, together."""
    wanted = [(result, sink) for result, sink in zip(results, sinks, strict=True) if sink is not None]
    with ExitStack() as stack:
        scenes = [stack.enter_context(open_result(result, channel_axis)) for result, _ in wanted]
        if scenes and all(scene.lazy is not None for scene in scenes):
            from fieldwise.core.chunks import store

            store([scene.lazy for scene in scenes], [sink for _, sink in wanted])
            return
        for scene, (_, sink) in zip(scenes, wanted, strict=True):
            for window in Window.covering(scene.shape).tiles(tile_side(scene.shape)):
                sink.write(window, scene.read(window))
