"""fieldwise lighting"""

from typing import Annotated, Any

from typer import Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb


@verb(options.reading, options.writing)
def lighting(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    series: Annotated[
        bool, Option("--series", help="The files or bands are frames: bring them all to one brightness.")
    ] = False,
    illumination: Annotated[str | None, Option(metavar="PATH", help="Also write the light."), Writes()] = None,
    **keywords: Any,
) -> Findings:
    """Divide out uneven light."""
    from fieldwise.tasks.lighting.api import correct_lighting_file

    correct_lighting_file(inputs, output, series=series, illumination=illumination, **keywords)
    return {}
