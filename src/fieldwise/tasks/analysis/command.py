"""fieldwise analyze"""

import json
from typing import Annotated, Any

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import messages


@options.shared(options.reading, options.writing)
def analyze(
    inputs: options.Inputs,
    folder: Annotated[str, Argument(metavar="DIR", help="The folder for the results.")],
    method: options.Method = "auto",
    detail: options.Detail = 1,
    min_area: options.MinArea = 0,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Write a clean image, its uncertainty, its regions and a report."""
    from fieldwise.tasks.analysis import api as analysis

    with messages(quiet) as voice:
        result = analysis.analyze(
            inputs, folder, method, detail=detail, min_area=min_area, **voice.callbacks, **keywords
        )
        found = voice.regions(result.regions)
    files = [str(path) for path in result.files]
    print(json.dumps({"outputs": files} | found) if as_json else "\n".join(files))
