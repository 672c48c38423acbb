"""Wall time of every task through every interface, over that of the fastest usual recipe."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory

import dask
import numpy as np
import pyogrio.raw
import rasterio
import recipes
import shapely
import xarray as xr
from jobs import JOBS, Inputs, Job, Land
from results import record

CHIP, LARGE, MIDDLE, SPECTRAL, BANDS, CHUNK = 128, 2560, 1024, 192, 200, 512
COLUMNS = {
    "chip": ("Chip: numpy", "chunked", "command", "first command"),
    "large": ("Large: numpy", "chunked", "command"),
    "bands": ("200 bands",),
    "missing": ("Half missing",),
}
# A quick job is repeated until this much time has gone, and its best run counts.
PATIENCE = 1.5
Times = Iterator[tuple[float, float] | None]


def seconds(work: Callable[[], object], patience: float = PATIENCE) -> float:
    times: list[float] = []
    while not times or (sum(times) < patience and len(times) < 5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def chunked(job: Job, inputs: Inputs) -> None:
    first = "time" if job.inputs is Land.series else "band"
    arrays = (xr.DataArray(values, dims=(first, "y", "x")).chunk(y=CHUNK, x=CHUNK) for values in inputs)
    dask.compute(job.call(*arrays))


def saved(inputs: Inputs, folder: str) -> list[str]:
    grid = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6), "tiled": True}
    paths = [f"{folder}/{number}.tif" for number in range(len(inputs))]
    for path, values in zip(paths, inputs, strict=True):
        with rasterio.open(path, "w", "GTiff", *values.shape[::-1], dtype=values.dtype, **grid) as dataset:
            dataset.write(values)
    zones = shapely.transform(recipes.parcels(inputs[0].shape), lambda points: (5e5, 5e6) + points * (10, -10))
    pyogrio.raw.write(f"{folder}/zones.gpkg", shapely.to_wkb(zones), [], [], geometry_type="Polygon", crs=grid["crs"])
    return paths


def python(*arguments: str, **variables: str) -> Callable[[], object]:
    """Runs with a new, empty folder for `{folder}`."""

    def run() -> None:
        with TemporaryDirectory() as folder:
            words = [word.replace("{folder}", folder) for word in arguments]
            subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | variables)

    return run


def interfaces(job: Job, inputs: Inputs, first: bool) -> Times:
    theirs = seconds(partial(job.recipe, *inputs))
    yield seconds(partial(job.call, *inputs)), theirs
    yield seconds(partial(chunked, job, inputs)), theirs
    with TemporaryDirectory() as folder:
        paths = saved(inputs, folder)
        names = {"out": "{folder}/out", "zones": f"{folder}/zones.gpkg"}
        words = ["-m", "fieldwise", *(word.format(*paths, **names) for word in job.command.split())]
        script = seconds(python(recipes.__file__, job.recipe.__name__, *paths, "{folder}/out.tif"))
        yield seconds(python(*words)), script
        if first:
            yield seconds(python(*words, NUMBA_CACHE_DIR=f"{folder}/kernels"), 0), script


def clouded(land: Land, inputs: Inputs) -> Inputs:
    """Half of each image is missing, in patches. The dates of a series each have their own."""
    image, *rest = inputs
    image = np.array([np.where(land.smooth(12) > 0, np.nan, layer) for layer in image])
    return image, *(
        np.where(np.isnan(image), np.nan, o) if o.shape == image.shape and o.dtype == "f" else o for o in rest
    )


def measure(job: Job, case: str, seed: int) -> Times:
    if case in ("chip", "large"):
        yield from interfaces(job, job.inputs(Land(CHIP if case == "chip" else LARGE, 1, seed)), case == "chip")
    elif case == "bands" and not job.many_bands:
        yield None
    else:
        land = Land(SPECTRAL, BANDS, seed) if case == "bands" else Land(MIDDLE, 1, seed)
        # No recipe takes missing pixels, so each has the whole scene.
        whole = job.inputs(land)
        inputs = clouded(land, whole) if case == "missing" else whole
        yield seconds(partial(job.call, *inputs)), seconds(partial(job.recipe, *whole))


def cell(times: tuple[float, float] | None, absolute: bool) -> str:
    if times is None:
        return ""
    ours, theirs = times
    return f"{ours:.3g} / {theirs:.3g}" if absolute else f"{float(f'{ours / theirs:.2g}'):g}"


def row(name: str, cases: list[str], seed: int, absolute: bool) -> list[str]:
    job = JOBS[name]
    # Load the kernels, and the recipe's libraries, before any clock starts.
    for function in (job.call, job.recipe):
        function(*job.inputs(Land(CHIP, 1, seed)))
    return [name, *(cell(times, absolute) for case in cases for times in measure(job, case, seed))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"any of: {'; '.join(JOBS)}")
    parser.add_argument("--cases", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", action="store_true", help="print both times, and not their ratio")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="skimage|sklearn|recipes")
    headings = ["Task", *(heading for case in options.cases for heading in COLUMNS[case])]
    whole = options.jobs == list(JOBS) and options.cases == list(COLUMNS) and not options.seconds
    rows = (row(name, options.cases, options.seed, options.seconds) for name in options.jobs)
    record("speed", headings, rows, keep=whole)
