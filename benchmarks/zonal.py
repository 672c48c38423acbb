"""CPU time of `zonal_statistics` beside exactextract, and how often its error bars hold. Prints a table."""

from functools import partial

import numpy as np
import shapely
from denoise import cpu_seconds, row
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from threadpoolctl import threadpool_limits

import fieldwise as fw
from fieldwise.noise import speckle

SIDE, PARCELS = 2048, 10_000

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, SIDE, (PARCELS, 2)))))
    cells = shapely.intersection(cells, shapely.box(0, 0, SIDE, SIDE))
    features = [{"type": "Feature", "properties": {}, "geometry": shapely.geometry.mapping(cell)} for cell in cells]
    row("Speckle", "Largest difference of means", "Truth within 1.96 errors", "CPU time over exactextract's")
    row(*["---"] * 4)
    for looks, correlation in ((1, 0), (4, 0.5)):
        image = np.float32([speckle.simulate((SIDE, SIDE), looks, correlation, rng=rng) for _ in range(2)])
        bands = [NumPyRasterSource(band[::-1], 0, 0, SIDE, SIDE, name=f"b{n}") for n, band in enumerate(image)]
        ours = partial(fw.zonal_statistics, image, cells)
        theirs = partial(exact_extract, bands, features, ["mean", "count"], output="pandas")
        with threadpool_limits(1):
            table, means = ours(), theirs().filter(like="mean").to_numpy().ravel()
            row(
                f"{looks} look{'s' * (looks > 1)}, correlation {correlation}",
                f"{np.abs(table['mean'] / means - 1).max():.0e}",
                f"{100 * np.mean(np.abs(table['mean'] - 1) < 1.96 * table['std_error']):.0f}%",
                f"{cpu_seconds(ours, 2) / cpu_seconds(theirs, 2):.2f}",
            )
