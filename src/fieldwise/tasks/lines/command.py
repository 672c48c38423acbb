"""fieldwise edges, and fieldwise ridges"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb

Out = Annotated[
    str, Argument(metavar="OUT", help="A raster (.tif, .zarr, .nc) or lines (.gpkg, .geojson, .fgb, .shp)."), Writes()
]
Strength = Annotated[
    str | None, Option(metavar="PATH", help="Also write the strength, in units of the noise."), Writes()
]
Direction = Annotated[
    str | None, Option(metavar="PATH", help="Also write the direction, in degrees clockwise from the top."), Writes()
]


@verb(options.noise, options.reading, options.writing)
def edges(
    voice: Messages,
    inputs: options.Inputs,
    output: Out,
    strength: Strength = None,
    direction: Direction = None,
    **keywords: Any,
) -> Findings:
    """Trace the steps in brightness or colour."""
    from fieldwise.tasks.lines.api import find_edges_file

    voice.say(found := find_edges_file(inputs, output, strength=strength, direction=direction, **keywords))
    return vars(found)


@verb(options.noise, options.reading, options.writing)
def ridges(
    voice: Messages,
    inputs: options.Inputs,
    output: Out,
    polarity: Annotated[Literal["auto", "bright", "dark"], Option(help="Which ridges to find.")] = "auto",
    strength: Strength = None,
    direction: Direction = None,
    width: Annotated[str | None, Option(metavar="PATH", help="Also write the width, in pixels."), Writes()] = None,
    **keywords: Any,
) -> Findings:
    """Trace fibres, vessels, cracks or channels, with their widths."""
    from fieldwise.tasks.lines.api import find_ridges_file

    found = find_ridges_file(inputs, output, polarity, strength=strength, direction=direction, width=width, **keywords)
    voice.say(found)
    return vars(found)
