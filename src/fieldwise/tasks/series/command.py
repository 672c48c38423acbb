"""fieldwise series"""

from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.noise, options.terrain, options.reading, options.writing)
def series(
    voice: Messages,
    inputs: Annotated[
        list[str], Argument(metavar="IN...", help="A raster for each date, their folder, or one stack or cube.")
    ],
    output: options.RasterOut,
    dates: options.Dates = None,
    fill: Annotated[bool, Option("--fill", help="Fill gaps, such as clouds, from the other dates.")] = False,
    method: options.Method = "auto",
    std: options.Std = None,
    **keywords: Any,
) -> Findings:
    """Denoise the dates of a time series together, and fill its gaps."""
    from fieldwise.tasks.series.api import denoise_series_file

    keywords["dated"] = lambda frames: voice.say(f"Read {frames}.")
    return {"noise": denoise_series_file(inputs, output, dates, fill, method=method, std=std, **keywords)}
