"""fieldwise fibres"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb

PixelSize = Annotated[float | None, Option(metavar="MICROMETRES", help="The side of a pixel, in place of the file's.")]


@verb(options.noise, options.reading, options.writing)
def fibres(
    voice: Messages,
    inputs: options.Inputs,
    output: Annotated[str, Argument(metavar="OUT", help="A table (.csv) for the figures."), Writes(".csv")],
    polarity: Annotated[Literal["auto", "bright", "dark"], Option(help="Of the fibres.")] = "auto",
    pixel_size: PixelSize = None,
    distributions: Annotated[
        str | None, Option(metavar="PATH", help="Also write the histograms of diameter and direction."), Writes(".csv")
    ] = None,
    **keywords: Any,
) -> Findings:
    """Measure a mat's fibres: diameter, direction, alignment and porosity."""
    from fieldwise.tasks.fibres.api import measure_fibres_file

    found = measure_fibres_file(
        inputs, output, polarity, pixel_size=pixel_size, distributions=distributions, **keywords
    )
    voice.show(found)
    return found.to_dict()
