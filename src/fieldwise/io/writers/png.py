"""A PNG picture of a finished GeoTIFF."""

from pathlib import Path

import numpy as np
import rasterio.shutil

from fieldwise.core.header import Header
from fieldwise.io.gdal import open_dataset
from fieldwise.io.writers import geotiff

# Values that are not already grey levels are stretched between these percentiles.
STRETCH = (1, 99)
PREVIEW_SIDE = 1024


def convert(source: Path, target: Path, header: Header) -> None:
    """Missing pixels become transparent. A stretch is recorded as each band's scale and offset."""
    dtype = np.dtype(header.picture_dtype or "uint8")
    top = np.iinfo(dtype).max
    picture = source.with_name("picture.tif")
    with open_dataset(source) as floats:
        blocks = [block for _, block in floats.block_windows(1)]
        alpha = any(np.isnan(floats.read(window=block)).any() for block in blocks)
        offsets, scales = np.zeros(floats.count), np.ones(floats.count)
        if not header.picture_dtype:
            preview = floats.read(out_shape=(floats.count, *(min(side, PREVIEW_SIDE) for side in floats.shape)))
            valid = [band[np.isfinite(band)].astype(float) for band in preview]
            offsets, highs = np.transpose([np.percentile(band, STRETCH) if band.size else (0, top) for band in valid])
            scales = np.where(highs > offsets, (highs - offsets) / top, 1)
        colours = {
            "photometric": "rgb" if floats.count == 3 else "minisblack",
            "alpha": "yes" if alpha else "unspecified",
        }
        with geotiff.create(
            picture, (floats.count + alpha, *floats.shape), header, dtype=dtype, tiled=True, **colours
        ) as out:
            out.scales, out.offsets = [*scales, *[1] * alpha], [*offsets, *[0] * alpha]
            for block in blocks:
                levels = (floats.read(window=block) - offsets[:, None, None]) / scales[:, None, None]
                if alpha:
                    levels = np.concatenate([levels, [top * np.isfinite(levels).all(axis=0)]])
                out.write(np.clip(np.nan_to_num(levels), 0, top).round().astype(dtype), window=block)
    geotiff.check_whole(picture)
    rasterio.shutil.copy(picture, target, driver="PNG", write_metadata_as_text=True)
    with target.open("rb") as stream:
        stream.seek(max(target.stat().st_size - 8, 0))
        if stream.read(4) != b"IEND":
            raise OSError("it was cut short")
