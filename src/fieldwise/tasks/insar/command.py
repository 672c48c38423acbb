"""fieldwise unwrap, and fieldwise height"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.reading, options.writing)
def unwrap(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    coherence: Annotated[str | None, Option(metavar="FILE", help="From 0 to 1, to weigh the pixels by.")] = None,
    wavelength: Annotated[
        float | None, Option(metavar="METRES", help="Write millimetres towards the radar, and not radians.")
    ] = None,
    std: options.Std = None,
    components: Annotated[
        str | None, Option(metavar="PATH", help="Also write the connected bodies of trusted ground."), options.Writes()
    ] = None,
    **keywords: Any,
) -> Findings:
    """Filter and unwrap a complex interferogram, or wrapped phase in radians."""
    from fieldwise.tasks.insar.api import unwrap_file

    weights = coherence and _number_or_path(coherence)
    unwrap_file(inputs, output, weights, wavelength=wavelength, std=std, components=components, **keywords)
    return {}


@verb(options.reading, options.writing)
def height(
    voice: Messages,
    phase: Annotated[str, Argument(metavar="PHASE", help="Wrapped phase in radians, or a complex interferogram.")],
    coherence: Annotated[str, Argument(metavar="COHERENCE", help="Its coherence, from 0 to 1: a file, or a number.")],
    output: options.RasterOut,
    height_of_ambiguity: Annotated[
        float, Option(metavar="METRES", help="The height of one fringe; negative if phase falls as ground rises.")
    ],
    intensity: Annotated[str | None, Option(metavar="FILE", help="A radar image, whose shading gives slopes.")] = None,
    incidence: Annotated[float | None, Option(metavar="DEGREES", help="From the vertical, for --intensity.")] = None,
    spacing: Annotated[float | None, Option(metavar="METRES", help="Ground between columns, likewise.")] = None,
    looks: Annotated[float | None, Option(metavar="L", help="Of the interferogram.  [default: estimated]")] = None,
    std: options.Std = None,
    **keywords: Any,
) -> Findings:
    """Turn an interferogram into terrain height."""
    from fieldwise.tasks.insar.api import estimate_height_file

    keywords |= {"height_of_ambiguity": height_of_ambiguity, "incidence": incidence, "spacing": spacing}
    keywords |= {"intensity": intensity, "looks": looks, "std": std, "identified": None}
    noise = estimate_height_file(phase, _number_or_path(coherence), output, **keywords)
    voice.say(f"Took the interferogram to have {noise.looks:.3g} looks.".replace(" 1 looks", " 1 look"))
    return {"looks": noise.looks}


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
