"""CPU time and memory of `backscatter` on a simulated dual-polarised Sentinel-1 download. It needs 7 GB of disk.

An argument divides the number of lines, for a quicker look. Any further ones choose among the runs: raw, despeckled.
"""

import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from measuring import usage
from rasterio.transform import from_origin
from rasterio.windows import Window
from results import record
from scipy import ndimage

from fieldwise.models import scenes
from fieldwise.noise import speckle

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sentinel1 import Pass, write_product

LINES, PIXELS, STRIP = 16_700, 26_000, 500
RUNS = {"raw": ["--raw"], "despeckled": []}


def simulate(folder: Path, lines: int) -> None:
    """A deflated zip of TIFFs in strips, which is the slowest kind to read, and hills at one second of arc."""
    rng, view = np.random.default_rng(0), Pass(shape=(lines, PIXELS))
    strip_view = Pass(shape=(STRIP, PIXELS))
    land = np.tile(scenes.farmland((STRIP, 2000), rng=rng).astype(np.float32), PIXELS // 2000)
    small = write_product(folder, Pass(), np.ones((2, *Pass.shape)))
    tables = dict(zip(("calibration-", "noise-"), view.tables(old=False), strict=True))
    with zipfile.ZipFile(small) as pattern, zipfile.ZipFile(folder / "S1.zip", "w", 8, compresslevel=1) as product:
        for name in pattern.namelist():
            if not name.endswith(".tiff"):
                text = next((text for kind, text in tables.items() if f"/{kind}" in name), view.annotation())
                product.writestr(name, text if name.endswith(".xml") else pattern.read(name))
                continue
            power = land * strip_view.gain() * (1 if "-vv-" in name else 0.25) + strip_view.thermal()
            power *= speckle.simulate(land.shape, 4, 0.45, rng=rng)
            with rasterio.open(folder / "image.tif", "w", "GTiff", PIXELS, lines, 1, dtype="uint16") as image:
                for top in range(0, lines, STRIP):
                    strip = np.sqrt(power[: lines - top]).astype(np.uint16) + 1
                    image.write(strip, 1, window=Window(0, top, PIXELS, len(strip)))
            product.write(folder / "image.tif", name)
    hills = 4000 * ndimage.gaussian_filter(rng.standard_normal((720, 720), np.float32), 12, mode="wrap") + 400
    grid = {"crs": "EPSG:4326", "transform": from_origin(view.lon - 2.6, view.lat + 1.4, 1 / 3600, 1 / 3600)}
    with rasterio.open(
        folder / "dem.tif", "w", "GTiff", 26 * 720, 14 * 720, 1, dtype="float32", tiled=True, **grid
    ) as dem:
        for top in range(0, dem.height, 720):
            dem.write(np.tile(hills, 26), 1, window=Window(0, top, dem.width, 720))


def rows(shrink: str = "1", *runs: str) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, or its memory would count towards that of each command.
        subprocess.run([sys.executable, "-W", "ignore", __file__, "simulate", name, shrink], check=True)
        command = [sys.executable, "-m", "fieldwise", "backscatter", f"{name}/S1.zip", f"{name}/out.tif", "--jobs", "2"]
        command += ["--dem", f"{name}/dem.tif", "--radiometry", "gamma0", "--quiet"]
        for run in runs or RUNS:
            used = usage([*command, *RUNS[run]])
            yield run, f"{used.cpu_seconds:,.0f}", f"{used.peak_mib:.0f}"
            Path(name, "out.tif").unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["simulate"]:
        simulate(Path(sys.argv[2]), LINES // int(sys.argv[3]))
    else:
        record("backscatter", ("gamma0", "CPU seconds", "Peak MiB"), rows(*sys.argv[1:]), keep=not sys.argv[1:])
