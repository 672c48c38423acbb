"""A PNG picture, made from a finished GeoTIFF since GDAL's driver would hold it in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fieldwise.core.header import Header
from fieldwise.core.protocols import Sink
from fieldwise.core.types import Array
from fieldwise.io.gdal import open_dataset
from fieldwise.io.writers import geotiff
from fieldwise.io.writers.staging import check_ending

# Values that are not already grey levels are stretched between these percentiles.
STRETCH = (1, 99)
PREVIEW_SIDE = 1024


@contextmanager
def png_sink(path: Path, shape: tuple[int, int, int], header: Header, dtype: str) -> Iterator[Sink]:
    """Missing pixels become transparent. A stretch is recorded as each band's scale and offset."""
    tiles, picture = path.with_name("tiles.tif"), path.with_name("picture.tif")
    with geotiff.geotiff_sink(tiles, shape, header, dtype) as sink:
        yield sink
    with geotiff.gdal_writing(), open_dataset(tiles) as floats:
        _quantise(floats, picture, header)
    geotiff.check_whole(picture)
    geotiff.copy(picture, path, "PNG", write_metadata_as_text=True)
    check_ending(path, b"IEND\xaeB`\x82")


def _quantise(floats: Any, picture: Path, header: Header) -> None:
    given = header.picture_dtype
    dtype = np.dtype(f"u{np.dtype(given or 'uint8').itemsize}")
    top, blocks = np.iinfo(dtype).max, [block for _, block in floats.block_windows(1)]
    alpha, least = False, 0.0
    for block in blocks:
        values = floats.read(window=block)
        alpha, least = alpha or bool(np.isnan(values).any()), np.fmin.reduce(values, None, initial=least)
    if given:
        # A PNG has no sign, so negative grey levels are shifted.
        offsets, scales = np.full(floats.count, max(np.floor(least), np.iinfo(given).min)), np.ones(floats.count)
    else:
        offsets, scales = _stretch(floats, top)
    colours = {"photometric": "rgb" if floats.count == 3 else "minisblack", "alpha": "yes" if alpha else "unspecified"}
    shape = (floats.count + alpha, *floats.shape)
    with geotiff.create(picture, shape, header, dtype=dtype, tiled=True, **colours) as out:
        out.scales, out.offsets = [*scales, *[1] * alpha], [*offsets, *[0] * alpha]
        for block in blocks:
            levels = (floats.read(window=block) - offsets[:, None, None]) / scales[:, None, None]
            if alpha:
                levels = np.concatenate([levels, [top * np.isfinite(levels).all(axis=0)]])
            out.write(np.clip(np.nan_to_num(levels), 0, top).round().astype(dtype), window=block)


def _stretch(floats: Any, top: int) -> tuple[Array, Array]:
    preview = floats.read(out_shape=(floats.count, *(min(side, PREVIEW_SIDE) for side in floats.shape)))
    valid = [band[np.isfinite(band)].astype(float) for band in preview]
    lows, highs = np.transpose([np.percentile(band, STRETCH) if band.size else (0, top) for band in valid])
    return lows, np.where(highs > lows, (highs - lows) / top, 1)
