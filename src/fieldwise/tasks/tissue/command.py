"""fieldwise tissue"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb
from fieldwise.tasks.fibres.command import PixelSize


@verb(options.noise, options.reading, options.writing)
def tissue(
    voice: Messages,
    images: Annotated[list[str], Argument(metavar="IMAGES...", help="The micrographs, or their folder.")],
    folder: Annotated[str, Argument(metavar="OUT", help="The folder for the results.")],
    training: Annotated[
        list[str],
        Option(metavar="AREAS", help="Marked areas, named after their image, or a folder of them. May be repeated."),
    ],
    dates: options.Dates = None,
    field: Annotated[str | None, Option(metavar="NAME", help="The attribute that holds each class's name.")] = None,
    pixel_size: PixelSize = None,
    **keywords: Any,
) -> Findings:
    """Follow tissue and fibres through a series of micrographs, with a report."""
    from fieldwise.tasks.tissue.api import analyze_tissue

    found = analyze_tissue(images, folder, training, times=dates, field=field, pixel_size=pixel_size, **keywords)
    voice.say(found)
    voice.show("\n".join(map(str, found.files[:3])))
    return {"outputs": found.files, "trend": found.rows(found.trend), "images": found.rows(found.images)}
