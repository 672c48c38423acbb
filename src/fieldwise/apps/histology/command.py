"""fieldwise histology"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, group, verb


@verb(options.reading, options.writing)
def nuclei(
    voice: Messages,
    inputs: options.Inputs,
    output: Annotated[
        str,
        Argument(metavar="OUT", help="Outlines (.geojson for QuPath), a table (.csv), or labels (.tif)."),
        Writes(".geojson"),
    ],
    network: Annotated[str | None, Option(metavar="FILE", help="A network from fieldwise train.")] = None,
    pixel_size: Annotated[float | None, Option(metavar="MICROMETRES", help="[default: the file's, or 0.25]")] = None,
    **keywords: Any,
) -> Findings:
    """Outline and measure each nucleus of a tile or a whole slide."""
    from fieldwise.apps.histology.api import find_nuclei_file

    del keywords["identified"]
    count = find_nuclei_file(inputs, output, network, pixel_size=pixel_size, **keywords)
    voice.say(f"Found {count:,} nuclei.")
    return {"nuclei": count}


@verb(options.reading, options.writing)
def stains(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    amounts: Annotated[str | None, Option(metavar="PATH", help="Also write the two stains' amounts."), Writes()] = None,
    **keywords: Any,
) -> Findings:
    """Separate haematoxylin and eosin, and redraw the slide in a reference's colours."""
    from fieldwise.apps.histology.api import separate_stains_file

    del keywords["identified"]
    haematoxylin, eosin = separate_stains_file(inputs, output, amounts=amounts, **keywords).round(3).tolist()
    voice.say(f"Optical densities in red, green and blue: haematoxylin {haematoxylin}, eosin {eosin}.")
    return {"haematoxylin": haematoxylin, "eosin": eosin}


histology = group("histology", "Find the nuclei of stained tissue, and separate its stains.", nuclei, stains)
