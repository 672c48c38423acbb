"""Wall time through each interface, beside Orfeo ToolBox where it is installed. Prints a Markdown table."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import peers
import rasterio
import xarray as xr
from denoise import METHODS, error_db, row

import fieldwise as fw
from fieldwise.models import scenes, speckle

LOOKS = 4


def seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(side: int, folder: Path, rng: np.random.Generator) -> None:
    truth = scenes.farmland((side, side), rng=rng).clip(max=0.5)
    noisy = (truth * speckle.simulate(truth.shape, LOOKS, 0.45, rng=rng)).astype(np.float32)
    source, target = folder / "in.tif", folder / "out.tif"
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(source, "w", "GTiff", side, side, 1, dtype="float32", tiled=True, **grid) as dataset:
        dataset.write(noisy, 1)

    def command(arguments: list[str]) -> tuple[float, float]:
        spent = seconds(partial(subprocess.run, arguments, check=True, capture_output=True))
        with rasterio.open(target) as written:
            return spent, error_db(written.read(1) ** 0.5, truth**0.5)

    orfeo = peers.orfeo_command(source, target, LOOKS)
    peer = command(orfeo) if orfeo else None
    for method in METHODS:
        plain, labelled = (
            seconds(partial(fw.denoise, i, method)) for i in (noisy, xr.DataArray(noisy, dims=("y", "x")))
        )
        spent, error = command(
            [sys.executable, "-m", "fieldwise", "denoise", source, target, "--overwrite", "--method", method]
        )
        against = (f"{spent / peer[0]:.1f}", f"{peer[1] - error:+.1f}") if peer else ("", "")
        row(f"{side} x {side}, {method}", f"{labelled / plain:.2f}", f"{spent / plain:.1f}", *against)


if __name__ == "__main__":
    row("Wall time", "xarray / numpy", "command / numpy", "command / Orfeo", "dB gained on Orfeo")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as name:
        for size in (256, 6144):
            compare(size, Path(name), np.random.default_rng(2))
