"""fieldwise change"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb


@verb(options.noise, options.terrain, options.reading, options.writing)
def change(
    voice: Messages,
    before: Annotated[str, Argument(metavar="BEFORE", help="The earlier raster.")],
    after: Annotated[str, Argument(metavar="AFTER", help="The later one, with the same grid and bands.")],
    output: Annotated[
        str,
        Argument(metavar="OUT", help="A raster (.tif, .zarr, .nc) or polygons (.gpkg, .geojson, .fgb, .shp)."),
        Writes(),
    ],
    probability: Annotated[
        str | None, Option(metavar="PATH", help="Also write the probability of change."), Writes()
    ] = None,
    **keywords: Any,
) -> Findings:
    """Map what grew darker or brighter between two dates."""
    from fieldwise.tasks.change.api import detect_change_file

    voice.say(found := detect_change_file(before, after, output, probability=probability, **keywords))
    return vars(found)
