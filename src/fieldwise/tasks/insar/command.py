"""fieldwise height"""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages


@options.shared(options.writing)
def height(
    phase: Annotated[str, Argument(metavar="PHASE", help="Wrapped phase in radians, or a complex interferogram.")],
    coherence: Annotated[str, Argument(metavar="COHERENCE", help="Its coherence, from 0 to 1: a file, or a number.")],
    output: Annotated[str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif, .zarr, .nc.")],
    height_of_ambiguity: Annotated[
        float, Option(metavar="METRES", help="The height of one fringe; negative if phase falls as ground rises.")
    ],
    intensity: Annotated[str | None, Option(metavar="PATH", help="A radar image, whose shading gives slopes.")] = None,
    incidence: Annotated[float | None, Option(metavar="DEGREES", help="From the vertical, for --intensity.")] = None,
    spacing: Annotated[float | None, Option(metavar="METRES", help="Ground between columns, likewise.")] = None,
    looks: Annotated[float | None, Option(metavar="L", help="Of the interferogram.  [default: estimated]")] = None,
    std: options.Std = None,
    nodata: options.Nodata = None,
    variable: Annotated[
        str | None, Option(metavar="NAMES", help="One for each NetCDF or Zarr input, as in phase,coherence.")
    ] = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Turn an interferogram into terrain height."""
    from fieldwise.tasks.insar.api import estimate_height_file

    geometry = {"height_of_ambiguity": height_of_ambiguity, "incidence": incidence, "spacing": spacing}
    keywords |= geometry | {"intensity": intensity, "looks": looks, "std": std, "nodata": nodata, "variable": variable}
    with messages(quiet) as voice:
        noise = estimate_height_file(phase, _number_or_path(coherence), output, progress=voice.progress, **keywords)
        voice.say(f"Took the interferogram to have {noise.looks:.3g} looks.".replace(" 1 looks", " 1 look"))
    if as_json:
        print(json.dumps({"output": output, "std": std, "looks": noise.looks}))


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
