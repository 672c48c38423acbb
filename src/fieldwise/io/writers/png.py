"""A PNG picture, made from a finished GeoTIFF since GDAL's driver would hold it in memory."""

import logging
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

# Values that are not already grey levels are stretched over their whole range. Where that is over so many times the
# range between these percentiles, as on radar, the picture would be nearly black, and so the tails are clipped.
MAX_TAILS, STRETCH = 2, (1, 99)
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
    alpha, least, most = False, np.nan, np.nan
    for block in blocks:
        values = floats.read(window=block).astype(float)
        alpha = alpha or bool(np.isnan(values).any())
        least, most = np.fmin(least, np.fmin.reduce(values, (1, 2))), np.fmax(most, np.fmax.reduce(values, (1, 2)))
    if given:
        # A PNG has no sign, so negative grey levels are shifted.
        shift = max(np.floor(np.fmin.reduce(least, initial=0)), np.iinfo(given).min)
        offsets, scales = np.full(floats.count, shift), np.ones(floats.count)
    else:
        offsets, highs = _limits(floats, np.nan_to_num([least, most]), _are_colours(header))
        scales = np.where(highs > offsets, (highs - offsets) / top, 1)
    colours = {"photometric": "rgb" if floats.count == 3 else "minisblack", "alpha": "yes" if alpha else "unspecified"}
    shape = (floats.count + alpha, *floats.shape)
    with geotiff.create(picture, shape, header, dtype=dtype, tiled=True, **colours) as out:
        out.scales, out.offsets = [*scales, *[1] * alpha], [*offsets, *[0] * alpha]
        for block in blocks:
            levels = (floats.read(window=block) - offsets[:, None, None]) / scales[:, None, None]
            if alpha:
                levels = np.concatenate([levels, [top * np.isfinite(levels).all(axis=0)]])
            out.write(np.clip(np.nan_to_num(levels), 0, top).round().astype(dtype), window=block)


def _are_colours(header: Header) -> bool:
    return "red" in header.band_colours or not (header.placed or any(header.band_names))


def _limits(floats: Any, ranges: Array, shared: bool) -> Array:
    """The values that become black and white in each band. Colours share theirs, or their hue would change."""
    preview = floats.read(out_shape=(floats.count, *(min(side, PREVIEW_SIDE) for side in floats.shape)))
    valid = [band[np.isfinite(band)].astype(float) for band in preview]
    bulk = np.transpose([np.percentile(band, STRETCH) if band.size else (0, 0) for band in valid])
    if shared:
        bulk, ranges = (np.outer([each.min(), each.max()], np.ones(floats.count)) for each in (bulk, ranges))
    if (clipped := (bulk[1] > bulk[0]) & (np.ptp(ranges, axis=0) > MAX_TAILS * np.ptp(bulk, axis=0))).any():
        logging.getLogger("fieldwise").warning("The PNG clips the darkest and the brightest 1%: a .tif keeps them.")
    return np.where(clipped, bulk, ranges)
