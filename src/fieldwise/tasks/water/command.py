"""fieldwise water"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Inputs, Units, Writes
from fieldwise.console.verb import Findings, verb


@verb(options.terrain, options.reading, options.writing)
def water(
    voice: Messages,
    inputs: Inputs,
    output: Annotated[
        str,
        Argument(metavar="OUT", help="A raster (.tif, .zarr, .nc) or polygons (.gpkg, .geojson, .fgb, .shp)."),
        Writes(),
    ],
    before: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="An earlier date, to tell a flood from permanent water. Repeat it for each band."),
    ] = None,
    probability: Annotated[
        str | None, Option(metavar="PATH", help="Also write the probability of water."), Writes()
    ] = None,
    polarisation: Annotated[
        Literal["VH", "HV", "VV", "HH"] | None,
        Option(case_sensitive=False, help="The band to use, or what a single band holds."),
    ] = None,
    units: Units = None,
    **keywords: Any,
) -> Findings:
    """Map open water and floods in calibrated radar backscatter."""
    from fieldwise.tasks.water.api import find_water_file

    keywords |= {"before": before or None, "polarisation": polarisation, "units": units}
    voice.say(found := find_water_file(inputs, output, probability=probability, **keywords))
    pixels = dict(zip(found.areas.names, found.areas.pixels.tolist(), strict=True))
    hectares = {"hectares": found.hectares, "flood_hectares": found.flood_hectares}
    return {"polarisation": found.polarisation, "pixels": pixels} | hectares
