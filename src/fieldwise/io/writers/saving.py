"""Raster outputs: the choice of format, and the sinks that write them safely."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from fieldwise.core.errors import FieldwiseError, InputError, WriteError
from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import PathLike
from fieldwise.core.window import Window, tile_side
from fieldwise.io.gdal import CACHE_BYTES, gdal_reason
from fieldwise.io.readers.opening import cube_format, open_scene
from fieldwise.io.writers import geotiff, png
from fieldwise.io.writers.staging import staged

Format = Literal["geotiff", "cog", "png", "zarr", "netcdf"]
# The longer endings come first.
FORMATS: dict[str, Format] = {".cog.tif": "cog", ".cog": "cog", ".tif": "geotiff", ".tiff": "geotiff", ".png": "png"}


@dataclass(frozen=True)
class RasterOutput:
    """One result of a task. With no path, it is not wanted."""

    path: PathLike | None
    shape: tuple[int, int, int]
    header: Header
    dtype: str = "float32"


@contextmanager
def raster_sinks(outputs: Sequence[RasterOutput], *, cog: bool, overwrite: bool) -> Iterator[list[Sink | None]]:
    """A sink for each output that has a path. The files appear together, when the block succeeds."""
    wanted = {n: output.path for n, output in enumerate(outputs) if output.path is not None}
    for n, path in wanted.items():
        if not (kind := raster_format(path, cog)) or (kind == "png" and "float" not in outputs[n].dtype):
            pictures = ", .png" * ("float" in outputs[n].dtype)
            raise InputError(f"The ending of {path} picks no format: use .tif, .cog.tif{pictures}, .zarr or .nc.")
        if kind == "png" and outputs[n].shape[0] not in (1, 3):
            raise InputError(f"A PNG holds one band or three, not {outputs[n].shape[0]}: write a .tif.")
        if overwrite and cube_format(path) and Path(path).exists():
            from fieldwise.io.writers.cubes import refuse_other_contents

            refuse_other_contents(Path(path), outputs[n].header, outputs[n].shape[0])
    inputs = [name for output in outputs for name in output.header.files]
    with staged(list(wanted.values()), inputs, overwrite=overwrite) as paths, reporting_failure(*wanted.values()):
        scratch = dict(zip(wanted, paths, strict=True))
        with raster_writers([replace(output, path=scratch.get(n)) for n, output in enumerate(outputs)], cog) as sinks:
            yield sinks


@contextmanager
def raster_writers(outputs: Sequence[RasterOutput], cog: bool) -> Iterator[list[Sink | None]]:
    """Sinks that write straight to their paths."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(raster_sink(Path(one.path), one.shape, one.header, one.dtype, cog))
            if one.path
            else None
            for one in outputs
        ]


@contextmanager
def reporting_failure(*outputs: PathLike) -> Iterator[None]:
    try:
        yield
    except FieldwiseError:
        raise
    except (OSError, RasterioError, CPLE_BaseError) as error:
        names = " and ".join(map(str, outputs))
        raise WriteError(f"Cannot write {names} ({gdal_reason(error)}): check that the disk has room.") from error


def copy_rasters(results: Sequence[Any], sinks: Sequence[Sink | None]) -> None:
    """Write results of any kind of array to their sinks, as floating point. Lazy ones are computed once, together."""
    wanted = [(result, sink) for result, sink in zip(results, sinks, strict=True) if sink is not None]
    with ExitStack() as stack:
        scenes = [stack.enter_context(open_scene(result, series=True)) for result, _ in wanted]
        if all(scene.lazy is not None for scene in scenes):
            from fieldwise.core.chunks import store

            store([scene.lazy for scene in scenes], [sink for _, sink in wanted])
            return
        for window in Window.covering(scenes[0].shape).tiles(tile_side(scenes[0].shape)):
            for scene, (_, sink) in zip(scenes, wanted, strict=True):
                sink.write(window, scene.read(window))


def copy_labels(labels: Any, sink: Sink) -> None:
    for window in Window.covering(labels.shape).tiles(tile_side((1, labels.shape[0], labels.shape[1]))):
        sink.write(window, np.asarray(labels[window.index])[None])


def raster_format(output: PathLike, cog: bool) -> Format | None:
    chosen = next((kind for ending, kind in FORMATS.items() if str(output).lower().endswith(ending)), None)
    return "cog" if cog and chosen == "geotiff" else chosen or cube_format(output)


@contextmanager
def raster_sink(
    path: Path, shape: tuple[int, int, int], header: Header, dtype: str, cog: bool = False
) -> Iterator[Sink]:
    """Floating-point rasters mark missing pixels by NaN. Integer ones are labels, and mark them by zero."""
    kind = raster_format(path, cog)
    if cube_format(path):
        from fieldwise.io.writers.cubes import cube_sink

        with cube_sink(path, shape, header, dtype, kind == "zarr") as cube:
            yield cube
        return
    # GDAL's COG and PNG drivers would hold a raster written by window in memory, so they copy a finished GeoTIFF.
    tiles = path if kind == "geotiff" else path.with_name(path.name + ".tiles.tif")
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        with geotiff.geotiff_sink(tiles, shape, header, dtype) as sink:
            yield sink
        if kind == "cog":
            resampling = "average" if "float" in dtype else "nearest"
            rasterio.shutil.copy(
                tiles, path, driver="COG", predictor="yes", level=1, resampling=resampling, **geotiff.COMPRESSION
            )
            geotiff.check_whole(path)
        elif kind == "png":
            png.convert(tiles, path, header)
