"""Zonal statistics, as a pandas table or into a file."""

from typing import TYPE_CHECKING, Any, Unpack

from fieldwise.core.types import PathLike
from fieldwise.engine.options import ProductFileOptions, ProductOptions, with_options
from fieldwise.engine.runner import Runner
from fieldwise.io.types import Image
from fieldwise.noise.description import Noise
from fieldwise.tasks.zonal.task import ZonalTask

if TYPE_CHECKING:
    import pandas as pd


@with_options
def zonal_statistics(
    image: Image, polygons: Any, times: Any = None, *, layer: str | None = None, **options: Unpack[ProductOptions]
) -> "pd.DataFrame":
    """The mean of an image or a series within each polygon, with its standard error.

    Each pixel counts by the share of it that the polygon covers. Radar is averaged as power, whatever its units. The
    error is that which the identified noise leaves in the mean, with its correlation between neighbours.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        One image, or a series as `denoise_series` takes it. Give it with its noise still in.
    polygons : path, GeoDataFrame, or shapely geometries
        In any coordinate system. Those that name none are in the image's or, if that has none, in its pixels.
    times : sequence, path or str, optional
        A date for each frame. Without them, dates come from a time coordinate or from the names of files or bands.
    layer : str, optional
        The layer of a vector file that has several.
    **options

    Returns
    -------
    pandas.DataFrame
        A row for each zone, date and band: `zone` (from 0), `band`, `time`, `mean` and `std_error` (in the image's
        units), `pixels` (the valid area), and then the polygons' own attributes. `.attrs["noise"]` names the noise.

    Examples
    --------
    >>> import numpy as np, shapely
    >>> image = 0.2 * np.random.default_rng(0).gamma(4, 1 / 4, (128, 128))
    >>> row = zonal_statistics(image, [shapely.box(10, 10, 60, 60.5)]).iloc[0]
    >>> print(f"{row['mean']:.2f} +- {row['std_error']:.3f} from {row['pixels']:.0f} pixels")
    0.20 +- 0.002 from 2525 pixels
    """
    import pandas as pd

    with Runner(options) as run:
        run.run(task := ZonalTask(run, image, polygons, times, layer), [None, None])
        table = pd.DataFrame(task.rows())
    if isinstance(task.band_names[0], str):
        table["band"] = pd.Categorical(table["band"], list(dict.fromkeys(task.band_names)), ordered=True)
    table.attrs["noise"] = str(task.noises[0])
    return table


@with_options
def zonal_statistics_file(
    image: Image,
    polygons: Any,
    output: PathLike,
    times: Any = None,
    *,
    layer: str | None = None,
    **options: Unpack[ProductFileOptions],
) -> Noise:
    """Write the table of `zonal_statistics`, in memory that does not grow with the image's area.

    Parameters
    ----------
    image : array, DataArray, path, or list of paths
        One image, or a series as `denoise_series` takes it. Give it with its noise still in.
    polygons : path, GeoDataFrame, or shapely geometries
        In any coordinate system. Those that name none are in the image's or, if that has none, in its pixels.
    output : path
        A `.csv` or, with each row's polygon, a `.gpkg`, `.geojson` or `.fgb`. It appears only when it is whole.
    times : sequence, path or str, optional
        A date for each frame. Without them, dates come from a time coordinate or from the names of files or bands.
    layer : str, optional
        The layer of a vector file that has several.
    **options

    Returns
    -------
    Noise
        What was identified, for each band of each date.

    Examples
    --------
    >>> import tempfile, shapely, fieldwise as fw
    >>> image = fw.simulate(shape=(64, 64)).image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     zonal_statistics_file(image, [shapely.box(8, 8, 40, 40)], f"{folder}/zones.csv").kind
    'speckle'
    """
    with Runner(options, output=output) as run:
        return run.write(ZonalTask(run, image, polygons, times, layer)).noises[0]
