"""fieldwise change"""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages


@options.shared(options.reading, options.writing)
def change(
    before: Annotated[str, Argument(metavar="BEFORE", help="The earlier raster.")],
    after: Annotated[str, Argument(metavar="AFTER", help="The later one, with the same grid and bands.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="A raster (.tif, .zarr, .nc) or polygons (.gpkg, .geojson, .fgb, .shp).")
    ],
    probability: Annotated[str | None, Option(metavar="PATH", help="Also write the probability of change.")] = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Map what grew darker or brighter between two dates."""
    from fieldwise.tasks.change.api import detect_change_file

    with messages(quiet) as voice:
        found = detect_change_file(before, after, output, probability=probability, **voice.callbacks, **keywords)
        voice.say(str(found))
    if as_json:
        noises = [noise.to_dict() for noise in found.noise]
        print(json.dumps({"output": output, "probability": probability, **vars(found), "noise": noises}))
