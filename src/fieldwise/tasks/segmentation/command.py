"""fieldwise segment"""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages


@options.shared(options.reading, options.writing)
def segment(
    inputs: options.Inputs,
    output: Annotated[str, Argument(metavar="OUT", help="Polygons (.gpkg, .geojson, .fgb, .shp) or labels (.tif).")],
    snake: Annotated[bool, Option("--snake", help="Outline one object on its background.")] = False,
    detail: options.Detail = 1,
    min_area: options.MinArea = 0,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Split a raster into regions."""
    from fieldwise.tasks.segmentation.api import segment_file

    with messages(quiet) as voice:
        result = segment_file(
            inputs, output, snake=snake, detail=detail, min_area=min_area, **voice.callbacks, **keywords
        )
        found = voice.regions(result)
    if as_json:
        print(json.dumps({"output": output} | found))
