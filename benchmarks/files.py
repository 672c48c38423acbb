"""Wall time and error of the command `denoise`, beside Orfeo ToolBox if it is installed."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import peers
import rasterio
from denoise import METHODS
from everything import seconds
from measuring import error_db
from results import record

from fieldwise.models import scenes
from fieldwise.noise import speckle

LOOKS = 4


def compare(side: int, folder: Path, rng: np.random.Generator) -> Iterator[tuple]:
    truth = scenes.farmland((side, side), rng=rng).clip(max=0.5)
    noisy = (truth * speckle.simulate(truth.shape, LOOKS, 0.45, rng=rng)).astype(np.float32)
    source, target = folder / "in.tif", folder / "out.tif"
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(source, "w", "GTiff", side, side, 1, dtype="float32", tiled=True, **grid) as dataset:
        dataset.write(noisy, 1)

    def command(arguments: list[str], target: Path) -> tuple[float, float]:
        spent = seconds(partial(subprocess.run, arguments, check=True, capture_output=True), patience=20)
        with rasterio.open(target) as written:
            return spent, error_db(written.read(1) ** 0.5, truth**0.5)

    if not (orfeo := peers.orfeo_command(source, folder / "lee.tif", LOOKS)):
        return
    peer = command(orfeo, folder / "lee.tif")
    for method in METHODS:
        spent, error = command(
            [sys.executable, "-m", "fieldwise", "denoise", source, target, "--overwrite", "--method", method], target
        )
        yield (f"{side} x {side}, {method}", f"{spent / peer[0]:.1f}", f"{peer[1] - error:+.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        rows = [row for size in (256, 6144) for row in compare(size, Path(name), np.random.default_rng(2))]
    # The manual's figures for Orfeo are those of whole_scene.py.
    record("files", ("Scene and method", "Wall time over Orfeo's", "dB gained on Orfeo"), rows, keep=False)
