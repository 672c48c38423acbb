"""CPU time of `zonal_statistics` beside exactextract, and how often its error bars hold."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from measuring import cpu_seconds
from results import record
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE, PARCELS = 2048, 10_000


def rows(rng: np.random.Generator) -> Iterator[tuple]:
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, SIDE, (PARCELS, 2)))))
    cells = shapely.intersection(cells, shapely.box(0, 0, SIDE, SIDE))
    features = [{"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(cell)} for cell in cells]
    for looks, correlation in ((1, 0), (4, 0.5)):
        image = np.float32([speckle.simulate((SIDE, SIDE), looks, correlation, rng=rng) for _ in range(2)])
        bands = [NumPyRasterSource(band[::-1], 0, 0, SIDE, SIDE, name=f"b{n}") for n, band in enumerate(image)]
        ours = partial(fw.zonal_statistics, image, cells)
        theirs = partial(exact_extract, bands, features, ["mean", "count"], output="pandas")
        table, means = ours(), theirs().filter(like="mean").to_numpy().ravel()
        yield (
            f"{looks} look{'s' * (looks > 1)}, correlation {correlation}",
            f"{np.abs(table['mean'] / means - 1).max():.0e}",
            f"{np.mean(np.abs(table['mean'] - 1) < 1.96 * table['std_error']):.0%}",
            f"{cpu_seconds(ours, 2) / cpu_seconds(theirs, 2):.2f}",
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        headings = "Speckle", "Largest difference of means", "Truth within 1.96 errors", "CPU time over exactextract's"
        record("zonal", headings, rows(np.random.default_rng(0)))
