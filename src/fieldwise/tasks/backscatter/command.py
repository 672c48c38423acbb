"""fieldwise backscatter"""

from dataclasses import replace
from typing import Annotated, Any, Literal

from typer import Option

from fieldwise.console import options
from fieldwise.console.messages import Messages
from fieldwise.console.verb import Findings, verb


@verb(options.terrain, options.reading, options.writing)
def backscatter(
    voice: Messages,
    inputs: options.Inputs,
    output: options.RasterOut,
    radiometry: Annotated[
        Literal["sigma0", "gamma0"], Option(help="With --dem, gamma0 is flattened for the terrain.")
    ] = "sigma0",
    db: Annotated[bool, Option("--db", help="Write decibels, not linear power.")] = False,
    raw: Annotated[bool, Option("--raw", help="Leave the speckle in.")] = False,
    std: options.Std = None,
    **keywords: Any,
) -> Findings:
    """Turn a Sentinel-1 GRD zip into despeckled backscatter on a map."""
    from fieldwise.tasks.backscatter.api import backscatter_file

    product: Any = inputs
    noise = backscatter_file(product, output, radiometry=radiometry, db=db, raw=raw, std=std, **keywords)
    if not raw:
        voice.identified(replace(noise, units="intensity"))
    return {"noise": noise}
