"""fieldwise denoise"""

import json
from typing import Annotated, Any

from typer import Argument

from fieldwise.console import options
from fieldwise.console.messages import messages


@options.shared(options.reading, options.writing)
def denoise(
    inputs: options.Inputs,
    output: Annotated[
        str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif, .png, .zarr, .nc.")
    ],
    method: options.Method = "auto",
    std: options.Std = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    **keywords: Any,
) -> None:
    """Identify a raster's noise and write it without."""
    from fieldwise.tasks.denoising.api import denoise_file

    with messages(quiet) as voice:
        noise = denoise_file(inputs, output, method, std=std, **voice.callbacks, **keywords)
    if as_json:
        print(json.dumps({"output": output, "std": std, "noise": noise.to_dict()}))
