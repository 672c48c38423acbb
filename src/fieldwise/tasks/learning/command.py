"""fieldwise train"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb


@verb(options.reading)
def train(
    voice: Messages,
    images: Annotated[list[str], Argument(metavar="IN...", help="Images, or a folder of them.")],
    output: Annotated[str, Argument(metavar="OUT", help="The network, as .onnx."), Writes(".onnx")],
    labels: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A folder of files named as the images are, or a file for each image in turn."),
    ] = None,
    minutes: Annotated[float, Option(help="The processor time allowed.")] = 1.0,
    steps: Annotated[int | None, Option(metavar="N", help="Train for so many steps, so that a run repeats.")] = None,
    teacher: Annotated[str | None, Option(metavar="FILE", help="A network, which teaches a faster one.")] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A model on Hugging Face, its folder, or 'none'.  [default: chosen]")
    ] = None,
    whole: Annotated[
        bool | None, Option("--whole/--tiles", help="How each image is seen.  [default: whole if things are large]")
    ] = None,
    field: Annotated[str | None, Option(metavar="NAME", help="The attribute that holds each class.")] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="The layer of a vector file, if it has several.")] = None,
    seed: Annotated[int, Option(help="Of all that is random.")] = 0,
    jobs: Annotated[int, Option(metavar="N", help="Threads to use.")] = 1,
    overwrite: options.Overwrite = False,
    **keywords: Any,
) -> Findings:
    """Train a network from a few labels, for classify to apply."""
    from fieldwise.tasks.learning.api import train_network_file

    keywords |= {"minutes": minutes, "steps": steps, "teacher": teacher, "encoder": encoder, "whole": whole}
    keywords |= {"field": field, "layer": layer, "seed": seed, "jobs": jobs, "progress": voice.progress}
    given = [paths[0] if paths and len(paths) == 1 else paths or None for paths in (images, labels)]
    network = train_network_file(given[0], given[1], output, overwrite="ours" if overwrite else False, **keywords)
    seen = "whole frames" if network.side else "tiles"
    voice.say(f"Trained on {seen}, with the encoder {network.encoder!r}, in {network.steps:,} step(s).")
    voice.show(network.scores)
    found = {"classes": [entry._asdict() for entry in network.legend], "whole": bool(network.side)}
    return found | {"encoder": network.encoder, "steps": network.steps, "scores": network.scores}
