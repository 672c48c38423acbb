"""fieldwise series"""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages

Dates = Annotated[
    str | None,
    Option(metavar="FILE|DATE,...", help="A date for each frame, in order.  [default: from the names, or the cube]"),
]


@options.shared(options.reading, options.writing)
def series(
    inputs: Annotated[
        list[str], Argument(metavar="IN...", help="A raster for each date, their folder, or one stack or cube.")
    ],
    output: Annotated[str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif, .zarr or .nc.")],
    dates: Dates = None,
    fill: Annotated[bool, Option("--fill", help="Fill gaps, such as clouds, from the other dates.")] = False,
    method: options.Method = "auto",
    std: options.Std = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Denoise the dates of a time series together, and fill its gaps."""
    from fieldwise.tasks.series.api import denoise_series_file

    with messages(quiet) as voice:
        keywords["dated"] = lambda frames: voice.say(f"Read {frames}.")
        noise = denoise_series_file(inputs, output, dates, fill, method=method, std=std, **voice.callbacks, **keywords)
    if as_json:
        print(json.dumps({"output": output, "std": std, "noise": noise.to_dict()}))
