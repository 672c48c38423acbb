"""A restored image and its error bars, as files."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import PathLike
from fieldwise.io.readers.opening import open_scene
from fieldwise.io.writers.saving import RasterOutput, copy_rasters, raster_sinks
from fieldwise.tasks.denoising.result import Restoration


def restoration_outputs(
    image: PathLike, std: PathLike | None, shape: tuple[int, int, int], header: Header
) -> list[RasterOutput]:
    return [
        RasterOutput(Path(image), shape, header, "float64" if header.needs_double else "float32"),
        RasterOutput(std, shape, replace(header, picture_dtype=None, band_colours=(), needs_double=False)),
    ]


def restoration_sinks(
    image: PathLike, std: PathLike | None, shape: tuple[int, int, int], header: Header, *, cog: bool, overwrite: bool
) -> AbstractContextManager[list[Sink | None]]:
    """Sinks for an image and, if it has a path, its error bars."""
    return raster_sinks(restoration_outputs(image, std, shape, header), cog=cog, overwrite=overwrite)


def save_restoration(result: Restoration, path: PathLike, std: PathLike | None, *, cog: bool, overwrite: bool) -> None:
    with open_scene(result.image, series=True) as image:
        shape = image.shape
    with restoration_sinks(path, std, shape, result.header, cog=cog, overwrite=overwrite) as sinks:
        copy_rasters([result.image, result.std], sinks)
