"""fieldwise deblur"""

from typing import Annotated, Any

from typer import Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb
from fieldwise.core.errors import InputError


@verb(options.noise, options.reading, options.writing)
def deblur(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    kernel: Annotated[
        str | None, Option(metavar="FILE", help="The blur of one point: a raster, .npy, or a table of numbers.")
    ] = None,
    width: Annotated[float | None, Option(metavar="PIXELS", help="Or a Gaussian blur's standard deviation.")] = None,
    kernel_error: Annotated[
        float | None, Option(metavar="SHARE", help="Raise it if the result rings; 0 if exact.  [default: 0.015]")
    ] = None,
    std: options.Std = None,
    **keywords: Any,
) -> Findings:
    """Undo a known blur."""
    if (kernel is None) == (width is None):
        raise InputError("Give the blur once: as --kernel FILE, or as a Gaussian's --width PIXELS.")
    from fieldwise.tasks.deblurring.api import deblur_file

    if kernel_error is not None:
        keywords["kernel_error"] = kernel_error
    return {"noise": deblur_file(inputs, output, width if kernel is None else kernel, std=std, **keywords)}
