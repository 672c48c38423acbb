"""What a file's palette, alpha band and orientation mean."""

from itertools import product
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from fieldwise.core.types import Array
from fieldwise.core.window import Window
from fieldwise.io.readers import declarations, paths

# A lookup table for display is a ramp: it has many colours, and nearly every one is within this of the next.
MIN_RAMP_COLOURS, MAX_RAMP_STEP = 64, 16
# An indexed photograph uses at least this many colours.
MIN_PICTURE_COLOURS = 16
SAMPLE_SIDE, SAMPLES_ACROSS = 64, 4
ORIENTATION_TAG = 274


def palette(dataset: Any, band: int, path: str, placed: bool) -> Array | None:
    """The grey level, or the red, green and blue, of each index: NaN if transparent. None if it is only for display."""
    table = np.array(list(dataset.colormap(band).values()), np.float32).T
    levels, shown = table[:3], table[3] > 0
    if np.all(levels[:, shown] == levels[0, shown]):
        return np.where(shown, levels[:1], np.nan) if dataset.dtypes[band - 1] == "uint8" else None
    steps = np.abs(np.diff(levels)).max(axis=0)
    if np.count_nonzero(steps) >= MIN_RAMP_COLOURS and np.percentile(steps, 99) <= MAX_RAMP_STEP:
        return None
    if placed or len(np.unique(_sample(dataset, band))) < MIN_PICTURE_COLOURS:
        raise declarations.class_map(path, "a colour palette")
    return np.where(shown, levels, np.nan)


def mask_bands(dataset: Any) -> list[int]:
    """GDAL tags any fourth band of bytes as alpha. A mask is flat where it is not zero, and a measurement is not."""
    tagged = [band for band, role in enumerate(dataset.colorinterp, 1) if role == ColorInterp.alpha]
    if tagged == [4]:
        sample = _sample(dataset, 4)
        inner = sample[:, 1:, 1:]
        flat = (inner == sample[:, :-1, 1:]) & (inner == sample[:, 1:, :-1]) | (inner == sample.max())
        if np.sum(flat & (inner != 0)) < np.count_nonzero(inner) / 2:
            return []
    return tagged if dataset.count > 1 else []


def _sample(dataset: Any, band: int) -> Array:
    rows, cols = sides = np.minimum(dataset.shape, SAMPLE_SIDE)
    starts = np.linspace(0, dataset.shape - sides, SAMPLES_ACROSS).astype(int).T.tolist()
    windows = (Window(top, left, top + rows, left + cols) for top, left in product(*starts))
    return np.array([dataset.read(band, window=window.span) for window in windows])


def orientation(dataset: Any) -> int:
    """The EXIF code, from 1 to 8. GDAL reports it for some formats, and applies it for none."""
    code = dataset.tags().get("EXIF_Orientation")
    if not code and dataset.driver in ("GTiff", "PNG", "WEBP") and (file := paths.stored_file(dataset.name)):
        with file.open("rb") as stream:
            code = _tiff_orientation(stream) if dataset.driver == "GTiff" else _exif_orientation(stream, dataset.driver)
    return int(code) if str(code) in tuple("12345678") else 1


def _tiff_orientation(stream: Any) -> int:
    import tifffile

    return int(tifffile.TiffFile(stream).pages.first.tags.valueof(ORIENTATION_TAG, 1))


def _exif_orientation(stream: Any, driver: str) -> int:
    """`Image.open` would refuse a large picture, of which only the header is wanted."""
    from PIL import Image, PngImagePlugin, WebPImagePlugin

    exif = Image.Exif()
    picture = PngImagePlugin.PngImageFile(stream) if driver == "PNG" else WebPImagePlugin.WebPImageFile(stream)
    exif.load(picture.info.get("exif", b""))
    return int(exif.get(ORIENTATION_TAG, 1))
