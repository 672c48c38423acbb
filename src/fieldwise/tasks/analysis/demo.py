"""A whole job on a simulated radar scene, for a first look."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from fieldwise.core.header import Header
from fieldwise.core.window import Window
from fieldwise.engine.runner import Runner
from fieldwise.io.writers.rasters import Raster
from fieldwise.models import scenes
from fieldwise.noise import speckle
from fieldwise.noise.description import Noise
from fieldwise.tasks.analysis.api import analyze

SHAPE = (512, 512)
# About what a Sentinel-1 ground-range product has, on its 10 m grid.
LOOKS, CORRELATION = 4, 0.45
HEADER = Header(crs=CRS.from_epsg(32631), transform=Affine(10, 0, 660_000, 0, -10, 5_820_000))


def run_demo(folder: Path, identified: Callable[[Noise], None], **options: Any) -> list[Path]:
    """Simulate a georeferenced scene as `scene.tif`, and analyse it. Returns the files written."""
    scene = folder / "scene.tif"
    rng = np.random.default_rng(3)
    noisy = scenes.farmland(SHAPE, rng=rng) * speckle.simulate(SHAPE, LOOKS, CORRELATION, rng=rng)
    with Runner(options, output=scene) as run:
        run.make_folder(folder)
        with run.sinks([Raster("output", (1, *SHAPE), HEADER)]) as (sink,):
            sink.write(Window.covering(SHAPE), noisy[None])
    return [scene, *analyze(scene, folder, identified=identified, **options).files]
