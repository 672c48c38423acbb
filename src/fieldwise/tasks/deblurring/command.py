"""fieldwise deblur"""

import json
from typing import Annotated, Any

from typer import Argument, Option

from fieldwise.console import options
from fieldwise.console.messages import messages
from fieldwise.core.errors import InputError


@options.shared(options.reading, options.writing)
def deblur(
    inputs: options.Inputs,
    output: Annotated[
        str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif, .png, .zarr, .nc.")
    ],
    kernel: Annotated[
        str | None, Option(metavar="FILE", help="The blur of one point: a raster, .npy, or a table of numbers.")
    ] = None,
    width: Annotated[float | None, Option(metavar="PIXELS", help="Or a Gaussian blur's standard deviation.")] = None,
    kernel_error: Annotated[
        float | None, Option(metavar="SHARE", help="Raise it if the result rings; 0 if exact.  [default: 0.015]")
    ] = None,
    std: options.Std = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Undo a known blur."""
    if (kernel is None) == (width is None):
        raise InputError("Give the blur once: as --kernel FILE, or as a Gaussian's --width PIXELS.")
    from fieldwise.tasks.deblurring.api import deblur_file

    if kernel_error is not None:
        keywords["kernel_error"] = kernel_error
    with messages(quiet) as voice:
        noise = deblur_file(inputs, output, width if kernel is None else kernel, std=std, **voice.callbacks, **keywords)
    if as_json:
        print(json.dumps({"output": output, "std": std, "noise": noise.to_dict()}))
