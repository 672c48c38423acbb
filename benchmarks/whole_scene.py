"""Time and memory on a simulated Sentinel-1 scene, beside Orfeo ToolBox. It needs 6 GB of disk, and a quarter hour."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from measuring import usage
from rasterio.windows import Window
from results import record

from fieldwise.models import scenes
from fieldwise.noise import speckle

ROWS, COLS = 17_000, 25_000
STRIP, LOOKS, CORRELATION = 1000, 4, 0.45


def simulate(path: Path, rows: int, cols: int) -> None:
    """Amplitude in strips, as Sentinel-1 is delivered, with a ragged border of zeros that no tag declares."""
    rng = np.random.default_rng(0)
    land = np.sqrt(scenes.farmland((1300, 1700), rng=rng))
    land = np.block([[land, land[:, ::-1]], [land[::-1], land[::-1, ::-1]]]).astype(np.float32)
    grain = np.sqrt(speckle.simulate((STRIP + 200, cols + 200), LOOKS, CORRELATION, rng=rng)).astype(np.float32)
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 5e6)}
    with rasterio.open(path, "w", "GTiff", cols, rows, 1, dtype="uint16", **grid) as out:
        for top in range(0, rows, STRIP):
            row, col = np.ogrid[top : min(top + STRIP, rows), :cols]
            down, across = rng.integers(200, size=2)
            amplitude = 500 * land[row % len(land), col % land.shape[1]] * grain[down:, across:][: len(row), :cols]
            inside = (col > 300 + row // 40) & (col < cols - 700 + row // 40) & (row > 20)
            out.write((inside * np.maximum(amplitude, 1)).astype(np.uint16), 1, window=Window(0, top, cols, len(row)))


def measure(name: str, command: list[str]) -> tuple:
    wall, cpu, peak = usage(command)
    return name, f"{wall:.0f}", f"{cpu / wall:.1f}", f"{peak:,.0f}"


def rows(shrink: int) -> Iterator[tuple]:
    import peers

    with tempfile.TemporaryDirectory() as name:
        scene, out = Path(name) / "scene.tif", Path(name) / "out.tif"
        # In a process of its own, or its memory would count towards that of each command.
        subprocess.run([sys.executable, __file__, str(shrink), str(scene)], check=True)
        fieldwise = [sys.executable, "-m", "fieldwise"]
        yield measure("`analyze`", [*fieldwise, "analyze", str(scene), f"{name}/results"])
        for method in ("auto", "fast"):
            yield measure(
                f"`denoise --method {method}`", [*fieldwise, "denoise", str(scene), str(out), "--method", method, "-q"]
            )
            out.unlink()
        if orfeo := peers.orfeo_command(scene, out, LOOKS):
            yield measure("Orfeo's Despeckle, Lee 7 x 7", orfeo)


if __name__ == "__main__":
    # An argument divides each side, for a quicker look.
    shrink = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    if len(sys.argv) > 2:
        simulate(Path(sys.argv[2]), ROWS // shrink, COLS // shrink)
    else:
        record("whole-scene", ("Command", "Seconds", "Cores busy", "Peak MiB"), rows(shrink), keep=shrink == 1)
