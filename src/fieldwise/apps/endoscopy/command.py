"""fieldwise endoscopy"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, group, verb
from fieldwise.core.errors import InputError

Pictures = Annotated[
    str, Argument(metavar="OUT", help="A picture (.png, .tif), or a video (.mp4, .mkv, .y4m)."), Writes(".png")
]
Film = Annotated[str, Argument(metavar="IN", help="A video, a folder of frames, or one frame.")]
Moments = Annotated[str, Argument(metavar="OUT", help="The table of suspect moments, as .csv."), Writes(".csv")]
Sheet = Annotated[str | None, Option(metavar="PATH", help="The contact sheet.  [default: OUT's name, with -sheet.png]")]
Threshold = Annotated[float, Option(help="A frame is suspect if its score is over this.")]


def running(overwrite: options.Overwrite = False, jobs: options.Jobs = None) -> dict[str, Any]:
    return options.saving(overwrite=overwrite) | {"jobs": jobs}


@verb(running)
def enhance(voice: Messages, inputs: options.Inputs, output: Pictures, **keywords: Any) -> Findings:
    """Remove the noise and uneven light of a frame, a folder of frames, or a video."""
    from fieldwise.apps.endoscopy.api import enhance_file

    enhance_file(_one(inputs), output, progress=voice.progress, **keywords)
    return {}


@verb(running)
def chromoendoscopy(voice: Messages, inputs: options.Inputs, output: Pictures, **keywords: Any) -> Findings:
    """Bring out the vessels of a frame, a folder of frames, or a video."""
    from fieldwise.apps.endoscopy.api import chromoendoscopy_file

    chromoendoscopy_file(_one(inputs), output, progress=voice.progress, **keywords)
    return {}


@verb(running)
def bleeding(
    voice: Messages, source: Film, output: Moments, sheet: Sheet = None, threshold: Threshold = 0.5, **keywords: Any
) -> Findings:
    """List the moments that may show bleeding, in a table and on a contact sheet."""
    from fieldwise.apps.endoscopy.api import find_bleeding_file

    return _reviewed(voice, find_bleeding_file, source, output, sheet, threshold=threshold, **keywords)


@verb(running)
def polyps(
    voice: Messages,
    source: Film,
    output: Moments,
    network: Annotated[str, Option(metavar="FILE", help="A network from fieldwise train.")],
    sheet: Sheet = None,
    threshold: Threshold = 0.5,
    **keywords: Any,
) -> Findings:
    """List the moments that may show a polyp, in a table and on a contact sheet."""
    from fieldwise.apps.endoscopy.api import find_polyps_file

    return _reviewed(voice, find_polyps_file, source, output, sheet, network=network, threshold=threshold, **keywords)


def _one(inputs: list[str]) -> str:
    if len(inputs) > 1:
        raise InputError("There are several inputs: give one frame, one video, or the folder that the frames lie in.")
    return inputs[0]


def _reviewed(voice: Messages, search: Any, source: str, output: str, sheet: str | None, **keywords: Any) -> Findings:
    sheet = sheet or f"{output.removesuffix(Path(output).suffix)}-sheet.png"
    review = search(source, output, sheet=sheet, progress=voice.progress, **keywords)
    voice.say(review)
    return {"sheet": sheet, **review.to_dict()}


endoscopy = group(
    "endoscopy", "Enhance endoscopy frames, and search them for lesions.", enhance, chromoendoscopy, bleeding, polyps
)
