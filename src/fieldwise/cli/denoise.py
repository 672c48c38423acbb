"""fieldwise denoise"""

import json
from typing import Annotated, Literal

from typer import Argument, Option

from fieldwise.cli import options
from fieldwise.cli.messages import messages


def denoise(
    inputs: Annotated[list[str], Argument(metavar="IN...", help="A raster, or several on one grid as its bands.")],
    output: Annotated[str, Argument(metavar="OUT", help="Its ending picks the format: .tif, .cog.tif or .png.")],
    method: Annotated[Literal["auto", "fast"], Option(help="'fast' gives up about 0.3 dB for speed.")] = "auto",
    std: Annotated[str | None, Option(metavar="PATH", help="Also write each pixel's standard deviation.")] = None,
    cog: Annotated[bool, Option("--cog", help="Write any .tif as a cloud-optimised GeoTIFF.")] = False,
    kind: options.Kind = None,
    units: options.Units = None,
    looks: options.Looks = None,
    sigma: options.Sigma = None,
    gain: options.Gain = None,
    offset: options.Offset = None,
    correlation: options.Correlation = None,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    overwrite: options.Overwrite = False,
    tile: options.Tile = None,
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Identify a raster's noise and write it without."""
    given = options.given_noise(
        kind, units, looks=looks, sigma=sigma, gain=gain, offset=offset, correlation=correlation
    )
    from fieldwise.api.denoising import denoise_file

    with messages(quiet) as voice:
        noise = denoise_file(
            inputs,
            output,
            method,
            std=std,
            noise=given,
            nodata=nodata,
            variable=variable,
            cog=cog,
            overwrite=overwrite,
            tile=tile,
            jobs=jobs,
            identified=voice.identified,
            progress=voice.progress,
        )
    if as_json:
        print(json.dumps({"output": output, "std": std, "noise": noise.to_dict()}))
