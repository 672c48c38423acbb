"""fieldwise denoise"""

from typing import Any

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.noise, options.reading, options.writing)
def denoise(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    method: options.Method = "auto",
    std: options.Std = None,
    **keywords: Any,
) -> Findings:
    """Identify a raster's noise and write it without."""
    from fieldwise.tasks.denoising.api import denoise_file

    return {"noise": denoise_file(inputs, output, method, std=std, **keywords)}
