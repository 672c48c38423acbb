"""fieldwise signs"""

from typing import Annotated

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, group, verb


@verb()
def train(
    voice: Messages,
    folder: Annotated[str, Argument(metavar="FOLDER", help="Has a sub-folder of examples for each gloss.")],
    output: Annotated[str, Argument(metavar="MODEL", help="The model to write, such as class.signs."), Writes()],
    overwrite: options.Overwrite = False,
) -> Findings:
    """Learn signs from videos, photographs or landmarks, and report the accuracy on held-out examples."""
    from fieldwise.apps.signs.folder import Folder
    from fieldwise.apps.signs.model_file import model_output
    from fieldwise.apps.signs.training import trained
    from fieldwise.io.writers.outputs import open_outputs

    listed = Folder.listed(folder)
    with open_outputs([model_output(listed.inputs)], {"output": output}, overwrite=overwrite and "ours") as (scratch,):
        (model := trained(listed, voice.progress)).write(scratch)
    seen = "hands and face" if model.uses_face else "the hands"
    voice.say(f"Learned {len(model.glosses)} glosses from {seen} in {len(model.hands_only.labels)} examples.")
    voice.show(model.validation)
    return {name: getattr(model, name) for name in ("glosses", "uses_face", "validation", "left_out")}


@verb()
def recognise(
    voice: Messages,
    source: Annotated[str, Argument(metavar="IN", help="A video, a photograph, or landmarks as .npy or .npz.")],
    model: Annotated[str, Option(metavar="FILE", help="A model from fieldwise signs train.")],
    output: Annotated[
        str | None, Argument(metavar="[OUT]", help="Also write the timed glosses, as .csv, .srt or .vtt."), Writes()
    ] = None,
    draw: Annotated[
        str | None, Option(metavar="PATH", help="Also write the video with hands, mouth and answer drawn."), Writes()
    ] = None,
    font: Annotated[str | None, Option(metavar="FILE", help="For the drawn glosses.  [default: any that fits]")] = None,
    rate: Annotated[float | None, Option(metavar="FPS", help="Frames a second of landmarks that do not say.")] = None,
    overwrite: options.Overwrite = False,
) -> Findings:
    """Cut a clip at its pauses, and print the times and the likeliest glosses of each sign."""
    from fieldwise.apps.signs.api import load

    transcript = load(model).transcribe(
        source, output, draw=draw, font=font, rate=rate, overwrite=overwrite and "ours", progress=voice.progress
    )
    if transcript.signs:
        voice.show(transcript)
    else:
        voice.say(f"{source} shows no hand.")
    return transcript.to_dict()


@verb()
def landmarks(
    voice: Messages,
    source: Annotated[str, Argument(metavar="IN", help="A video or a photograph.")],
    output: Annotated[str, Argument(metavar="OUT", help="A .npz file."), Writes()],
    overwrite: options.Overwrite = False,
) -> Findings:
    """Write a clip's hands and face as landmarks, which stand for it on any install and hold no picture."""
    from fieldwise.apps.signs.api import find_landmarks
    from fieldwise.apps.signs.landmarks import landmarks_output
    from fieldwise.io.writers.outputs import open_outputs

    with open_outputs([landmarks_output((source,))], {"output": output}, overwrite=overwrite and "ours") as (scratch,):
        (found := find_landmarks(source, progress=voice.progress)).write(scratch)
    voice.say(found)
    return {}


signs = group("signs", "Learn a sign language's signs from examples, and recognise them.", train, recognise, landmarks)
