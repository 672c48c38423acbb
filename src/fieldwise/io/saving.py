"""Raster outputs: the choice of format, and the sinks that write them safely."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from fieldwise.errors import FieldwiseError, InputError, OutputExistsError, WriteError
from fieldwise.io import geotiff, png
from fieldwise.io.gdal import CACHE_BYTES, gdal_reason, open_dataset
from fieldwise.io.opening import open_scene
from fieldwise.io.staging import staged
from fieldwise.results import Header, PathLike, Restoration
from fieldwise.tiling.protocols import Sink
from fieldwise.tiling.window import Window

Format = Literal["geotiff", "cog", "png"]
# The longer endings come first.
FORMATS: dict[str, Format] = {".cog.tif": "cog", ".cog": "cog", ".tif": "geotiff", ".tiff": "geotiff", ".png": "png"}


@contextmanager
def restoration_sinks(
    image: PathLike, std: PathLike | None, shape: tuple[int, int, int], header: Header, *, cog: bool, overwrite: bool
) -> Iterator[list[Sink | None]]:
    """Sinks for an image and, if it has a path, its error bars. The files appear when the block succeeds."""
    outputs = [image] if std is None else [image, std]
    for output in outputs:
        if not (kind := raster_format(output, cog)):
            raise InputError(f"The ending of {output} picks no format: use .tif, .cog.tif or .png.")
        if kind == "png" and shape[0] not in (1, 3):
            raise InputError(f"A PNG holds one band or three, not {shape[0]}: write a .tif.")
    with (
        staged(outputs, header.files, overwrite=overwrite) as paths,
        reporting_failure(*outputs),
        restoration_writers(paths, shape, header, cog) as sinks,
    ):
        yield sinks


@contextmanager
def restoration_writers(
    paths: list[Path], shape: tuple[int, int, int], header: Header, cog: bool
) -> Iterator[list[Sink | None]]:
    """Sinks that write straight to the path of an image, and to that of its error bars if there is one."""
    headers = header, replace(header, picture_dtype=None, band_colours=(), needs_double=False)
    with ExitStack() as stack:
        sinks = [
            stack.enter_context(raster_sink(path, shape, own, "float64" if own.needs_double else "float32", cog))
            for path, own in zip(paths, headers, strict=False)
        ]
        yield [*sinks, None][:2]


@contextmanager
def reporting_failure(*outputs: PathLike) -> Iterator[None]:
    try:
        yield
    except FieldwiseError:
        raise
    except (OSError, RasterioError, CPLE_BaseError) as error:
        names = " and ".join(map(str, outputs))
        raise WriteError(f"Cannot write {names} ({gdal_reason(error)}): check that the disk has room.") from error


def save_restoration(result: Restoration, path: PathLike, std: PathLike | None, *, cog: bool, overwrite: bool) -> None:
    with (
        open_scene(result.image) as image,
        open_scene(result.std) as spread,
        restoration_sinks(path, std, image.shape, result.header, cog=cog, overwrite=overwrite) as sinks,
    ):
        for window in Window.covering(image.shape).tiles(geotiff.MOST_BLOCK_SIDE):
            for scene, sink in zip((image, spread), sinks, strict=True):
                if sink:
                    sink.write(window, scene.read(window))


def wrote_raster(path: Path) -> bool:
    try:
        with open_dataset(path) as dataset:
            return bool(dataset.tags().get(geotiff.SOFTWARE_TAG, "").startswith(geotiff.SOFTWARE))
    except RasterioError:
        return False


def refuse_foreign(output: PathLike, is_ours: Callable[[Path], bool] = wrote_raster) -> None:
    """A wildcard puts the last scene where OUT belongs, so after several inputs only our own files are replaced."""
    if not Path(output).is_file() or is_ours(Path(output)):
        return
    raise OutputExistsError(
        f"{output} follows several inputs and fieldwise did not write it, so it is kept: name a new file last."
    )


def raster_format(output: PathLike, cog: bool) -> Format | None:
    chosen = next((kind for ending, kind in FORMATS.items() if str(output).lower().endswith(ending)), None)
    return "cog" if cog and chosen == "geotiff" else chosen


@contextmanager
def raster_sink(
    path: Path, shape: tuple[int, int, int], header: Header, dtype: str, cog: bool = False
) -> Iterator[Sink]:
    """Floating-point rasters mark missing pixels by NaN. Integer ones are labels, and mark them by zero."""
    kind = raster_format(path, cog)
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
