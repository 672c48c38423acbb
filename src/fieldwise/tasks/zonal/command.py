"""fieldwise zonal"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.noise, options.terrain, options.reading, options.writing)
def zonal(
    voice: Messages,
    inputs: Annotated[
        list[str],
        Argument(metavar="IN...", help="A raster, or a series: a file for each date, their folder or a cube."),
    ],
    polygons: Annotated[str, Argument(metavar="POLYGONS", help="A vector file, in any coordinate system.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="A .csv or, with the polygons, a .gpkg, .geojson or .fgb."), options.Writes()
    ],
    dates: options.Dates = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of POLYGONS, if it has several.")] = None,
    **keywords: Any,
) -> Findings:
    """Tabulate the mean of each polygon, band and date, with its standard error."""
    from fieldwise.tasks.zonal.api import zonal_statistics_file

    return {"noise": zonal_statistics_file(inputs, polygons, output, dates, layer=layer, **keywords)}
