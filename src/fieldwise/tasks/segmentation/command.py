"""fieldwise segment"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb


@verb(options.noise, options.reading, options.writing)
def segment(
    voice: Messages,
    inputs: options.Inputs,
    output: Annotated[
        str, Argument(metavar="OUT", help="Polygons (.gpkg, .geojson, .fgb, .shp) or labels (.tif)."), Writes(".gpkg")
    ],
    snake: Annotated[bool, Option("--snake", help="Outline one object on its background.")] = False,
    detail: options.Detail = 1,
    min_area: options.MinArea = 0,
    **keywords: Any,
) -> Findings:
    """Split a raster into regions."""
    from fieldwise.tasks.segmentation.api import segment_file

    voice.say(regions := segment_file(inputs, output, snake=snake, detail=detail, min_area=min_area, **keywords))
    return regions.to_dict()
