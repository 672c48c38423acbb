"""A whole job on a simulated radar scene, for a first look."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import from_origin

from fieldwise.api.denoising import denoise
from fieldwise.io.geotiff import geotiff_sink
from fieldwise.io.staging import staged, writing
from fieldwise.models import scenes, speckle
from fieldwise.report.figures import draw_radar_restoration
from fieldwise.results import Header, Noise
from fieldwise.tiling.window import Window

FILES = ("scene.tif", "denoised.tif", "std.tif", "comparison.png")
SHAPE = (512, 512)
# About what a Sentinel-1 ground-range product has, on its 10 m grid.
LOOKS, CORRELATION = 4, 0.45
HEADER = Header(crs=CRS.from_epsg(32631), transform=from_origin(660_000, 5_820_000, 10, 10))


def run_demo(folder: Path, *, overwrite: bool, identified: Callable[[Noise], None]) -> list[Path]:
    """Simulate a georeferenced scene, denoise its file blind, and draw the result. Returns the files written."""
    outputs = [folder / name for name in FILES]
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with staged(outputs, (), overwrite=overwrite) as (scene, denoised, std, figure):
        rng = np.random.default_rng(3)
        noisy = scenes.farmland(SHAPE, rng=rng) * speckle.simulate(SHAPE, LOOKS, CORRELATION, rng=rng)
        with writing(outputs[0]), geotiff_sink(scene, (1, *SHAPE), HEADER) as sink:
            sink.write(Window.covering(SHAPE), noisy[None])
        result = denoise(scene)
        identified(result.noise)
        result.save(denoised, std=std)
        with writing(outputs[-1]):
            draw_radar_restoration(noisy, result).savefig(figure)
    return outputs
