"""fieldwise analyze, and fieldwise demo"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.options import Writes
from fieldwise.console.verb import Findings, verb
from fieldwise.tasks.analysis import FILES


@verb(options.noise, options.reading, options.writing)
def analyze(
    voice: Messages,
    inputs: options.Inputs,
    folder: Annotated[str, Argument(metavar="DIR", help="The folder for the results."), Writes("", FILES)],
    method: options.Method = "auto",
    detail: options.Detail = 1,
    min_area: options.MinArea = 0,
    **keywords: Any,
) -> Findings:
    """Write a clean image, its uncertainty, its regions and a report."""
    from fieldwise.tasks.analysis import api

    result = api.analyze(inputs, folder, method, detail=detail, min_area=min_area, **keywords)
    voice.say(result.regions)
    voice.show("\n".join(map(str, result.files)))
    return {"outputs": result.files} | result.regions.to_dict()


@verb(options.saving)
def demo(
    voice: Messages,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write the files.")] = Path("demo"),
    **keywords: Any,
) -> Findings:
    """Simulate a radar scene and analyze it."""
    from fieldwise.tasks.analysis.demo import run_demo

    files = run_demo(folder, voice.identified, **keywords)
    voice.show("\n".join(map(str, files)))
    return {"outputs": files}
